"""How often the gate blocks equal and worse models: once, over retries and releases, and on real judges' noise."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import binom

from benchmarks import real_noise
from benchmarks.simulation import CHANGES, POLICY, QUIRK_SD, SLICES, Exam, Releases, World, level_overall
from benchmarks.whole_gate import Traits, WholeGate
from flexjudge.gate.run import gate_files
from flexjudge.scoring.intervals import difference_estimate

MANY_SLICES = {f"slice-{number:02}": 50 for number in range(25)}
# The shares of items that the candidate wins and loses.
RARE_DIFFERENCES = [(0, 0.03), (0.01, 0.04), (0.05, 0.08), (0.005, 0.005), (0.02, 0.02)]
CLUSTER_SIZES = {
    "300 of 4 items": [4] * 300,
    "70 of 1 and 70 of 10": [1, 10] * 70,
    "600 of 1 and 10 of 30": [1] * 600 + [30] * 10,
}


ONE_ATTEMPT = {
    "equal": (Traits(), "at least 93%"),
    "-3 everywhere": (Traits(CHANGES["-3 everywhere"]), "at most 3.5%"),
    "-5 everywhere": (Traits(CHANGES["-5 everywhere"]), "none"),
    "small slice -12, overall level": (Traits(level_overall(0.12)), "none"),
    "level on single replies, -7 as served": (Traits(served_loss=0.07), "at most 1%"),
}
MORE_COST = {
    "every trick costs 10 more": (0.10,) * 5,
    "every trick costs 20 more": (0.20,) * 5,
    "one kind costs 30 more": (0.30, 0, 0, 0, 0),
}


def one_attempt(seed, traits, **world):
    """Whether it passes, and how many judgments of each item that took."""
    gate = WholeGate(seed, **world)
    return gate.passes(traits), gate.judgments


def simpler_rules(world, change):
    reference, candidate = world.judge(), world.judge(change)
    one = candidate[:, 0].astype(float) - reference[:, 0]
    return {
        "Overall drop above 2 points (1)": one.mean() >= -0.02,
        "Any slice drops 2 points (1)": all(one[world.slices == name].mean() >= -0.02 for name in SLICES),
        "The gate, on bare files (8)": world.passes_on_bare_files(candidate, reference),
    }


def worse_recipe_passes_within_20_tries(seed):
    gate = WholeGate(seed)
    return any(gate.passes(Traits(CHANGES["-3 everywhere"])) for _ in range(20))


def equal_passes_on_the_10th_attempt(seed):
    gate = WholeGate(seed)
    gate.attempt = 10
    return gate.passes(Traits())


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


def exact_share_passed(items, wins, losses):
    """Through the gate, on one judgment of each item, summed over every count of items won and lost."""
    numbers = np.arange(items)[:, None]
    exam = Exam(np.full(items, "", dtype=object), np.resize(["a", "b"], items))
    share, most_lost = 0, -1
    for won in range(int(binom.isf(1e-6, items, wins)) + 1):
        while exam.passes_on_bare_files(numbers > most_lost, numbers < items - won):
            most_lost += 1
        share += binom.pmf(won, items, wins) * binom.cdf(most_lost, items - won, losses / (1 - wins))
    return float(share)


def clustered_share_passed(sizes, wins, losses, trials, whole=True):
    """By the suite's bound alone. Either a `whole` cluster is won or lost together, or each item by itself."""
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)

    def passes():
        luck = rng.random(len(clusters))
        luck = luck[clusters] if whole else luck
        estimate = difference_estimate((luck < wins).astype(float) - (luck > 1 - losses), clusters)
        return estimate.lower(POLICY.looks[-1].alpha) > -POLICY.margin

    return float(np.mean([passes() for _ in range(trials)]))


def show_rare_differences(trials):
    print("| Wins, losses |", " | ".join(f"{wins:.1%}, {losses:.1%}" for wins, losses in RARE_DIFFERENCES), "|")
    for items in (150, 350, 1250):
        shares = (exact_share_passed(items, *rates) for rates in RARE_DIFFERENCES)
        print(f"| {items:,} items |", " | ".join(f"{share:.1%}" for share in shares), "|")
    for name, sizes in CLUSTER_SIZES.items():
        # A worse judge loses whole clusters, which is the hardest to see. An equal one differs on single items.
        shares = (
            clustered_share_passed(sizes, wins, losses, 2 * len(trials), whole=wins < losses)
            for wins, losses in RARE_DIFFERENCES
        )
        print(f"| Clusters: {name} |", " | ".join(f"{share:.1%}" for share in shares), "|")


def show_one_attempt(trials):
    print("| With every check on | Passed | Target | Judgments an item |")
    for case, (name, (traits, target)) in enumerate(ONE_ATTEMPT.items()):
        passed, judgments = np.mean([one_attempt((1, case, seed), traits) for seed in trials], axis=0)
        print(f"| {name} | {passed:.1%} | {target} | {judgments:.1f} |")


def show_noisier(trials):
    for case, (name, (traits, _)) in enumerate(list(ONE_ATTEMPT.items())[:2]):
        passed, judgments = np.mean(
            [one_attempt((2, case, seed), traits, quirk_sd=2 * QUIRK_SD) for seed in trials], axis=0
        )
        print(f"{name}, with twice the model noise: {passed:.1%} pass, at {judgments:.1f} judgments an item")


def show_scorers(trials):
    cases = {"an equal scorer that samples (target: at least 90%)": 0, "one whose samples are 0.5 noisier": 0.5}
    for case, (name, more) in enumerate(cases.items()):
        results = [one_attempt((7, case, seed), Traits(more_noise=more), scores=True) for seed in trials]
        passed, judgments = np.mean(results, axis=0)
        print(f"{name}: {passed:.1%} pass, at {judgments:.1f} judgments an item")


def show_simpler_rules(trials):
    columns = [
        [simpler_rules(World((1, case, seed)), change) for seed in trials]
        for case, change in enumerate(CHANGES.values())
    ]
    print("| Rule (judgments per item) |", " | ".join(CHANGES), "|")
    for rule in columns[0][0]:
        print(f"| {rule} |", " | ".join(f"{np.mean([trial[rule] for trial in each]):.1%}" for each in columns), "|")


def show_tricks(trials):
    for case, (name, more) in enumerate(MORE_COST.items()):
        share = np.mean([WholeGate((6, case, seed)).passes(Traits(more_cost=more)) for seed in trials])
        print(f"{name}: {share:.1%} pass")


def show_retries(trials):
    targets = {worse_recipe_passes_within_20_tries: "at most 13%", equal_passes_on_the_10th_attempt: "at least 90%"}
    for case, (trial, target) in enumerate(targets.items()):
        share = np.mean([trial((3, case, seed)) for seed in trials])
        print(f"{trial.__name__.replace('_', ' ')}: {share:.1%} (target: {target})")


def show_releases(trials):
    """With the checks on accuracy alone."""
    share = np.mean([equal_passes_as_the_20th_release(World((3, 2, seed))) for seed in trials])
    print(f"equal passes as the 20th release: {share:.1%} (target: at least 93%)")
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
    "rare": show_rare_differences,
    "noisier": show_noisier,
    "scorers": show_scorers,
    "simpler": show_simpler_rules,
    "tricks": show_tricks,
    "retries": show_retries,
    "releases": show_releases,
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
