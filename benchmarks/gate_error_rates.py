"""How often the gate blocks equal and worse models, beside rules that compare point values."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.simulation import CHANGES, QUIRK_SD, SLICES, Trial
from flexjudge.gate.cases import Case
from flexjudge.gate.decide import decide, draw_until_settled
from flexjudge.params.load import load_policy
from flexjudge.stages.gate import gate_files

POLICY = load_policy("default")


def gate_in_a_pipeline(trial):
    """Whether the gate passes the candidate, and the judgments per item that it drew."""
    reference = trial.sheet("reference")

    def draw(look):
        return Case("simulated", trial.sheet("candidate", POLICY.looks[look].judgments), "reference", reference, look)

    case = draw_until_settled(draw, POLICY)
    return decide([case], POLICY).decision == "pass", POLICY.looks[case.look].judgments


def gate_on_files(trial, folder):
    for judge in trial.right:
        (folder / f"{judge}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in trial.rows(judge)))
    return gate_files(folder / "candidate.jsonl", folder / "reference.jsonl", None, POLICY).decision == "pass"


def outcomes(trial):
    passed, judgments = gate_in_a_pipeline(trial)
    bare = Case("simulated", trial.sheet("candidate"), "reference", trial.sheet("reference"))
    one = trial.right["candidate"][:, 0].astype(float) - trial.right["reference"][:, 0]
    return {
        "Overall drop above 2 points (1)": one.mean() >= -0.02,
        "Any slice drops 2 points (1)": all(one[trial.slices == name].mean() >= -0.02 for name in SLICES),
        "The gate, in a pipeline": passed,
        "The gate, at one look (8)": decide([bare], POLICY).decision == "pass",
        "judgments": judgments,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--file-trials", type=int, default=200, help="trials that also go through files on disk")
    arguments = parser.parse_args()
    for noise in (1, 2):
        columns = [
            [outcomes(Trial((noise, case, seed), change, QUIRK_SD * noise)) for seed in range(arguments.trials)]
            for case, change in enumerate(CHANGES.values())
        ]
        print(f"\nShare passed in {arguments.trials} trials, with model noise {QUIRK_SD * noise}\n")
        print("| Rule (judgments per item) |", " | ".join(CHANGES), "|")
        for rule in columns[0][0]:
            means = [np.mean([trial[rule] for trial in column]) for column in columns]
            print(f"| {rule} |", " | ".join(f"{m:.1f}" if rule == "judgments" else f"{m:.1%}" for m in means), "|")
    with tempfile.TemporaryDirectory() as folder:
        passed = [gate_on_files(Trial(seed), Path(folder)) for seed in range(arguments.file_trials)]
    print(f"\nEqual models passed on bare files with 8 judgments per item: {sum(passed)} of {len(passed)}")


if __name__ == "__main__":
    main()
