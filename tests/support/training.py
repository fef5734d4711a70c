"""Small training jobs, to be run without the stages around them."""

from pathlib import Path

from flexjudge.params.judge import MediaParams
from flexjudge.params.profile import TrainParams
from flexjudge.training.jobs import TrainingJob
from tests.support.commands import write_lines
from tests.support.tiny import COLORS, QUESTION

RECIPES = {
    "full": {},
    "attention": {"weights": "attention", "embeddings": False},
    "lora": {"lora": {"rank": 2}},
    "zero2": {"zero": 2},
    "zero3": {"zero": 3},
    "zero3-offload": {"zero": 3, "offload_optimizer": True},
    "zero3-lora": {"zero": 3, "lora": {"rank": 2}},
}


def job(base, rows, work, recipe, **more):
    params = TrainParams(**RECIPES[recipe], learning_rate=1e-3, warmup=0, processes=1, save_steps=1)
    Path(work).mkdir()
    return TrainingJob(base=base, rows=rows, work=work, params=params, media=MediaParams(image_edge=56), **more)


def dpo_job(base, recipe, images=()):
    """Each row prefers red to blue."""
    chosen, rejected = ([{"role": "assistant", "content": color}] for color in COLORS)
    row = {"prompt": [{"role": "user", "content": QUESTION}], "chosen": chosen, "rejected": rejected}
    rows = write_lines("preferences.jsonl", (row | {"id": str(n), "images": list(map(str, images))} for n in range(8)))
    return job(base, rows, "work", recipe, dpo_beta=0.1)
