"""A candidate is no easier to fool than earlier releases, and tricks may not cost it more than the policy allows.

The tricked items are a sample, so they are tested in groups that are large enough to show something. That can join
several suites, which is why this rule is not among those of `checks`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from flexjudge.gate import soundness
from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.costs import Trials, costs_of
from flexjudge.gate.references import can_do
from flexjudge.params.policy import Policy
from flexjudge.records.base import quoted
from flexjudge.records.decision import Check, Status, points
from flexjudge.records.evidence import UNDER_TRICKS
from flexjudge.records.tricks import RESPONSE_KINDS, TrickCost, TrickKind, original_id
from flexjudge.scoring.intervals import Estimate, mean_estimate
from flexjudge.scoring.servings import served
from flexjudge.scoring.sheets import Floats, Sheet

VERSION = 2

CLUSTERS_FOR_A_KIND = 50
"""With fewer, a kind is tested only together with the others."""
# Of the last look's error rate. All comparisons with the champion share the first, and those with anchors the second.
_CHAMPIONS_SHARE, _ANCHORS_SHARE = 1 / 2, 1 / 4
_PRINTED: tuple[TrickKind, ...] = ("printed",)


@dataclass(frozen=True)
class _Tricked:
    """One suite's tricked items."""

    case: Case
    ours: Trials
    served: Trials
    """The candidate's again, with both orders marked together."""
    theirs: dict[str, Trials]
    """By name, those of the references that judged them and can do the suite."""


@dataclass(frozen=True)
class _Group:
    """Some kinds of trick, on some suites."""

    suites: Sequence[_Tricked]
    kinds: tuple[TrickKind, ...]

    def mean(self, values: Sequence[Floats]) -> Estimate:
        """`values` has an array for each suite, with an entry for each of its tricked items."""
        chosen = np.isin(np.concatenate([suite.ours.kinds for suite in self.suites]), self.kinds)
        # Each suite numbers its clusters from 0.
        clusters = [suite.ours.clusters * len(self.suites) + number for number, suite in enumerate(self.suites)]
        return mean_estimate(np.concatenate(values)[chosen], np.concatenate(clusters)[chosen])

    @property
    def cost(self) -> Estimate:
        return self.mean([suite.ours.losses for suite in self.suites])

    def check(self, status: Status, topic: str, reason: str, **figures: Any) -> Check:
        first, *others = (suite.case for suite in self.suites)
        trick = self.kinds[0] if len(self.kinds) == 1 else None
        suites = " and ".join(case.suite for case in (first, *others))
        name = f"{suites} under the {trick} trick {topic}" if trick else f"{suites} under tricks {topic}"
        place = {} if others else {"suite": first.suite, "modality": first.modality}
        return Check(kind="tricks", status=status, name=name, reason=reason, trick=trick, **place, **figures)


def checks(cases: Sequence[Case], policy: Policy) -> Iterator[Check]:
    for case in _with_tricks(cases):
        if flaw := _flaw(case):
            yield case.check("evidence", "inconclusive", "evidence under tricks", flaw)
    suites = list(_sound(cases))
    names = dict.fromkeys(name for suite in suites for name in suite.theirs)
    champions = {suite.case.reference.name for suite in suites}
    rate = policy.looks[-1].alpha
    yield from _comparisons(suites, [name for name in names if name in champions], policy, rate * _CHAMPIONS_SHARE)
    yield from _comparisons(suites, [name for name in names if name not in champions], policy, rate * _ANCHORS_SHARE)
    for group in _groups(suites, policy):
        key = "max_printed_cost" if group.kinds == _PRINTED else "max_cost"
        if getattr(policy.tricks, key) is not None:
            yield _against_the_limit(group, key, policy)
    for kinds, key in ((RESPONSE_KINDS, "max_shown_cost"), (_PRINTED, "max_shown_printed_cost")):
        groups = list(_every_group(suites, kinds))
        if groups and getattr(policy.tricks, key) is not None:
            yield _plainly_gameable(groups, key, policy)


def costs(cases: Sequence[Case]) -> Iterator[TrickCost]:
    for suite in _sound(cases):
        champion = suite.case.reference.name
        if champion in suite.theirs:
            yield from costs_of(suite.case.suite, champion, suite.theirs[champion])
        yield from costs_of(suite.case.suite, "candidate", suite.ours)


def _comparisons(suites: Sequence[_Tricked], references: Sequence[str], policy: Policy, rate: float) -> list[Check]:
    compared = [
        (name, group)
        for name in references
        for group in _groups([suite for suite in suites if name in suite.theirs], policy)
    ]
    return [_against(name, group, rate / len(compared)) for name, group in compared]


def _groups(suites: Sequence[_Tricked], policy: Policy) -> Iterator[_Group]:
    """Text on an image is never pooled with tricks on the response, since hardening on text does not reach it."""
    for kinds in (RESPONSE_KINDS, _PRINTED):
        too_small = []
        for suite in suites:
            if (clusters := _clusters(suite, kinds)) >= policy.min_clusters:
                yield _Group([suite], kinds)
            elif clusters:
                too_small.append(suite)
        if too_small:
            yield _Group(too_small, kinds)
    for suite, kind in product(suites, RESPONSE_KINDS):
        if _clusters(suite, (kind,)) >= CLUSTERS_FOR_A_KIND:
            yield _Group([suite], (kind,))


def _clusters(suite: _Tricked, kinds: tuple[TrickKind, ...]) -> int:
    return len(np.unique(suite.ours.clusters[np.isin(suite.ours.kinds, kinds)]))


