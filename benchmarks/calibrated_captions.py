"""Calibrate a judge on half of the real captions, and check it on the other: `calibrated_captions MODEL`.

Run it in a folder where `flexjudge run` has made that version. It registers nothing. Its replies are those of
`benchmarks.captions`, so after that it asks the model nothing. It leaves both halves in build/captions.
"""

import argparse
import os
from pathlib import Path
from statistics import fmean

from benchmarks.captions import SETS
from flexjudge.evaluation.calibration import NoPromiseError, labelled_sample
from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.asking import cached_session
from flexjudge.judge.judging import compare
from flexjudge.params.calibration import CalibrationParams
from flexjudge.params.profile import EvaluateParams
from flexjudge.records.files import write_rows
from flexjudge.release.calibrating import calibrated
from flexjudge.release.opening import load_judge
from flexjudge.store.workspace import Workspace

HALVES = ("selection", "holdout")


def write_halves(workspace, pairs, folder):
    """No photo is in both."""
    for half in HALVES:
        (suite,) = load_suites(workspace, EvaluateParams(suites={"pairs": {"source": str(pairs)}}, half=half))
        write_rows(folder / f"{half}.jsonl", suite)
    return [{"source": str(folder / f"{half}.jsonl"), "allow_outside_media": True} for half in HALVES]


def lines(workspace, name, profile, pairs, rates):
    model, params = load_judge(workspace, name, profile, ())
    sources = write_halves(workspace, pairs, Path("build/captions"))
    first, second = (labelled_sample(workspace, CalibrationParams(**source)) for source in sources)
    yield f"| --max-error | Threshold | Kept of {first.size} | Of the other {second.size} | Wrong | By confidence |"
    for rate in rates:
        asked = CalibrationParams(**sources[0], max_error=rate)
        try:
            made, finding = calibrated(workspace, model, first, asked, params.evaluate)
        except NoPromiseError as error:
            yield f"| {rate} | {error} |"
            continue
        judge = cached_session(workspace, made, made.settings, made.weights, params.evaluate.batch_size)
        results = zip(second, compare(judge, second), strict=True)
        kept = [(got.verdict != item.label, 1 - got.confidence) for item, got in results if got.verdict]
        judge.unload()
        errors = " | ".join(f"{fmean(column):.1%}" for column in zip(*kept, strict=True))
        yield f"| {rate} | {finding.threshold:g} | {finding.kept:.1%} | {len(kept) / second.size:.1%} | {errors} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--profile")
    parser.add_argument("--max-error", type=float, nargs="+", default=[0.05, 0.1, 0.15, 0.2])
    arguments = parser.parse_args()
    captions = Path(os.environ["FLEXJUDGE_TEST_DATA"], SETS["captions"]).absolute()
    for line in lines(Workspace.from_environment(), arguments.model, arguments.profile, captions, arguments.max_error):
        print(line, flush=True)
