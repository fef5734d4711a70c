"""The signs of a judge that is going wrong, each as the release showed it and as traffic shows it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from flexjudge.monitoring.alarm import RUN, first_alarms, items_to_show
from flexjudge.records.base import Record
from flexjudge.records.items import GRADES, OPPOSITE
from flexjudge.records.labels import LabelValue
from flexjudge.records.traffic import ServedVerdict
from flexjudge.scoring import behavior
from flexjudge.scoring.intervals import cluster_codes
from flexjudge.scoring.servings import served
from flexjudge.scoring.sheets import Mask, Sheet

_CONFIDENCE = 0.95
_HIGHEST_LIMIT = 0.99


@dataclass(frozen=True)
class _Rate:
    share: float
    clusters: int


@dataclass(frozen=True)
class Sign:
    name: str
    in_a_suite: Callable[[Sheet], _Rate | None]
    """None where the suite cannot show it."""
    in_traffic: Callable[[ServedVerdict, LabelValue | None], bool | None]
    """None where the item cannot."""
    labelled_task: str | None = None
    """The task whose items it needs labels on, if it needs any."""

    @property
    def needs_labels(self) -> bool:
        return self.labelled_task is not None


class SignReading(Record):
    sign: str
    needs_labels: bool
    release: float
    """The share on the suites of the release."""
    limit: float
    items: int
    """One for each cluster in each run."""
    share: float | None
    alarm_at: int | None
    """The item that raised the alarm."""
    change_to: float
    items_to_show: int | None
    """The median number that it would take to see the share become `change_to`."""
    days_to_show: float | None = None


def _rate(sheet: Sheet, share: float | None) -> _Rate | None:
    return None if share is None else _Rate(share, len(set(cluster_codes(sheet).tolist())))


def _ties(sheet: Sheet) -> _Rate | None:
    if sheet.task != "pair":
        return None
    servings = served(sheet)
    return _rate(sheet, float(((servings.verdicts == "tie") & _is_kept(servings)).mean()))


def _is_kept(servings: Sheet) -> Mask:
    return np.ones(len(servings.item_of), dtype=bool) if servings.abstained is None else ~servings.abstained


def _order_disagreements(sheet: Sheet) -> _Rate | None:
    consistency = behavior.order_consistency(sheet)
    return None if consistency is None else _rate(sheet, 1 - consistency)


def _abstentions(sheet: Sheet) -> _Rate | None:
    servings = served(sheet)
    return _rate(sheet, float((~servings.readable | ~_is_kept(servings)).mean()))


def _errors_among(labels: Iterable[str]) -> Callable[[Sheet], _Rate | None]:
    def errors(sheet: Sheet) -> _Rate | None:
        if sheet.task not in ("pair", "pass_fail"):
            return None
        servings = served(sheet)
        # An abstention has a sign of its own, and is no error.
        kept = servings.per_item(_is_kept(servings))
        chosen = np.isin(sheet.labels, list(labels)) & (kept > 0)
        wrong = servings.per_item((servings.verdicts != servings.truth) & _is_kept(servings))[chosen]
        return (
            _Rate(float(wrong.sum() / kept[chosen].sum()), len(set(cluster_codes(sheet)[chosen].tolist())))
            if chosen.any()
            else None
        )

    return errors


def _is_tie(verdict: ServedVerdict, _: object) -> bool | None:
    return verdict.outcome == "tie" if verdict.task == "compare" else None


def _orders_disagree(verdict: ServedVerdict, _: object) -> bool | None:
    return not verdict.orders_agree if verdict.task == "compare" else None


def _is_wrong_pair(verdict: ServedVerdict, label: LabelValue | None) -> bool | None:
    """Only where people see a winner. Most suites have no ties, so those would count against traffic alone."""
    return _is_wrong(verdict, label) if verdict.task == "compare" and label in OPPOSITE else None


def _is_wrong_grade(verdict: ServedVerdict, label: LabelValue | None) -> bool | None:
    return _is_wrong(verdict, label) if verdict.task == "score" and label in GRADES else None


def _is_wrong(verdict: ServedVerdict, label: LabelValue | None) -> bool | None:
    return None if verdict.abstained else verdict.outcome != label


SIGNS = (
    Sign("ties", _ties, _is_tie),
    Sign("order_disagreements", _order_disagreements, _orders_disagree),
    Sign("abstentions", _abstentions, lambda verdict, _: verdict.outcome is None),
    Sign("errors", _errors_among(OPPOSITE), _is_wrong_pair, labelled_task="compare"),
    Sign("pass_fail_errors", _errors_among(GRADES), _is_wrong_grade, labelled_task="score"),
)


def reading_of(
    sign: Sign,
    suites: Iterable[Sheet],
    verdicts: Sequence[ServedVerdict],
    labels: Mapping[str, LabelValue],
    margin: float,
    limit: float | None,
) -> SignReading | None:
    """None where no suite of the release shows the sign. `limit` replaces the one that follows from the release."""
    rates = [rate for sheet in suites if (rate := sign.in_a_suite(sheet))]
    if not rates:
        return None
    clusters = sum(rate.clusters for rate in rates)
    release = sum(rate.share * rate.clusters for rate in rates) / clusters
    limit = limit or _limit(release, clusters, margin)
    events, alarm_at = list[bool](), None
    for start in range(0, len(verdicts), RUN):
        run = _events(sign, verdicts[start : start + RUN], labels)
        if not alarm_at and (raised := int(first_alarms(np.array(run, dtype=bool)[:, None], limit)[0])):
            alarm_at = len(events) + raised
        events += run
    change_to = min(max(2 * release, 1.5 * limit), (1 + limit) / 2)
    return SignReading(
        sign=sign.name,
        needs_labels=sign.needs_labels,
        release=release,
        limit=limit,
        items=len(events),
        share=sum(events) / len(events) if events else None,
        alarm_at=alarm_at,
        change_to=change_to,
        items_to_show=items_to_show(change_to, limit),
    )


def _limit(release: float, clusters: int, margin: float) -> float:
    """The gate's margin above the release, or more where small suites leave the release's own share in doubt."""
    found = release * clusters
    plausible = float(betaincinv(found + 1, clusters - found, _CONFIDENCE)) if found < clusters else 1.0
    return round(min(max(release + margin, plausible), _HIGHEST_LIMIT), 4)


def _events(sign: Sign, verdicts: Iterable[ServedVerdict], labels: Mapping[str, LabelValue]) -> list[bool]:
    """Items that share an image or a question fail together, so only the first of each cluster counts."""
    firsts: dict[str, bool] = {}
    for verdict in verdicts:
        if (event := sign.in_traffic(verdict, labels.get(verdict.id))) is not None:
            firsts.setdefault(verdict.cluster, event)
    return list(firsts.values())