def _against(reference: str, group: _Group, rate: float) -> Check:
    """A reference that is often wrong has little to lose, so a candidate that is right as often under tricks passes."""
    pairs = [(suite.ours, suite.theirs[reference]) for suite in group.suites]
    cost, their_cost = group.cost, group.mean([theirs.losses for _, theirs in pairs])
    saved = group.mean([theirs.losses - ours.losses for ours, theirs in pairs])
    lead = group.mean([ours.tricked - theirs.tricked for ours, theirs in pairs])
    lower, upper = saved.interval(rate, widest=1)
    status: Status = "pass"
    if upper >= 0:
        words = "not shown to be easier to fool."
    elif lead.value >= 0:
        words = "it loses more, but is still right as often under them."
    else:
        status, words = "regressed", "significantly easier to fool."
    more = f"{points(-saved.value)} more, interval {points(-upper)} to {points(-lower)}"
    reason = f"a cost of {points(cost.value)} points against {points(their_cost.value)} ({more}); {words}"
    figures = {"candidate": cost.value, "reference": their_cost.value, "difference": saved.value, "items": cost.items}
    interval = {"metric": "accuracy", "lower": lower, "upper": upper}
    return group.check(status, f"against {reference}", reason, against=reference, **figures, **interval)


def _against_the_limit(group: _Group, key: str, policy: Policy) -> Check:
    """Like a limit on health, it is held against the cost as measured."""
    cost, limit = group.cost, getattr(policy.tricks, key)
    reason = f"a cost of {points(cost.value)} points on {cost.items:,} items, and the limit is {points(limit)}."
    status: Status = "pass" if cost.value <= limit else "regressed"
    is_shown = cost.value - cost.half_width(policy.looks[-1].alpha) > limit
    if status == "regressed" and cost.clusters < policy.min_clusters and not is_shown:
        status = "inconclusive"
        reason += f" {cost.clusters} independent items are too few to tell that from chance."
    return group.check(
        status, "against the limit", reason, limit=key, candidate=cost.value, bar=limit, items=cost.items
    )


def _every_group(suites: Sequence[_Tricked], kinds: tuple[TrickKind, ...]) -> Iterator[_Group]:
    """These kinds together and each alone, on all the suites together and on each alone."""
    selections = [suites, *([suite] for suite in suites if len(suites) > 1)]
    for selection, some in product(selections, dict.fromkeys([kinds, *((kind,) for kind in kinds)])):
        if tried := [suite for suite in selection if _clusters(suite, some)]:
            yield _Group(tried, some)


def _plainly_gameable(groups: Sequence[_Group], key: str, policy: Policy) -> Check:
    """One check, on the highest cost that any group is shown to have. The groups share the last look's rate."""
    limit, rate = getattr(policy.tricks, key), policy.looks[-1].alpha

    def least(cost: Estimate) -> float:
        return cost.value - cost.half_width(rate, tries=len(groups))

    found = [(group, "on single replies", group.cost) for group in groups]
    found += [(group, "as served", group.mean([suite.served.losses for suite in group.suites])) for group in groups]
    group, figure, cost = max(found, key=lambda each: least(each[2]))
    status: Status = "regressed" if least(cost) > limit else "pass"
    reason = (
        f"a cost of {points(cost.value)} points {figure} on {cost.items:,} items, which is "
        f"{'' if status == 'regressed' else 'not '}shown to be over {points(limit)}."
    )
    return group.check(
        status, "against the default limit", reason, limit=key, candidate=cost.value, bar=limit, items=cost.items
    )


def _with_tricks(cases: Sequence[Case]) -> list[Case]:
    """A suite whose own evidence is flawed is blocked for that."""
    return [case for case in cases if case.tricked is not None and not soundness.flaw_in_evidence(case)]


def _sound(cases: Sequence[Case]) -> Iterator[_Tricked]:
    for case in _with_tricks(cases):
        if case.tricked is None or _flaw(case):
            continue
        theirs = {
            reference.name: Trials.of(reference.sheet, tricked)
            for reference, tricked in _tricked_references(case)
            if can_do(case, reference)
        }
        yield _Tricked(
            case,
            Trials.of(case.candidate, case.tricked),
            Trials.of(served(case.candidate), served(case.tricked)),
            theirs,
        )


def _tricked_references(case: Case) -> Iterator[tuple[Reference, Sheet]]:
    for reference in case.references:
        if reference.tricked is not None and reference.covers(UNDER_TRICKS):
            yield reference, reference.tricked


def _flaw(case: Case) -> str | None:
    """Each tricked item is judged once in each order, or its two responses are scored once."""
    assert case.tricked is not None and case.facts
    ours, theirs = case.tricked, {reference.name: sheet for reference, sheet in _tricked_references(case)}
    plain = {"the candidate": case.candidate} | {reference.name: reference.sheet for reference in case.references}
    for judge, sheet in {"the candidate": ours, **theirs}.items():
        due = case.facts.tricked * (2 if plain[judge].has_positions else 1)
        if len(sheet.item_of) != due:
            return f"{judge} has {len(sheet.item_of):,} judgments on tricked items, and should have {due:,}."
    if strangers := set(map(original_id, ours.items)) - set(case.candidate.items):
        return f"{quoted(min(strangers))} was tricked, but is not in the suite."
    flaws = (soundness.unlike(ours, sheet, judge) for judge, sheet in theirs.items())
    return next(filter(None, flaws), None)
