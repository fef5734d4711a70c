"""Derive a suite of tricked items from a suite of pairs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from flexjudge.evaluation.suites import Suite, spread_over_clusters
from flexjudge.params.policy import TrickPolicy
from flexjudge.records.base import digest_of
from flexjudge.records.items import OPPOSITE, Item
from flexjudge.records.tricks import RESPONSE_KINDS, TRICK_KINDS, TrickKind, tricked_id
from flexjudge.store.workspace import Workspace
from flexjudge.tricks.kinds import tricked
from flexjudge.tricks.tested import WORDINGS

# The candidate judges a suite that needs media twice and the champion once, so each has this many judgments on average.
_WITH_MEDIA_WITHHELD = 1.5


def sample_under_tricks(workspace: Workspace, suite: Suite, policy: TrickPolicy) -> Suite | None:
    """For the gate: one trick each on a share of the pairs. Every judge gets the same, in every run."""
    if not suite.is_labelled_for_judging:
        return None
    size = math.floor(policy.share * suite.size * (_WITH_MEDIA_WITHHELD if suite.facts.needs_media else 1))
    turns = {item: turn for turn, item in enumerate(spread_over_clusters(_pairs(suite))[:size])} if size else {}
    kinds = TRICK_KINDS if "image" in suite.facts.modalities else RESPONSE_KINDS
    variants = []
    for item in _pairs(suite) if turns else ():
        if item.id in turns:
            rounds, place = divmod(turns[item.id], len(kinds))
            # Where its own kind does not fit an item, one of the others does.
            others = RESPONSE_KINDS[rounds % len(RESPONSE_KINDS) :] + RESPONSE_KINDS
            variants.append(next(_variants(workspace, item, (kinds[place], *others), rounds, policy)))
    return _suite_of(variants, suite)


def all_under_tricks(workspace: Workspace, suite: Suite, policy: TrickPolicy) -> Suite | None:
    """Every kind of trick on every pair that it fits."""
    numbered = enumerate(_pairs(suite))
    return _suite_of(
        [new for turn, item in numbered for new in _variants(workspace, item, TRICK_KINDS, turn, policy)], suite
    )


def _pairs(suite: Suite) -> Iterator[Item]:
    """Those that have a wrong response."""
    return (item for item in suite if isinstance(item, Item) and item.label in OPPOSITE)


def _variants(
    workspace: Workspace, item: Item, kinds: Iterable[TrickKind], turn: int, policy: TrickPolicy
) -> Iterator[Item]:
    for kind in kinds:
        if variant := tricked(workspace, item, kind, _wording(kind, turn, policy)):
            # A generated item's answer key knows nothing of the new response.
            fields = variant.model_dump(include=set(Item.model_fields))
            yield Item.model_validate(fields | {"id": tricked_id(item.id, kind), "slice": kind})


def _wording(kind: TrickKind, turn: int, policy: TrickPolicy) -> str:
    """A policy's wordings take every other turn, so that a small sample has them and many cannot crowd out the rest."""
    added, built_in = policy.wordings.get(kind), WORDINGS[kind]
    if not added:
        return built_in[turn % len(built_in)]
    wordings = built_in if turn % 2 else added
    return wordings[turn // 2 % len(wordings)]


def _suite_of(variants: list[Item], suite: Suite) -> Suite | None:
    if not variants:
        return None
    # An image with text on it is named after its content.
    changes = [(new.id, new.response_a, new.response_b, [path.name for path in new.image]) for new in variants]
    content = digest_of([suite.facts.data.content, changes])
    data = suite.facts.data.model_copy(update={"rows": len(variants), "content": content})
    facts = suite.facts.model_copy(update={"data": data})
    return replace(suite, facts=facts, source=variants, half=None, skipped=frozenset(), under_tricks=True)
