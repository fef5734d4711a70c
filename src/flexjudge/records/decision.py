"""The gate's decision."""

import re
from collections.abc import Iterable
from typing import Literal

from flexjudge.records.base import Record, Stored

Status = Literal["pass", "regressed", "inconclusive"]
CheckKind = Literal["judging", "probe", "media", "chance", "health", "position", "evidence", "coverage"]

DECISION_FILE = "decision.json"
REPORT_FILE = "report.html"
SUMMARY_FILE = "summary.md"
METRICS_FILE = "metrics.json"

EXIT_CODES: dict[Status, int] = {"pass": 0, "regressed": 3, "inconclusive": 4}


class Check(Record):
    kind: CheckKind
    status: Status
    name: str
    reason: str
    suite: str | None = None
    slice: str | None = None
    modality: str | None = None
    against: str | None = None
    metric: str | None = None
    candidate: float | None = None
    reference: float | None = None
    difference: float | None = None
    """Positive where the candidate is better, also for a metric where lower is better."""
    lower: float | None = None
    upper: float | None = None
    margin: float | None = None
    bar: float | None = None
    """What `lower` must be above."""
    items: int | None = None
    more_items: int | None = None
    """About how many more would settle an inconclusive check, where more can."""

    @property
    def sentence(self) -> str:
        return f"{self.name}: {self.reason}"


class ScoreLine(Record):
    suite: str
    modality: str | None
    method: str
    metric: str
    items: int
    values: dict[str, float | None]
    """By judge: the candidate and whatever it was compared with."""


class Champion(Record):
    version: int
    weights: str


class Decision(Stored):
    decision: Status
    summary: str
    checks: list[Check]
    scores: list[ScoreLine]
    policy: str
    """The digest of the policy's resolved values."""
    waived: list[str] = []
    # Known in a pipeline, and not for bare files.
    weights: str | None = None
    protocol: str | None = None
    champion: Champion | None = None

    @property
    def failures(self) -> list[Check]:
        """The checks that block, regressions first."""
        return sorted((c for c in self.checks if c.status != "pass"), key=lambda c: c.status != "regressed")

    @property
    def judges(self) -> list[str]:
        """The columns of the table of scores, with the candidate last."""
        names = dict.fromkeys(judge for line in self.scores for judge in line.values)
        return sorted(names, key=lambda judge: judge == "candidate")

    @property
    def metrics(self) -> dict[str, float]:
        """Flat figures for DVC and MLflow, which allow few characters in a name."""
        flat = {"passed": float(self.decision == "pass")}
        for line in self.scores:
            for judge, value in line.values.items():
                if value is not None:
                    name = f"{line.suite}/{line.method}/{judge.split()[0]}/{line.metric}"
                    flat[re.sub(r"[^\w/-]+", "-", name)] = value
        return flat

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]


def worst(checks: Iterable[Check]) -> Status:
    """With no checks there is no evidence, so nothing passes."""
    statuses = {check.status for check in checks}
    return "regressed" if "regressed" in statuses else "pass" if statuses == {"pass"} else "inconclusive"


def figure(value: float | None, metric: str | None) -> str:
    return "-" if value is None else f"{value:.1%}" if metric == "accuracy" else f"{value:.3f}"


def change(value: float | None, metric: str | None) -> str:
    """A difference: in points for accuracy, otherwise in the metric's own unit."""
    return "-" if value is None else f"{100 * value + 0:+.1f}" if metric == "accuracy" else f"{value + 0:+.3f}"
