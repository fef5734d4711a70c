import pytest
import torch
from PIL import Image

from flexjudge.params.judge import MediaParams
from flexjudge.params.profile import TrainParams
from tests.support.commands import write_lines

pytestmark = pytest.mark.slow


def step(base, tmp_path, theirs, bf16, images):
    """The loss and gradients of one padded batch, with the batch and how many positions reached the output head."""
    import trl

    from flexjudge.models import pretrained
    from flexjudge.training import jobs, trainers

    rows = [
        {
            "id": str(n),
            "prompt": [{"role": "user", "content": "Which? " * (n + 1)}],
            "completion": [{"role": "assistant", "content": "The first. " * (3 - n)}],
            "images": images,
        }
        for n in range(3)
    ]
    write_lines(tmp_path / "rows.jsonl", rows)
    job = jobs.TrainingJob(
        base=base, rows=tmp_path / "rows.jsonl", work=tmp_path, params=TrainParams(), media=MediaParams()
    )
    config = trainers.configuration(job, gpu=False)
    config.bf16 = bf16
    model, processor = pretrained.load(base, job.media) if theirs else trainers.load(job, config)
    with pytest.MonkeyPatch.context() as patch:
        if theirs:
            patch.setattr(trainers, "CpuTrainer", trl.SFTTrainer)
        trainer = trainers.trainer(job, model, processor, config)
    batch, projected = trainer.data_collator(list(trainer.train_dataset)), []
    model.get_output_embeddings().register_forward_hook(lambda _, __, logits: projected.append(logits[..., 0].numel()))
    loss = trainer.compute_loss(model, dict(batch), num_items_in_batch=torch.tensor(100))
    loss.backward()
    gradients = {name: tensor.grad for name, tensor in model.named_parameters() if tensor.grad is not None}
    return loss, gradients, batch, projected


@pytest.mark.parametrize("bf16", [False, True], ids=["usual attention", "fp32 attention"])
@pytest.mark.parametrize(("kind", "images"), [("llama", []), ("vl", []), ("vl", ["red.png"]), ("omni", [])])
def test_no_padding_and_logits_at_supervised_positions_alone_give_trls_loss_and_gradients(
    kind, images, bf16, random_model, tmp_path
):
    Image.new("RGB", (56, 56), "red").save(tmp_path / "red.png")
    loss, gradients, batch, projected = step(random_model(kind), tmp_path, theirs=False, bf16=bf16, images=images)
    their_loss, their_gradients, *_ = step(random_model(kind), tmp_path, theirs=True, bf16=bf16, images=images)
    assert projected == [int((batch["labels"] != -100).sum())] and projected[0] < batch["attention_mask"].sum()
    assert gradients
    torch.testing.assert_close((loss, gradients), (their_loss, their_gradients))
