"""Several judges side by side, with published figures marked as such."""

from flexjudge.records.base import Record
from flexjudge.scoring.figures import Figure
from flexjudge.scoring.metrics import USUAL_METRIC
from flexjudge.scoring.summary import SuiteScore
from flexjudge.sources.catalog import catalog


class StandingRow(Record):
    judge: str
    published: bool = False
    """Taken from the Flex-Judge paper, not measured here."""
    score: SuiteScore | None = None
    figure: Figure | None = None
    official: float | None = None
    """Counted as the benchmark's own scorer counts, which is what papers report."""


class Standing(Record):
    suite: str
    metric: str
    official_metric: str
    entries: list[StandingRow]


def official_figure(suite: str, score: SuiteScore) -> str:
    return benchmark.official if (benchmark := catalog().get(suite)) else USUAL_METRIC[score.task].name


def leading_figures(suite: str, score: SuiteScore) -> list[str]:
    """The few that people decide on."""
    names = [_leading(score), USUAL_METRIC[score.task].name, official_figure(suite, score)]
    if score.task == "pass_fail":
        names.append("balanced_accuracy")
    if score.task == "score":
        names += ["spearman", "system_pearson", "system_spearman"]
    if benchmark := catalog().get(suite):
        names += benchmark.also_shown
    return [name for name in dict.fromkeys(names) if name in score.figures]


def standings(judges: dict[str, dict[str, SuiteScore]]) -> list[Standing]:
    found = []
    for suite, first in {suite: score for scores in judges.values() for suite, score in scores.items()}.items():
        leading = {_leading(scores[suite]) for scores in judges.values() if suite in scores}
        metric = leading.pop() if len(leading) == 1 else USUAL_METRIC[first.task].name
        official = official_figure(suite, first)
        entries = [
            _entry(judge, scores[suite], metric, official) for judge, scores in judges.items() if suite in scores
        ]
        published = catalog()[suite].published if suite in catalog() else {}
        entries += [StandingRow(judge=judge, published=True, official=value) for judge, value in published.items()]
        found.append(Standing(suite=suite, metric=metric, official_metric=official, entries=entries))
    return found


def _leading(score: SuiteScore) -> str:
    """What callers get, where both orders were judged."""
    usual = USUAL_METRIC[score.task].name
    return f"served_{usual}" if f"served_{usual}" in score.figures else usual


def _entry(judge: str, score: SuiteScore, metric: str, official: str) -> StandingRow:
    counted = score.figures.get(official)
    return StandingRow(
        judge=judge, score=score, figure=score.figures.get(metric), official=counted.value if counted else None
    )
