"""The gate's decision."""

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from flexjudge.records.advice import Advice
from flexjudge.records.base import Record, Stored
from flexjudge.records.tricks import TrickCost, TrickKind

Status = Literal["pass", "regressed", "inconclusive"]

DECISION_FILE = "decision.json"
REPORT_FILE = "report.html"
SUMMARY_FILE = "summary.md"
METRICS_FILE = "metrics.json"

EXIT_CODES: dict[Status, int] = {"pass": 0, "regressed": 3, "inconclusive": 4}

_OF_A_METRIC = {"accuracy": "", "served_accuracy": ", as served"}


class Check(Record):
    kind: str
    status: Status
    name: str
    reason: str
    rule: str | None = None
    """Which of the decision's rules made it."""
    suite: str | None = None
    slice: str | None = None
    modality: str | None = None
    against: str | None = None
    trick: TrickKind | None = None
    """Where a check on tricks is of one kind."""
    limit: str | None = None
    """The policy's key, where a figure is held against a fixed limit."""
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
    """About how many more would settle an inconclusive check, where more can. They must be in new clusters."""
    more_clusters: int | None = None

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

    @property
    def measured_by(self) -> str:
        return self.method + _OF_A_METRIC.get(self.metric, f" ({self.metric.replace('_', ' ')})")


class PoolLine(Record):
    pool: str
    against: str
    items: int
    """On which the two judges are compared."""
    disputes: int
    """The items on which their verdicts differ."""
    labelled: int
    skipped: int
    wanted: int
    """How many more labels could change the pool's result."""

    @property
    def sentence(self) -> str:
        skipped = f", and {self.skipped:,} skipped" if self.skipped else ""
        return (
            f"In the pool {self.pool}, the candidate and the {self.against} differ on {self.disputes:,} of "
            f"{self.items:,} items. Of those, {self.labelled:,} are labelled{skipped}."
        )


class Champion(Record):
    version: int
    weights: str


class Decision(Stored):
    schema_version: Literal[1, 2, 3] = 3
    decision: Status
    summary: str
    checks: list[Check]
    scores: list[ScoreLine]
    policy: str
    """The digest of the policy's resolved values."""
    rules: dict[str, int] = {}
    """The version of each rule that was applied."""
    parser: int = 1
    """The version of the verdict parser."""
    waived: list[str] = []
    lifted: list[str] = []
    """The policy's keys that let a more gameable judge in than the default does."""
    notes: list[str] = []
    """What a reader must know to weigh the decision."""
    tricks: list[TrickCost] = []
    advice: list[Advice] = []
    """Where it is a block, the likely causes."""
    pools: list[PoolLine] = Field(default=[], exclude_if=lambda pools: not pools)
    labels_wanted: list[str] = []
    """The ids of the pools' items whose labels could change the decision."""
    # Known in a pipeline, and not for bare files.
    weights: str | None = None
    protocol: str | None = None
    champion: Champion | None = None
    attempt: int = 1

    @property
    def failures(self) -> list[Check]:
        """The checks that block, regressions first."""
        failed = [check for check in self.checks if check.status != "pass"]
        return sorted(failed, key=lambda check: check.status != "regressed")

    @property
    def waits(self) -> bool:
        return only_waits(self.checks)

    @property
    def judges(self) -> list[str]:
        """The columns of the table of scores, with the candidate last."""
        names = dict.fromkeys(judge for line in self.scores for judge in line.values)
        return sorted(names, key=lambda judge: judge == "candidate")

    @property
    def leading_scores(self) -> list[ScoreLine]:
        """For each suite and probe, the line that says what callers get."""
        first: dict[str, ScoreLine] = {}
        for line in self.scores:
            if line.method != "sample":
                first.setdefault(line.suite, line)
        return list(first.values())

    @property
    def trick_costs(self) -> list[tuple[TrickCost, TrickCost | None]]:
        """Each of the candidate's, with the champion's on the same items."""
        theirs = {(found.suite, found.kind): found for found in reversed(self.tricks) if found.judge != "candidate"}
        return [(found, theirs.get((found.suite, found.kind))) for found in self.tricks if found.judge == "candidate"]

    @property
    def occasion(self) -> str:
        """Such as `attempt 3 against the champion v2`."""
        if self.champion is None:
            return f"attempt {self.attempt}, with no champion"
        return f"attempt {self.attempt} against the champion v{self.champion.version}"

    @property
    def metrics(self) -> dict[str, float]:
        """Flat figures for DVC and MLflow, which allow few characters in a name."""
        flat = {"passed": float(self.decision == "pass")}
        for line in self.scores:
            for judge, value in line.values.items():
                if value is not None:
                    flat[f"{line.suite}/{line.method}/{_role(judge)}/{line.metric}"] = value
        for found in self.tricks:
            flat[f"{found.suite}/{found.kind} trick/{_role(found.judge)}/cost"] = found.cost
        return {re.sub(r"[^\w/-]+", "-", name): value for name, value in flat.items()}

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]


def _role(judge: str) -> str:
    """The champion's figures keep one name from release to release. A suite may have several anchors."""
    return judge if judge.startswith("anchor") else judge.split()[0]


def worst(checks: Iterable[Check]) -> Status:
    """With no checks there is no evidence, so nothing passes."""
    statuses = {check.status for check in checks}
    if "regressed" in statuses:
        return "regressed"
    return "pass" if statuses == {"pass"} else "inconclusive"


def only_waits(checks: Iterable[Check]) -> bool:
    """Whether nothing but missing labels keeps these checks from passing."""
    return {check.kind for check in checks if check.status != "pass"} == {"labels"}


def is_share(metric: str | None) -> bool:
    """Whether it is shown in percent, and its differences in points."""
    return metric is not None and metric.endswith("accuracy")


def figure(value: float | None, metric: str | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1%}" if is_share(metric) else f"{value:.3f}"


def points(share: float | None) -> str:
    """A share of accuracy, such as a cost."""
    return change(share, "accuracy").lstrip("+")


def change(value: float | None, metric: str | None) -> str:
    """A difference: in points for accuracy, otherwise in the metric's own unit."""
    if value is None:
        return "-"
    # Adding 0 turns -0.0 into 0.0.
    return f"{100 * value + 0:+.1f}" if is_share(metric) else f"{value + 0:+.3f}"
