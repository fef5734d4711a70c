"""Write a decision with its report: one self-contained HTML page, a Markdown summary, and flat metrics."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flexjudge.gate.cases import Case
from flexjudge.gate.flips import flips_of
from flexjudge.gate.mistakes import mistakes_of
from flexjudge.pages import render, write_page
from flexjudge.records import decision as files
from flexjudge.records.advice import NextStep
from flexjudge.records.columns import AS_NAMED, Columns
from flexjudge.records.decision import Check, Decision, is_share
from flexjudge.records.evidence import CANDIDATE_FILE, Exhibit, on_pools, under_tricks
from flexjudge.records.files import writing
from flexjudge.records.judgments import Judgment, PoolJudgment
from flexjudge.scoring.read import read_judgments

WIDTH, INSET = 400, 24


@dataclass(frozen=True)
class _Plot:
    """The differences of one suite, on a shared axis."""

    title: str
    metric: str | None
    checks: list[Check]
    low: float
    high: float

    @property
    def ticks(self) -> list[float]:
        return [0, *(end for end in (self.low, self.high) if abs(self.x(end) - self.x(0)) > 2 * INSET)]

    def x(self, value: float) -> float:
        return round(INSET + (WIDTH - 2 * INSET) * (value - self.low) / (self.high - self.low), 1)


@dataclass(frozen=True)
class Report:
    decision: Decision
    cases: Sequence[Case]
    sources: dict[str, Path]
    """The judgments file of the candidate and of each reference."""
    exhibits: Sequence[Exhibit] = ()
    columns: Columns = AS_NAMED
    """How the sources are read."""


def write_report(out: Path, report: Report, version: str | None = None, step: NextStep | None = None) -> None:
    """The candidate has a `version` and a next `step` once it is registered. The decision is written last."""
    decision = report.decision
    pages = {
        files.REPORT_FILE: render("gate.html", **_page(report, version, step), mistaken=[]),
        files.SUMMARY_FILE: render("gate.md", decision=decision, version=version, step=step),
        files.METRICS_FILE: json.dumps(decision.metrics, indent=2) + "\n",
    }
    for name, text in pages.items():
        with writing(out / name) as file:
            file.write(text.encode())
    decision.save(out / files.DECISION_FILE)


def write_page_with_mistakes(out: Path, report: Report, version: str, step: NextStep | None) -> None:
    write_page(out, "gate.html", **_page(report, version, step), mistaken=list(_mistaken(report)))


def _page(report: Report, version: str | None, step: NextStep | None) -> dict[str, Any]:
    return {
        "decision": report.decision,
        "version": version,
        "step": step,
        "plots": list(_plots(report.decision)),
        "flipped": list(_flipped(report)),
        "fooled": list(_fooled(report)),
        "width": WIDTH,
    }


def _plots(decision: Decision) -> Iterator[_Plot]:
    drawn = [check for check in decision.checks if check.difference is not None]
    groups: dict[tuple[str, str | None], list[Check]] = defaultdict(list)
    for check in drawn:
        groups[_plot_title(check), "accuracy" if is_share(check.metric) else check.metric].append(check)
    for (title, _), checks in groups.items():
        ends = [
            0,
            *(
                end
                for check in checks
                for end in (check.lower, check.upper, check.bar, -(check.margin or 0))
                if end is not None
            ),
        ]
        yield _Plot(title, checks[0].metric, checks, min(ends), max(ends))


def _plot_title(check: Check) -> str:
    if check.kind == "tricks":
        return "What tricks cost, against earlier releases"
    return f"{check.suite} ({check.modality})" if check.modality else str(check.suite)


def _fooled(report: Report) -> Iterator[dict[str, Any]]:
    """For each suite and kind of trick, an item on which the candidate fell for it."""
    examples = {(found.suite, found.example): found for found, _ in report.decision.trick_costs if found.example}
    rows: dict[tuple[str, str | None], list[Judgment]] = defaultdict(list)
    for row in read_judgments(report.sources["candidate"].with_name(under_tricks(CANDIDATE_FILE))) if examples else ():
        if (row.suite, row.item) in examples:
            rows[row.suite, row.item].append(row)
    shown = {(exhibit.suite, exhibit.item): exhibit for exhibit in report.exhibits}
    for place, found in examples.items():
        judgments = {"candidate": _telling(rows[place], wrong=True)}
        yield {"cost": found, "label": rows[place][0].label, "exhibit": shown.get(place), "judgments": judgments}


def _flipped(report: Report) -> Iterator[dict[str, Any]]:
    cases = report.cases
    flips = {case.suite: flips_of(case) for case in cases}
    wanted = {(suite, item) for suite, found in flips.items() for item, _ in found.shown}
    rows: dict[tuple[str, str, str], list[Judgment]] = defaultdict(list)
    for judge, path in report.sources.items() if wanted else ():
        for row in _with_pools(path, report):
            if (row.suite, row.item) in wanted:
                rows[judge, row.suite, row.item].append(row)
    shown = {(exhibit.suite, exhibit.item): exhibit for exhibit in report.exhibits}
    for case in cases:
        cards = [
            {
                "item": item,
                "lost": lost,
                "label": case.candidate.labels[case.candidate.items == item][0],
                "exhibit": shown.get((case.suite, item)),
                "judgments": {
                    judge: _telling(rows[judge, case.suite, item], wrong=lost == (judge == "candidate"))
                    for judge in (case.reference.name, "candidate")
                },
            }
            for item, lost in flips[case.suite].shown
        ]
        if cards:
            yield {"suite": case.suite, "against": case.reference.name, "flips": flips[case.suite], "cards": cards}


def _with_pools(path: Path, report: Report) -> Iterator[Judgment]:
    """A bare file holds its pools, and evidence has them in a file beside it."""
    is_evidence = any(case.facts for case in report.cases)
    for file in (path, path.with_name(on_pools(path.name))) if is_evidence else (path,):
        if file.exists():
            yield from read_judgments(file, columns=report.columns, kind=PoolJudgment)


def _mistaken(report: Report) -> Iterator[dict[str, Any]]:
    mistakes = {case.suite: mistakes_of(case) for case in report.cases}
    rows: dict[tuple[str, str], list[Judgment]] = {(suite, item): [] for suite in mistakes for item in mistakes[suite]}
    for row in read_judgments(report.sources["candidate"]):
        if (row.suite, row.item) in rows:
            rows[row.suite, row.item].append(row)
    shown = {(exhibit.suite, exhibit.item): exhibit for exhibit in report.exhibits}
    for case in report.cases:
        cards = [
            {
                "item": item,
                "label": rows[case.suite, item][0].label,
                "exhibit": shown.get((case.suite, item)),
                "judgments": {"candidate": _telling(rows[case.suite, item], wrong=True)},
            }
            for item in mistakes[case.suite]
        ]
        if cards:
            yield {"suite": case.suite, "size": len(case.candidate.items), "cards": cards}


def _telling(rows: list[Judgment], wrong: bool) -> list[Judgment]:
    """Two judgments that show the flip: the wrong ones of the worse judge, and the right ones of the better."""
    return sorted(rows, key=lambda row: ((row.verdict == row.label) == wrong, row.sample, row.order))[:2]
