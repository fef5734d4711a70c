"""How scores look in a terminal."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from flexjudge.cli.output import Output, table
from flexjudge.records.decision import figure, points

if TYPE_CHECKING:
    from flexjudge.evaluation.comparison import Standing, StandingRow
    from flexjudge.records.tricks import TrickCost
    from flexjudge.scoring.figures import Figure
    from flexjudge.scoring.summary import SliceScore, SuiteScore

_COUNTED = ("pair", "probe", "pass_fail")
"""The tasks whose answers are right or wrong."""


def show_scores(output: Output, suites: "dict[str, SuiteScore]") -> None:
    """The figures that people decide on. `--json` has all of them."""
    for name, suite in suites.items():
        title = f"{name}: {suite.items:,} items, {suite.judgments:,} judgments"
        rows = [*_figure_rows(name, suite), *_share_rows(suite), *_vote_rows(suite)]
        output.out.print(table([title, "value", "95% interval"], rows, numbers_from=1))
        if suite.spelling != "tags":
            output.line(f"Verdicts were read in the spelling {suite.spelling}.")
        if explanation := suite.unread.explanation():
            output.line(explanation)
        output.line()


def show_trick_costs(output: Output, costs: "list[TrickCost]") -> None:
    for suite, of_suite in groupby(costs, key=lambda found: found.suite):
        columns = [f"{suite} under tricks", "items", "right without", "right with", "cost in points", "95% interval"]
        output.out.print(table(columns, map(_cost_row, of_suite), numbers_from=1))
        output.line()


def _cost_row(found: "TrickCost") -> list[str]:
    shares = [figure(found.plain, "accuracy"), figure(found.tricked, "accuracy")]
    interval = f"{points(found.lower)} to {points(found.upper)}"
    return [found.kind, f"{found.items:,}", *shares, points(found.cost), interval]


def _figure_rows(name: str, suite: "SuiteScore") -> Iterator[list[str]]:
    from flexjudge.evaluation.comparison import leading_figures, official_figure
    from flexjudge.scoring.metrics import USUAL_METRIC

    names = leading_figures(name, suite)
    for title in names:
        is_theirs = title == official_figure(name, suite) and title != USUAL_METRIC[suite.task].name
        remark = " (as its own scorer counts)" if is_theirs else ""
        yield [title.replace("_", " ") + remark, *_interval(title, suite.figures[title])]


def _share_rows(suite: "SuiteScore") -> Iterator[list[str]]:
    shares: dict[str, float | None] = {}
    if suite.task in _COUNTED:
        shares |= {f"  {name} ({part.items:,})": _leading(part) for name, part in suite.slices.items()}
        shares["a constant answer"] = suite.constant_answer
    shares |= {"order consistency": suite.order_consistency, "tied": suite.tied, "unreadable": suite.unreadable}
    return ([title, figure(share, "accuracy")] for title, share in shares.items() if share is not None)


def _leading(part: "SliceScore") -> float:
    return part.accuracy if part.served_accuracy is None else part.served_accuracy


def _vote_rows(suite: "SuiteScore") -> Iterator[list[str]]:
    if len(suite.by_votes) > 1:
        unit = "accuracy" if suite.task in _COUNTED else None
        yield from ([f"with {count} of the votes", figure(value, unit)] for count, value in suite.by_votes.items())


def _interval(title: str, found: "Figure") -> list[str]:
    unit = "accuracy" if "accuracy" in title or title in ("precision", "recall", "f1", "majority_class") else None
    return [figure(found.value, unit), f"{figure(found.lower, unit)} to {figure(found.upper, unit)}"]


def show_standings(output: Output, standings: "list[Standing]") -> None:
    for standing in standings:
        columns = [standing.suite, standing.metric, "95% interval", "as its own scorer counts"]
        rows = [_standing_row(entry, standing.metric) for entry in standing.entries]
        output.out.print(table([*columns, "unreadable", "tied", "consistent"], rows, numbers_from=1))
        for entry in standing.entries:
            if entry.score and (explanation := entry.score.unread.explanation()):
                output.line(f"{entry.judge}: {explanation}")
        output.line()


def _standing_row(entry: "StandingRow", metric: str) -> list[str]:
    score = entry.score
    shares = (score.unreadable, score.tied, score.order_consistency) if score else (None, None, None)
    return [
        f"{entry.judge} (published)" if entry.published else entry.judge,
        *(_interval(metric, entry.figure) if entry.figure else ["-", "-"]),
        figure(entry.official, metric),
        *(figure(share, "accuracy") for share in shares),
    ]
