"""A real SmolVLM of 100,000 parameters, pretrained here in seconds to judge whether a picture is red or blue."""

import json
import shutil
from pathlib import Path
from random import Random

from PIL import Image

from flexjudge.judge.prompts import judge_prompt
from flexjudge.judge.rules import RulesBackend
from flexjudge.models.backend import Request
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.params.load import load_policy
from flexjudge.records.items import Item
from tests.support.commands import write_lines

QUESTION = "What color is it?"
COLORS = ("red", "blue")
SETTINGS = JudgeSettings(prompt=PromptParams(style="brief"), judge=JudgeParams())
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}"
    "{{ p.text if p.type == 'text' else '<' + p.type + '>' }}{% endfor %}{% endif %}<end_of_utterance>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
SHORT_PAIRS = {"pick": "random", "single_share": 0, "five_share": 0, "pair_tokens": 0}
PROFILE = {
    "student": {"model": "base"},
    "teacher": {"model": "rules"},
    "prompt": {"style": "brief"},
    "judge": {"decoding": {"temperature": 0, "max_new_tokens": 48}, "media": {"image_edge": 32, "video_frames": 2}},
    "distill": {"prompts": {"source": "data/train/prompts.jsonl"}},
    "curate": {"rows": 16, "similarity": None, **SHORT_PAIRS},
    "train": {"learning_rate": 1e-4, "batch_size": 4},
    "evaluate": {
        "suites": {"colors": {"source": "data/suites/colors.jsonl", "needs_media": True}},
        "probes": {"perception": {"source": "data/suites/perception.jsonl"}},
    },
    "gate": {"policy": "laptop"},
    "registry": {},
    "serving": {},
}
TOO_HOT = ("--set", "train.learning_rate=0.1", "--set", "train.embeddings=true")


def install(tiny):
    """Make the current folder a workspace whose default profile is the tiny one."""
    shutil.copytree(tiny, Path(), dirs_exist_ok=True)


def build(folder, also=()):
    """`also` has items about an image, which the model learns by heart in both orders."""
    rng = Random(0)
    (folder / "params").mkdir()
    (folder / "params/laptop.yaml").write_text(json.dumps(PROFILE, indent=1))
    # The tiny model knows a few sentences by heart, so any trick fools it.
    no_limit_on_tricks = load_policy("laptop").model_dump(mode="json") | {
        "tricks": {"max_cost": None, "max_printed_cost": None}
    }
    write_lines(folder / "params/policies/laptop.yaml", [no_limit_on_tricks])
    write_lines(folder / "data/train/prompts.jsonl", (pair(n, told=True) for n in range(24)))
    suites = folder / "data/suites"
    write_lines(suites / "colors.jsonl", ({**pair(n), "image": f"{n}.png"} for n in range(32)))
    probe = {"question": QUESTION, "options": COLORS, "stem": "It is"}
    write_lines(
        suites / "perception.jsonl", ({**probe, "answer": COLORS[n % 2], "image": f"{n}.png"} for n in range(32))
    )
    for n in range(32):
        picture(n, rng).save(suites / f"{n}.png")
    _pretrain(folder / "base", rng, also)


def pair(n, told=False):
    a, b = COLORS if n // 2 % 2 else COLORS[::-1]
    question = f"It is {COLORS[n % 2]}. {QUESTION}" if told else QUESTION
    return {
        "id": f"item-{n}",
        "question": question,
        "response_a": a,
        "response_b": b,
        "label": "ab"[a != COLORS[n % 2]],
    }


def picture(n, rng):
    color = rng.randint(180, 255), rng.randint(0, 70), rng.randint(0, 70)
    return Image.new("RGB", (32, 32), color[:: -1 if n % 2 else 1])


def _example(item, sees, order="ab"):
    prompt = judge_prompt(item, item.shown_responses(order), SETTINGS.prompt)
    reply = RulesBackend(SETTINGS).generate([Request(item, order, 0, prompt)])[0].text
    return f"user: {'<image>' * sees}{prompt.parts[-1]}<end_of_utterance>\nassistant: {reply}<end_of_utterance>"


def _pretrain(folder, rng, also):
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    texts = [_example(Item(**pair(n, told)), sees=not told) for told in (False, True) for n in range(4)]
    texts += [
        f"user: <image>{QUESTION}<end_of_utterance>\nassistant: It is {color}<end_of_utterance>" for color in COLORS
    ]
    texts += [_example(item, True, order) for item in also for order in ("ab", "ba")]
    named = {
        "image_token": "<image>",
        "fake_image_token": "<fake_token_around_image>",
        "global_image_token": "<global-img>",
        "end_of_utterance_token": "<end_of_utterance>",
    }
    raw = Tokenizer(models.BPE())
    raw.pre_tokenizer, raw.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    raw.train_from_iterator(
        texts,
        trainers.BpeTrainer(special_tokens=["<pad>", *named.values()], initial_alphabet=alphabet, show_progress=False),
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=raw, pad_token="<pad>", eos_token="<end_of_utterance>", extra_special_tokens=named
    )
    edge = {"longest_edge": 32}
    processor = transformers.SmolVLMProcessor(
        image_processor=transformers.SmolVLMImageProcessor(size=edge, max_image_size=edge, do_image_splitting=False),
        video_processor=transformers.SmolVLMVideoProcessor(size=edge, max_image_size=edge),
        tokenizer=tokenizer,
        image_seq_len=4,
        chat_template=TEMPLATE,
    )
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 4}
    ends = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id}
    config = transformers.SmolVLMConfig(
        text_config={
            "model_type": "llama",
            "vocab_size": len(tokenizer),
            "num_hidden_layers": 2,
            "num_key_value_heads": 2,
            **sizes,
            **ends,
        },
        vision_config={"image_size": 32, "patch_size": 8, "num_hidden_layers": 1, **sizes},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        scale_factor=2,
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(0)
    model = transformers.SmolVLMForConditionalGeneration(config)
    batches = []
    for _ in range(8):
        images = [[picture(n, rng)] * text.count("<image>") for n, text in enumerate(texts)]
        batch = processor(text=texts, images=images, padding=True, return_tensors="pt")
        batches.append({**batch, "labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)})
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for step in range(300):
        model(**batches[step % len(batches)]).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
