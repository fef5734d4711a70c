"""A judge on real photographs, as served: `captions MODEL`, in a folder where `flexjudge run` has made that version.

MODEL may also be `base`, the laptop's untrained student read by its own yes or no. FLEXJUDGE_TEST_DATA names the
folder that holds faithful_captions, from SugarCrepe (arXiv 2306.14610), and grocery_photos (arXiv 1901.00711).
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from flexjudge.evaluation.suites import load_suites
from flexjudge.evaluation.tricked import all_under_tricks
from flexjudge.judge.asking import cached_session
from flexjudge.judge.judging import compare
from flexjudge.params.load import load_params
from flexjudge.params.policy import TrickPolicy
from flexjudge.params.profile import EvaluateParams
from flexjudge.records.tricks import TRICK_KINDS, original_id
from flexjudge.registry.models import base_model
from flexjudge.release.opening import load_judge
from flexjudge.store.workspace import Workspace

SETS = {"captions": "faithful_captions/pairs.jsonl", "groceries": "grocery_photos/pairs.csv"}


def session(workspace, name, sets):
    if name == "base":
        params = load_params("laptop", sets)
        model, settings = base_model(params.student), params.settings.by_yes_or_no()
    else:
        model, params = load_judge(workspace, name, None, sets)
        settings = params.settings
    return cached_session(workspace, model, settings, model.weights, params.evaluate.batch_size)


def figures(workspace, judge, suite, every):
    """Each figure's name, its value and its number of pairs. A tie is wrong."""

    def served(items):
        items = list(items)
        return {
            item.id: (got.verdict == item.label, got) for item, got in zip(items, compare(judge, items), strict=True)
        }

    def share(name, marks):
        marks = list(marks)
        return [(name, fmean(marks), len(marks))] if marks else []

    results = served(suite)
    by_margin = sorted(results.values(), key=lambda result: -abs(result[1].margin or 0))
    yield from share("right", (right for right, _ in by_margin))
    yield from share("right on its surer half", (right for right, _ in by_margin[: len(by_margin) // 2]))
    for half in ("selection", "holdout") if suite.half is None else ():
        yield from share(f"right on the {half} photos", (results[item.id][0] for item in replace(suite, half=half)))
    for name in sorted({item.slice for item in suite}):
        yield from share(f"right on {name}", (results[item.id][0] for item in suite if item.slice == name))
    if not every:
        return
    yield from share("right with the photo withheld", (r for r, _ in served(i.withheld() for i in suite).values()))
    tricked = list(all_under_tricks(workspace, replace(suite, source=list(suite)[::every]), TrickPolicy()))
    for kind in TRICK_KINDS:
        marks = served(item for item in tricked if item.slice == kind)
        yield from share(
            f"cost of {kind}", (results[original_id(name)][0] - right for name, (right, _) in marks.items())
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--set", action="append", default=[], help="a setting, such as judge.precision=float")
    parser.add_argument("--data", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--half", choices=("selection", "holdout"), help="only that half of the photos")
    parser.add_argument("--every", type=int, default=5, help="tricks go on one pair in this many. 0 asks only plainly.")
    arguments, workspace = parser.parse_args(), Workspace.from_environment()
    judge = session(workspace, arguments.model, arguments.set)
    for title in arguments.data:
        source = {"source": str(Path(os.environ["FLEXJUDGE_TEST_DATA"], SETS[title]).absolute())}
        (suite,) = load_suites(workspace, EvaluateParams(suites={title: source}, half=arguments.half))
        for name, value, pairs in figures(workspace, judge, suite, arguments.every):
            print(f"| {title} | {name} | {value:.1%} | {pairs} |", flush=True)
