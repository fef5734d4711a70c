"""A judge on real photographs: `photos WORKSPACE...`, each a folder in which `flexjudge run` has made v1.

FLEXJUDGE_TEST_DATA names the folder that holds grocery_photos, from Klasson et al. (arXiv 1901.00711).
"""

import os
import sys
from contextlib import chdir
from pathlib import Path
from statistics import fmean

from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.session import Session
from flexjudge.params.profile import EvaluateParams
from flexjudge.registry.models import load_judge
from flexjudge.scoring.sheets import sheets_of
from flexjudge.scoring.summary import summarize


def figures(pairs):
    model, params = load_judge("v1", None, ())
    judge = Session(model, params.settings, params.evaluate.batch_size, model.weights)
    tasks = {task: {"source": str(pairs), "task": task} for task in ("pair", "pointwise")}
    together, alone = load_suites(EvaluateParams(suites=tasks))
    shown, withheld = (summarize(sheets_of(measure(judge, together, withhold=hide))["pair"]) for hide in (False, True))
    scored = list(measure(judge, alone))
    return {
        "right": shown.accuracy,
        **{name: part.accuracy for name, part in shown.slices.items()},
        "orders agree": shown.order_consistency,
        "withheld": withheld.accuracy,
        "scored higher": fmean(row.verdict == row.label for row in scored),
        "scored lower": fmean(row.verdict not in (row.label, "tie", None) for row in scored),
    }


if __name__ == "__main__":
    pairs, rows = Path(os.environ["FLEXJUDGE_TEST_DATA"], "grocery_photos/pairs.csv").absolute(), {}
    for workspace in sys.argv[1:]:
        with chdir(workspace):
            rows[workspace] = figures(pairs)
    names = list(next(iter(rows.values())))
    rows["mean"] = {name: fmean(row[name] for row in rows.values()) for name in names}
    print("| |", " | ".join(names), "|")
    for title, row in rows.items():
        print(f"| {title} |", " | ".join(f"{row[name]:.1%}" for name in names), "|")
