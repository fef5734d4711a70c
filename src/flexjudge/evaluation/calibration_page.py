"""The page that shows what a calibration found."""

from pathlib import Path

import numpy as np

from flexjudge.evaluation.calibration import ThresholdReport
from flexjudge.pages import write_page
from flexjudge.pages.charts import Chart

_PLOTTED = 9


def write_finding(out: Path, title: str, finding: ThresholdReport) -> None:
    places = np.unique(np.linspace(0, len(finding.curve) - 1, _PLOTTED).round().astype(int)) if finding.curve else ()
    rungs = [finding.curve[place] for place in places]
    curve = {
        "seen": [rung.error_rate for rung in rungs],
        "can be promised": [rung.bound for rung in rungs],
        **({"asked for": [finding.limit] * len(rungs)} if finding.limit else {}),
    }
    chart = Chart("Error against the share kept", "share kept", [f"{rung.kept:.0%}" for rung in rungs], curve)
    write_page(out, "calibration.html", title=title, finding=finding, chart=chart)
