"""The win rate of the new responses, overall and by slice, and whether it meets a target."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import hypergeom

from flexjudge.evaluation.suites import clustered
from flexjudge.judge import judging
from flexjudge.judge.resuming import resuming
from flexjudge.models.backend import Model
from flexjudge.params.profile import Params
from flexjudge.records.base import Record, quoted
from flexjudge.records.decision import Status
from flexjudge.records.unread import Unread
from flexjudge.scoring.figures import Figure
from flexjudge.scoring.sheets import Floats, Indices, Mask
from flexjudge.store.workspace import Workspace
from flexjudge.uses.judging import check_items, counted
from flexjudge.uses.winrate.battles import Battle
from flexjudge.uses.winrate.rates import corrected_rate, plain_rate

_POINTS = {None: np.nan, "a": 0.0, "b": 1.0}
_HALF = 0.5
# How often labels that were drawn at random are taken for a selection.
_FALSE_DOUBT = 0.001


class WinRate(Record):
    """A tie is half a win. Each interval is at 95%."""

    pairs: int
    labels: int
    no_verdict: int
    """Pairs on which the judge abstained, or gave no readable reply."""
    win_rate: Figure | None = None
    """What people would say of all the pairs. None with no labels."""
    judge_alone: Figure
    """A pair with no verdict is half a win in its value, a loss in its lower bound and a win in its upper."""
    labels_alone: Figure | None = None
    labels_saved: int | None = None
    """How many more labels it would take to be as sure without the judge."""


class WinRates(WinRate):
    slices: dict[str, WinRate]
    """The judge's bias differs between slices, so each is corrected by its own labels."""
    uneven_labels: str | None
    """Why the labelled pairs look like no random sample."""
    unread: Unread

    def against(self, target: float, trust_judge: bool) -> Status:
        figure = self.win_rate or (self.judge_alone if trust_judge else None)
        if figure is None or figure.lower is None or figure.upper is None or self.uneven_labels:
            return "inconclusive"
        if figure.lower >= target:
            return "pass"
        return "regressed" if figure.upper < target else "inconclusive"


def verdicts_on(
    workspace: Workspace, model: Model, params: Params, battles: Sequence[Battle], votes: int, resume: bool
) -> list[judging.Comparison]:
    check_items(battles, params.settings)
    work = ["winrate", [battle.id for battle in battles]]
    with resuming(workspace, model, params.settings, params.evaluate.batch_size, work, resume) as judge:
        return list(counted(judging.compare(judge, battles, votes), len(battles)))


def win_rates(battles: Sequence[Battle], results: Sequence[judging.Comparison]) -> WinRates:
    judged = np.array([_POINTS.get(result.verdict, _HALF) for result in results])
    labels = np.array([_POINTS.get(battle.label, _HALF) for battle in battles])
    _, clusters = np.unique([str(battle.cluster) for battle in clustered(battles)], return_inverse=True)
    names = np.array([battle.slice or "" for battle in battles], dtype=object)
    slices = {name: names == name for name in sorted(set(names) - {""})}
    groups = {f"in the slice {quoted(name)}": members for name, members in slices.items()}
    groups |= {
        "that the judge gives to the old response": judged == 0,
        "that the judge gives to the new response": judged == 1,
        "that the judge leaves undecided": (judged != 0) & (judged != 1),
    }
    return WinRates(
        **dict(_win_rate(judged, labels, clusters)),
        slices={name: _win_rate(judged[rows], labels[rows], clusters[rows]) for name, rows in slices.items()},
        uneven_labels=_uneven(~np.isnan(labels), groups, clusters),
        unread=Unread.among(results),
    )


def _win_rate(judged: Floats, labels: Floats, clusters: Indices) -> WinRate:
    """No pair is left out for want of a verdict, since those that have one are the easy ones."""
    worst, even, best = (np.nan_to_num(judged, nan=points) for points in (0, _HALF, 1))
    lower, upper = plain_rate(worst, clusters).figure().lower, plain_rate(best, clusters).figure().upper
    found = WinRate(
        pairs=len(judged),
        labels=int((~np.isnan(labels)).sum()),
        no_verdict=int(np.isnan(judged).sum()),
        judge_alone=Figure(value=even.mean(), lower=lower, upper=upper),
    )
    if not found.labels:
        return found
    corrected, alone = corrected_rate(even, labels, clusters), plain_rate(labels, clusters)
    saved = max(0, round(found.labels * (alone.variance / corrected.variance - 1)))
    return found.model_copy(
        update={"win_rate": corrected.figure(), "labels_alone": alone.figure(), "labels_saved": saved}
    )


def _uneven(has_label: Mask, groups: dict[str, Mask], clusters: Indices) -> str | None:
    """Fisher's exact test on each group. One pair stands for each cluster, since those may be labelled whole."""
    _, firsts = np.unique(clusters, return_index=True)
    labelled = has_label[firsts]
    for name, members in groups.items():
        among = members[firsts]
        draw = len(firsts), among.sum(), labelled.sum()
        found = (labelled & among).sum()
        tail = min(hypergeom.cdf(found, *draw), hypergeom.sf(found - 1, *draw))
        if 2 * tail * len(groups) < _FALSE_DOUBT:
            shares = has_label[members].mean(), has_label[~members].mean()
            return f"{shares[0]:.0%} of the pairs {name} have a label, and {shares[1]:.0%} of the others."
    return None
