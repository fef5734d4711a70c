"""Work out from the registry what a candidate is held to: its attempt, the anchors, and the items of earlier exams."""

from collections.abc import Mapping, Set
from contextlib import suppress

from flexjudge.errors import RefusedError
from flexjudge.gate.reading import cases_of_evidence
from flexjudge.records.decision import Champion
from flexjudge.records.evidence import Anchor, Standard
from flexjudge.records.releases import Released
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.release.anchors import anchors_after
from flexjudge.release.bar import Bar


def standard_for(
    registry: Registry, log: ReleaseLog, weights: str, tensors: str | None, attempt: int, items: Mapping[str, Set[str]]
) -> Standard:
    """`items` are the ids in each of the candidate's suites."""
    anchors = [anchor for anchor in current_anchors(registry, log) if anchor.weights != weights]
    old_items: dict[str, list[list[str]]] = {}
    slice_counts: dict[str, dict[str, int]] = {}
    bars = [bar_of(registry, log, log.champion)] if log.champion else []
    bars += [Bar.of(registry.evidence(decision).folder()) for decision in blocks_of(registry, log, weights, tensors)]
    for bar in bars:
        for case in bar.cases.values():
            ids, known = sorted(bar.items[case.suite]), old_items.get(case.suite, [])
            if set(ids) < set(items.get(case.suite, ())) and ids not in known:
                old_items[case.suite] = [*known, ids]
            for name in case.slices if case.suite in items else ():
                counts, count = slice_counts.setdefault(case.suite, {}), case.slice_count(name)
                counts[name] = min(count, counts.get(name, count))
    return Standard(attempt=attempt, anchors=anchors, old_items=old_items, slice_counts=slice_counts)


def fix_attempt(registry: Registry, log: ReleaseLog, weights: str, tensors: str | None) -> int:
    """Which attempt at the champion these weights are. That is put on record before any of their results is seen."""
    if log.champion and log.champion.weights != weights:
        return registry.fix_attempt(weights, champion_of(log.champion))
    return attempt_of(registry, log, weights, tensors)


def attempt_of(registry: Registry, log: ReleaseLog, weights: str, tensors: str | None) -> int:
    if log.champion is None:
        return registry.identified().first_attempt(weights, tensors)
    return 1 if log.champion.weights == weights else registry.ledger().attempt(weights, log.champion.weights)[0]


def bar_of(registry: Registry, log: ReleaseLog, release: Released) -> Bar:
    """That of a standing release, with the amendments and erasures since. So a rollback undoes none of them."""
    bar = Bar.of(registry.evidence(release.decision).folder())
    return bar.corrected(log.corrections_since(release)).without(registry.erasures)


def blocks_of(registry: Registry, log: ReleaseLog, weights: str, tensors: str | None) -> dict[str, str]:
    """The decisions that blocked a candidate, whose policy and exam it must match, each with how to speak of it.

    A block follows the tensors, also into a cascade as its fallback. Of several under one bar, the first stands for
    all. No amendment changes them, or removing the items that a version fails would let it in.
    """
    bars: dict[str, str] = {}
    amended_on = {entry.champion.decision for entry in log.entries if entry.action == "amend" and entry.champion}
    ledger, seen = registry.identified(), set()
    own = ledger.number_of(weights)
    related = {own: "it"} if own else {}
    for version in ledger.same_tensors(tensors):
        related.setdefault(version.version, f"v{version.version}, with the same tensors,")
    if own and (fallback := _fallback_of(registry, own)):
        for version in ledger.same_tensors(ledger.versions[fallback].tensors):
            related.setdefault(version.version, f"v{version.version}, with its fallback's tensors,")
    for number, who in related.items():
        for decided in ledger.decisions_on(number):
            if decided.outcome != "pass" and decided.bar not in seen and decided.decision not in amended_on:
                seen.add(decided.bar)
                bars.setdefault(decided.decision, f"the bar under which {who} was blocked as {decided.outcome}")
    return bars


def _fallback_of(registry: Registry, number: int) -> int | None:
    """A checkpoint that is freed or damaged cannot be promoted, and must not stop its own registration anew."""
    with suppress(RefusedError, FileNotFoundError):
        weights = registry.settings(registry.find(f"v{number}")).fallback_checkpoint
        return registry.ledger().number_of(weights) if weights else None
    return None


def current_anchors(registry: Registry, log: ReleaseLog) -> list[Anchor]:
    """Releases of format 1 recorded no anchors, so theirs are worked out again from their evidence."""
    promotions = log.promotions
    start = max((place for place, entry in enumerate(promotions) if entry.anchors is not None), default=0)
    anchors: list[Anchor] = []
    for entry in promotions[start:]:
        if entry.anchors is not None:
            anchors = entry.anchors
        elif entry.champion:
            anchors = anchors_on_release(registry, anchors, entry.champion, overridden=entry.overrides is not None)
    return anchors


def anchors_on_release(registry: Registry, anchors: list[Anchor], release: Released, overridden: bool) -> list[Anchor]:
    """The anchors once `release` is the champion."""
    evidence = registry.evidence_index(release.decision)
    # An endpoint stops being an anchor once a model of our own replaces it. Among hosted versions it stays one.
    kept = [anchor for anchor in anchors if evidence.hosted or not anchor.hosted]
    compared = [anchor for anchor in kept if anchor.weights != release.weights]
    evidence = evidence.model_copy(update={"standard": evidence.standard.model_copy(update={"anchors": compared})})
    cases = cases_of_evidence(registry.evidence(release.decision).folder(), evidence)
    template = Anchor(suite="", version=release.version, weights=release.weights, hosted=evidence.hosted)
    return anchors_after(kept, template, cases, overridden)


def champion_of(release: Released) -> Champion:
    return Champion(version=release.version, weights=release.weights)
