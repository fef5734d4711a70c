"""How scores look in a terminal."""

from typing import TYPE_CHECKING

from flexjudge.cli.output import Output, table
from flexjudge.records.decision import figure

if TYPE_CHECKING:
    from flexjudge.evaluation.comparison import Standing
    from flexjudge.scoring.figures import Figure
    from flexjudge.scoring.summary import SuiteScore


def show_scores(output: Output, suites: "dict[str, SuiteScore]") -> None:
    from flexjudge.evaluation.comparison import official_figure

    for name, suite in suites.items():
        counted = suite.task in ("pair", "probe")
        official = official_figure(name, suite)
        rows = [
            [
                title.replace("_", " ") + " (as its own scorer counts)" * (title == official != "accuracy"),
                *_interval(title, found),
            ]
            for title, found in suite.figures.items()
            if title == official or not title.endswith("_dropped") or found.value != suite.figures["accuracy"].value
        ]
        shares = {"unreadable": suite.unreadable, "tied": suite.tied, "order consistency": suite.order_consistency}
        if counted:
            shares |= {"a constant answer": suite.constant_answer, "majority vote": suite.voted_accuracy}
            shares |= {f"slice {part} ({found.items:,})": found.accuracy for part, found in suite.slices.items()}
        rows += [[title, figure(share, "accuracy")] for title, share in shares.items() if share is not None]
        if len(suite.by_votes) > 1:
            rows += [
                [f"with {count} of the votes", figure(value, "accuracy" if counted else None)]
                for count, value in suite.by_votes.items()
            ]
        output.out.print(
            table(
                [f"{name}: {suite.items:,} items, {suite.judgments:,} judgments", "value", "95% interval"],
                rows,
                numbers_from=1,
            )
        )
        output.line()


def _interval(title: str, found: "Figure") -> list[str]:
    unit = "accuracy" if "accuracy" in title or title in ("precision", "recall", "f1", "majority_class") else None
    return [figure(found.value, unit), f"{figure(found.lower, unit)} to {figure(found.upper, unit)}"]


def show_standings(output: Output, standings: "list[Standing]") -> None:
    for standing in standings:
        rows = [
            [
                entry.judge + " (published)" * entry.published,
                *(_interval(standing.metric, entry.figure) if entry.figure else ["-", "-"]),
                figure(entry.official, standing.metric),
                *(
                    figure(getattr(entry.score, share, None), "accuracy")
                    for share in ("unreadable", "tied", "order_consistency")
                ),
            ]
            for entry in standing.entries
        ]
        columns = [
            standing.suite,
            standing.metric,
            "95% interval",
            "as its own scorer counts",
            "unreadable",
            "tied",
            "consistent",
        ]
        output.out.print(table(columns, rows, numbers_from=1))
        output.line()
