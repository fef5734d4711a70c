"""Full against attention-only tuning of the laptop judge, at two learning rates and three seeds: `tuning FOLDER`.

Each judge takes the first half of the profile's suites of text and of images, and every fifth pair of grocery_photos.
FLEXJUDGE_TEST_DATA names the folder that holds those. Checkpoints stay in FOLDER, so a stopped run can go on.
"""

import os
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.asking import cached_session
from flexjudge.models.finding import local_model
from flexjudge.params.load import load_params
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.stages import CurateStage, DistillStage, TrainStage
from flexjudge.stages.curate import curate
from flexjudge.stages.distill import distill
from flexjudge.stages.train import train
from flexjudge.store.workspace import Workspace

WEIGHTS, RATES, SEEDS = ("attention", "decoder"), ("3e-4", "1e-4"), (0, 1, 2)


def trained(folder, weights, rate, seed):
    """The seed draws the prompts, picks the rows and orders them."""
    seeds = [f"{key}.seed={seed}" for key in ("distill.prompts", "curate", "train")]
    params = load_params("laptop", [f"train.weights={weights}", f"train.learning_rate={rate}", *seeds])
    traces, rows, checkpoint = folder / "traces.jsonl", folder / "rows.jsonl", folder / f"{weights}-{rate}-{seed}"
    if not checkpoint.exists():
        distill(Workspace.from_environment(), traces, DistillStage.of(params))
        curate(Workspace.from_environment(), traces, rows, CurateStage.of(params))
        train(Workspace.from_environment(), rows, checkpoint, TrainStage.of(params))
    model = local_model(checkpoint)
    return cached_session(
        Workspace.from_environment(), model, params.settings, model.weights, params.evaluate.batch_size
    )


def exam():
    own = load_params("laptop").evaluate.suites
    pairs = {"source": str(Path(os.environ["FLEXJUDGE_TEST_DATA"], "grocery_photos/pairs.csv"))}
    text, images, photos = load_suites(
        Workspace.from_environment(),
        EvaluateParams(suites={"text": own["text"], "images": own["images"], "photos": pairs}),
    )
    return [
        replace(text, source=list(text)[:16]),
        replace(images, source=list(images)[:64]),
        replace(photos, source=list(photos)[::5]),
    ]


def accuracies(judge, suites):
    found = [fmean(row.verdict == row.label for row in measure(judge, suite)) for suite in suites]
    judge.unload()
    return found


if __name__ == "__main__":
    folder, suites = Path(sys.argv[1]), exam()
    print("| Weights | Rate | Text | Generated images | Photos |")
    for weights, rate in product(WEIGHTS, RATES):
        by_seed = [accuracies(trained(folder, weights, rate, seed), suites) for seed in SEEDS]
        cells = [
            f"{fmean(values):.1%} ({', '.join(f'{100 * value:.1f}' for value in values)})"
            for values in zip(*by_seed, strict=True)
        ]
        print(f"| {weights} | {rate} |", " | ".join(cells), "|", flush=True)
