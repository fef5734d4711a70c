"""How often the gate blocks equal and worse models: once, over retries and releases, and on real judges' noise."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import real_noise
from benchmarks.simulated_tricks import MORE_COST, TrickedWorld
from benchmarks.simulation import CHANGES, POLICY, QUIRK_SD, SLICES, Releases, World, level_overall
from flexjudge.gate.run import gate_files

MANY_SLICES = {f"slice-{number:02}": 50 for number in range(25)}


def one_attempt(world, change):
    reference, candidate = world.judge(), world.judge(change)
    releases = Releases(world, reference)
    one = candidate[:, 0].astype(float) - reference[:, 0]
    return {
        "Overall drop above 2 points (1)": one.mean() >= -0.02,
        "Any slice drops 2 points (1)": all(one[world.slices == name].mean() >= -0.02 for name in SLICES),
        "The gate, in a pipeline": releases.gate(candidate),
        "The gate, on bare files (8)": world.passes_on_bare_files(candidate, reference),
        "judgments": releases.judgments,
    }


def worse_recipe_passes_within_20_tries(world):
    releases = Releases(world, world.judge())
    return any(releases.gate(world.judge(CHANGES["-3 everywhere"])) for _ in range(20))


def equal_passes_on_the_10th_attempt(world):
    releases = Releases(world, world.judge())
    releases.attempt = 10
    return releases.gate(world.judge())


def equal_passes_as_the_20th_release(world):
    """A blocked candidate is followed by another, up to a limit, since the champion may have been lucky."""
    releases, released = Releases(world, world.judge()), 1
    for _ in range(100):
        if released == 19:
            break
        released += releases.gate(world.judge(), promote=True)
    return releases.gate(world.judge())


def eroded_after_20(world):
    """Each candidate is 2 points below the champion on the small slice. Returns the last champion's loss there."""
    releases, steps = Releases(world, world.judge()), 0
    for _ in range(20):
        steps += releases.gate(world.judge(level_overall(0.02 * (steps + 1))), promote=True)
    return 2 * steps


def passes_with_many_slices(world, loss):
    return world.passes_on_bare_files(world.judge([-loss] + [0] * 24), world.judge())


def passes_through_files(world, folder):
    for judge in ("candidate", "reference"):
        (folder / f"{judge}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in world.rows(world.judge())))
    return gate_files(folder / "candidate.jsonl", folder / "reference.jsonl", POLICY).decision.decision == "pass"


def show_one_attempt(trials):
    for noise in (1, 2):
        columns = [
            [one_attempt(World((noise, case, seed), quirk_sd=QUIRK_SD * noise), change) for seed in trials]
            for case, change in enumerate(CHANGES.values())
        ]
        print(f"\nShare passed, with model noise {QUIRK_SD * noise}\n")
        print("| Rule (judgments per item) |", " | ".join(CHANGES), "|")
        for rule in columns[0][0]:
            means = [np.mean([trial[rule] for trial in column]) for column in columns]
            print(f"| {rule} |", " | ".join(f"{m:.1f}" if rule == "judgments" else f"{m:.1%}" for m in means), "|")


def show_tricks(trials):
    print("| Share passed with tricks on (target for an equal model: 95%) |", " | ".join(MORE_COST), "|")
    for noise in (1, 2):
        shares = [
            np.mean([TrickedWorld((6, noise, case, seed), QUIRK_SD * noise).passes(more) for seed in trials])
            for case, more in enumerate(MORE_COST.values())
        ]
        print(f"| Model noise {QUIRK_SD * noise} |", " | ".join(f"{share:.1%}" for share in shares), "|")


def show_over_time(trials):
    targets = {
        worse_recipe_passes_within_20_tries: "at most 13%",
        equal_passes_on_the_10th_attempt: "at least 90%",
        equal_passes_as_the_20th_release: "at least 93%",
    }
    for case, (trial, target) in enumerate(targets.items()):
        share = np.mean([trial(World((3, case, seed))) for seed in trials])
        print(f"{trial.__name__.replace('_', ' ')}: {share:.1%} (target: {target})")
    losses = np.array([eroded_after_20(World((4, seed))) for seed in trials])
    print(f"eroded slice at most 10 points down: {np.mean(losses <= 10):.1%} (target: 95%), mean {losses.mean():.1f}")


def show_bare_files(trials):
    for loss, target in ((0, "at least 90%"), (0.30, "at most 5%")):
        share = np.mean([passes_with_many_slices(World((5, seed), MANY_SLICES), loss) for seed in trials])
        print(f"25 slices of 50 items, one of them {100 * loss:.0f} points down: {share:.1%} pass (target: {target})")
    with tempfile.TemporaryDirectory() as folder:
        passed = [passes_through_files(World(seed), Path(folder)) for seed in trials[:200]]
    print(f"Equal models passed through files on disk: {sum(passed)} of {len(passed)}")


def show_real_noise(trials):
    if not os.environ.get("FLEXJUDGE_TEST_DATA"):
        print("Set FLEXJUDGE_TEST_DATA for the rows from real noise.")
        return
    print("| Judge | Items | Accuracy | Its other samples | -3 | -5 |")
    for judge in real_noise.judges(Path(os.environ["FLEXJUDGE_TEST_DATA"], "rewardbench2_scores")):
        shares = [np.mean([judge.passes(seed, loss) for seed in trials]) for loss in (0, 0.03, 0.05)]
        figures = " | ".join(f"{share:.1%}" for share in (judge.right.mean(), *shares))
        print(f"| {judge.name} | {len(judge.right):,} | {figures} |")


PARTS = {
    "once": show_one_attempt,
    "tricks": show_tricks,
    "time": show_over_time,
    "bare": show_bare_files,
    "real": show_real_noise,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--part", action="append", choices=list(PARTS), help="by default, all")
    arguments = parser.parse_args()
    for part in arguments.part or PARTS:
        PARTS[part](range(arguments.trials))
