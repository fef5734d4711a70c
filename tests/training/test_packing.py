"""Rows laid end to end have the loss and the gradients of a padded batch."""

import pytest
import torch
from PIL import Image

from flexjudge.models import pretrained
from flexjudge.params.judge import MediaParams
from flexjudge.training.packing import drop_padding


def step(folder, packed, sees, side="right", recompute=False):
    """The loss and gradients of three rows of unequal length, and the share of the decoder's work that was padding."""
    model, processor = pretrained.load(folder, MediaParams(image_edge=56), full_precision=True)
    if packed:
        drop_padding(model.get_decoder())
    if recompute:
        model.train().activation_checkpointing_enable()
    chats = [
        [{"role": "user", "content": [*[{"type": "image"}] * sees, {"type": "text", "text": "Which is it? " * n}]}]
        for n in (2, 7, 4)
    ]
    images = {"images": [[Image.new("RGB", (56, 56), color)] for color in ("red", "blue", "green")]} if sees else {}
    texts = [processor.apply_chat_template(chat, tokenize=False) for chat in chats]
    batch = processor(text=texts, **images, padding=True, padding_side=side, return_tensors="pt")
    real, read = batch["attention_mask"].bool(), []
    model.get_decoder().layers[-1].register_forward_hook(lambda _, given, __: read.append(given[0][..., 0].numel()))
    logits = model(**batch, use_cache=False).logits
    follows = real[:, :-1] & real[:, 1:]
    loss = torch.nn.functional.cross_entropy(logits[:, :-1][follows], batch["input_ids"][:, 1:][follows])
    loss.backward()
    gradients = {name: tensor.grad for name, tensor in model.named_parameters() if tensor.grad is not None}
    return (loss, gradients), 1 - int(real.sum()) / read[0]


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        ("llama", {"sees": False}),
        ("llama", {"sees": False, "side": "left"}),
        ("smolvlm", {"sees": True}),
        ("vl", {"sees": False, "recompute": True}),
        ("vl", {"sees": True}),
        ("vl3", {"sees": True}),
        ("omni", {"sees": True}),
    ],
    ids=str,
)
def test_no_padding_is_read_and_the_loss_and_gradients_are_the_same(kind, how, random_model, request):
    folder = request.getfixturevalue("tiny") / "base" if kind == "smolvlm" else random_model(kind)
    (ours, our_padding), (padded, padding) = step(folder, True, **how), step(folder, False, **how)
    assert our_padding == 0 and padding > 0.1
    torch.testing.assert_close(ours, padded)


@pytest.mark.parametrize("kind", ["qwen35", "gemma", "omni3"], ids=["recurrent", "sliding windows", "experts"])
def test_a_decoder_that_would_mix_its_rows_keeps_its_padding(kind, random_model):
    assert step(random_model(kind), True, sees=False)[1] > 0.1
