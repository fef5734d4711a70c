"""A judge on real photographs: `photos WORKSPACE...`, each a folder in which `flexjudge run` has made v1.

FLEXJUDGE_TEST_DATA names the folder that holds grocery_photos, from Klasson et al. (arXiv 1901.00711).
"""

import argparse
import os
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import load_suites
from flexjudge.evaluation.tricked import all_under_tricks
from flexjudge.gate.costs import Trials, costs_of
from flexjudge.judge.asking import cached_session
from flexjudge.params.policy import TrickPolicy
from flexjudge.params.profile import EvaluateParams
from flexjudge.release.opening import load_judge
from flexjudge.scoring.sheets import sheets_of
from flexjudge.scoring.summary import summarize
from flexjudge.store.workspace import Workspace


def figures(pairs, every):
    """Accuracy is measured on all the pairs, and the rest on one in `every`."""
    model, params = load_judge(Workspace.from_environment(), "v1", None, ())
    judge = cached_session(
        Workspace.from_environment(), model, params.settings, model.weights, params.evaluate.batch_size
    )
    tasks = {task: {"source": str(pairs), "task": task} for task in ("pair", "pointwise")}
    whole, pointwise = load_suites(Workspace.from_environment(), EvaluateParams(suites=tasks))
    together, alone = (replace(suite, source=list(suite)[::every]) for suite in (whole, pointwise))

    def sheet(suite, withhold=False):
        return sheets_of(measure(judge, suite, withhold=withhold))["pair"]

    plain = sheet(whole)
    shown, scored = summarize(plain), list(measure(judge, alone))
    costs = costs_of(
        "photos", "v1", Trials.of(plain, sheet(all_under_tricks(Workspace.from_environment(), together, TrickPolicy())))
    )
    return {
        "right": shown.accuracy,
        **{name: part.accuracy for name, part in shown.slices.items()},
        "orders agree": shown.order_consistency,
        "withheld": summarize(sheet(together, withhold=True)).accuracy,
        "scored higher": fmean(row.verdict == row.label for row in scored),
        "scored lower": fmean(row.verdict not in (row.label, "tie", None) for row in scored),
        **{f"cost of {found.kind}": found.cost for found in costs},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspaces", nargs="+")
    parser.add_argument("--every", type=int, default=3, help="1 takes every pair for every figure")
    arguments = parser.parse_args()
    pairs, rows = Path(os.environ["FLEXJUDGE_TEST_DATA"], "grocery_photos/pairs.csv").absolute(), {}
    for workspace in arguments.workspaces:
        with chdir(workspace):
            rows[workspace] = figures(pairs, arguments.every)
    names = list(next(iter(rows.values())))
    rows["mean"] = {name: fmean(row[name] for row in rows.values()) for name in names}
    print("| |", " | ".join(names), "|")
    for title, row in rows.items():
        print(f"| {title} |", " | ".join(f"{row[name]:.1%}" for name in names), "|")
