"""The disputes of a registry's decisions: hand them out to be labelled, and keep them out of the suites."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.special import bdtrc

from flexjudge import progress
from flexjudge.curation.overlap import fingerprint
from flexjudge.errors import InputError, RefusedError
from flexjudge.evaluation.exam import content_of
from flexjudge.evaluation.suites import Suite, load_suites
from flexjudge.gate.pools import outcome_of
from flexjudge.gate.reading import cases_of_evidence, stored_exam
from flexjudge.params.profile import EvaluateParams
from flexjudge.records.base import quoted
from flexjudge.records.erasures import fingerprint_digest
from flexjudge.records.items import LABEL_FIELDS, Item, Labelled, Pair, Pooled
from flexjudge.records.releases import Decided, Version
from flexjudge.registry.versions import Registry

# How seldom a random sample of a pool is taken for its disputes.
_BY_CHANCE = 1e-6


@dataclass(frozen=True)
class ToLabel:
    """The disputes of one pool whose labels could change a decision."""

    pool: str
    items: list[Pair]
    """In the order of their ids, with those that were skipped last. Each has the rubric that it was judged by."""
    labels: Path


def disputes_to_label(registry: Registry, version: Version) -> ToLabel:
    """Those of the version's latest decision, one pool at a time. The store has no media, so its file is read."""
    name, evidence = f"v{version.number}", registry.evidence_index(version.decision)
    pool, ids = _unsettled(registry, version)
    params = EvaluateParams.model_validate(evidence.params["evaluate"])
    source = params.pools[pool]
    alone = params.model_copy(update={"suites": {}, "probes": {}, "pools": {pool: source}})
    (suite,), wanted = load_suites(registry.workspace, alone), set(ids)
    items = {item.id: item for item in suite if item.id in wanted and isinstance(item, Pooled)}
    exam = stored_exam(registry.evidence(version.decision).folder())
    judged = {item.item: item.unlabelled for item in exam if item.suite == pool}
    if changed := [key for key in ids if key not in items or _content(items[key]) != judged[key]]:
        raise RefusedError(
            f"{source.source} has changed since {name} was gated, as in the item {quoted(changed[0])}. "
            f"Put it back, or run `flexjudge gate {name}` again."
        )
    rubric = registry.settings(version).prompt.rubric
    return ToLabel(pool, [_unlabelled(items[key]).guided(rubric, None) for key in ids], Path(source.labels))


def _unsettled(registry: Registry, version: Version) -> tuple[str, list[str]]:
    """The pool that lacks the most labels, and the ids of its disputes that have none."""
    name, decision = f"v{version.number}", registry.decision(version.decision)
    cases = cases_of_evidence(registry.evidence(version.decision).folder(), registry.evidence_index(version.decision))
    outcomes = {case.suite: outcome_of(case) for case in cases if case.is_pool}
    lacking = {pool: found for pool, found in outcomes.items() if found.wanted or found.skipped}
    if decision.decision != "inconclusive" or not lacking:
        raise InputError(f"{name} waits for no labels. {decision.summary}")
    champion = registry.log().champion
    if (champion and champion.weights) != (decision.champion and decision.champion.weights):
        raise RefusedError(f"{name} was gated against another champion. Run `flexjudge gate {name}` again first.")
    pool = max(lacking, key=lambda pool: len(lacking[pool].wanted))
    erased = registry.erasures.of_suite(pool)
    return pool, [item for item in (*lacking[pool].wanted, *lacking[pool].skipped) if item not in erased]


def _content(item: Labelled) -> str:
    return content_of(item, without={"id", *LABEL_FIELDS})


def _unlabelled(item: Pooled) -> Pair:
    return Pair.model_validate(item.model_dump(exclude={"label"}))


def refuse_disputes_as_suites(registry: Registry, suites: Sequence[Suite]) -> None:
    """Disputes lie where a champion is weak, so a suite or a pool made of them flatters a worse judge.

    A random sample of a pool is fair. So is a suite whose items say whose mistakes they were mined from.
    """
    decisions = [made for made in registry.ledger().of_kind(Decided) if made.pools]
    changed = _new_since_the_release(registry, suites) if decisions else {}
    if not changed:
        return
    earlier = (pool for made in _one_for_each_comparison(registry, decisions) for pool in _judged_pools(registry, made))
    for pool in earlier:
        for name, digests in changed.items():
            if picked := pool.disputes_picked_for(digests):
                raise RefusedError(
                    f"{name} holds {picked:,} of the items on which v{pool.version} and its champion differed in the "
                    f"pool {pool.name}, which is too many for a random sample. Take them out of it."
                )


def _one_for_each_comparison(registry: Registry, decisions: Sequence[Decided]) -> Iterable[Decided]:
    """More labels change no dispute. Another pool or champion has others, and the old ones keep their labels."""
    found = {}
    for made in decisions:
        try:
            pools = tuple(facts.data.content for facts in registry.evidence_index(made.decision).pools)
        except RefusedError:
            # `_judged_pools` says that it is damaged.
            pools = (made.decision,)
        found[made.version, made.champion and made.champion.weights, pools] = made
    return found.values()


def _new_since_the_release(registry: Registry, suites: Sequence[Suite]) -> dict[str, set[str]]:
    """The digests of the pairs of each suite and pool that the champion was not released on."""
    checked: set[str | None] = set()
    if champion := registry.log().champion:
        evidence = registry.evidence_index(champion.decision)
        checked = {facts.data.content for facts in (*evidence.suites, *evidence.pools)}
    found = {suite.facts.name: _digests(suite) for suite in suites if suite.facts.data.content not in checked}
    return {name: digests for name, digests in found.items() if digests}


def _digests(suite: Suite) -> set[str]:
    pairs = (item for item in suite if isinstance(item, Pooled) or (isinstance(item, Item) and not item.mined_from))
    return {fingerprint_digest(fingerprint(pair)) for pair in pairs}


@dataclass(frozen=True)
class _JudgedPool:
    """Its items are known by their digests, since a suite may give them other ids."""

    name: str
    version: int
    items: set[str]
    disputed: set[str]

    def disputes_picked_for(self, digests: set[str]) -> int:
        """How many of these are its disputes, or 0 where a random sample of it could have as many."""
        shared, picked = len(digests & self.items), len(digests & self.disputed)
        chance = bdtrc(picked - 1, shared, len(self.disputed) / len(self.items)) if picked else 1
        return picked if chance < _BY_CHANCE else 0


def _judged_pools(registry: Registry, made: Decided) -> Iterator[_JudgedPool]:
    try:
        folder, evidence = registry.evidence(made.decision).folder(), registry.evidence_index(made.decision)
    except RefusedError as error:
        # Damage to a version that was never released must not stop every later one.
        progress.note(f"{error} So no suite is checked for the disputes of v{made.version}.")
        return
    digests = {(item.suite, item.item): fingerprint_digest(item.fingerprint) for item in stored_exam(folder)}
    for case in cases_of_evidence(folder, evidence):
        if case.is_pool:
            items = {digests[case.suite, item] for item in case.candidate.items}
            disputed = {digests[case.suite, item] for item in outcome_of(case).disputed}
            yield _JudgedPool(case.suite, made.version, items, disputed)
