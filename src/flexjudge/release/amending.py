"""Amend the bar's exam: mend labels and remove items, on the record. Every step is safe to repeat."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase

from flexjudge.errors import InputError, RefusedError
from flexjudge.evaluation.exam import content_of
from flexjudge.evaluation.size import require_decidable
from flexjudge.evaluation.suites import Suite, load_suites
from flexjudge.params.load import load_policy
from flexjudge.params.profile import Params
from flexjudge.params.stages import EvaluateStage, ReleaseStage
from flexjudge.records.base import Record, quoted
from flexjudge.records.decision import Decision
from flexjudge.records.items import Item, Labelled, Probe
from flexjudge.records.releases import Change, Correction, Released, Version
from flexjudge.registry.models import candidate_of
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.release.approvals import UnapprovedError, require_enough_keys
from flexjudge.release.bar import Bar, corrections_between, listed, shortfalls
from flexjudge.release.eligibility import verify
from flexjudge.release.lineup import examine
from flexjudge.release.promotion import Releaser
from flexjudge.release.recording import record_decision
from flexjudge.release.regate import regating_params
from flexjudge.release.standard import bar_of, current_anchors
from flexjudge.sources.load import Items, describe
from flexjudge.store.workspace import Workspace


class Amendment(Record):
    name: str
    champion: int
    corrections: list[Correction]
    decision: Decision | None = None
    """The champion's, on the amended exam. None in a dry run, or where there was nothing to amend."""
    changes: list[str] = []
    awaits: str | None = None
    """Whose approval it needs. The bar is as it was."""
    dry_run: bool


def amend(workspace: Workspace, params: Params, overrides: Sequence[str], reason: str, dry_run: bool) -> Amendment:
    if not reason.strip():
        raise InputError("An amendment needs a reason.")
    releaser = Releaser(workspace, ReleaseStage.of(params), dry_run)
    log, registry = releaser.signed_log(), releaser.registry
    if (champion := log.champion) is None:
        raise RefusedError(f"{registry.name} has no champion, so there is no bar to amend. Change the suites freely.")
    version, bar = registry.version_of(champion), bar_of(registry, log, champion)
    stage = _stage(registry, version, champion, params, overrides)
    suites = [suite for suite in load_suites(workspace, stage.evaluate) if bar.base or not suite.facts.probe]
    wanted = Bar.planned(suites, load_policy(params.gate.policy))
    corrections = corrections_between(wanted, bar)
    amended = bar.corrected(corrections)
    if refusals := [*_differences(wanted, amended), *_edits(suites, wanted, bar, corrections)]:
        raise RefusedError(f"An amendment only mends labels and removes items, but {listed(refusals)}.")
    made = Amendment(name=registry.name, champion=champion.version, corrections=corrections, dry_run=dry_run)
    if not corrections and bar.has_digests:
        if log.head and log.head.action == "amend" and not log.is_settled():
            releaser.amend(log, None)
        return made
    require_decidable([suite for suite in suites if _has_shrunk(suite, bar)], bar.policy)
    log.keys.signer()
    require_enough_keys(log.keys, log.quorums()[1])
    if dry_run:
        return made
    version = _measured(registry, version, suites, stage, amended)
    made = made.model_copy(update={"decision": registry.decision(version.decision)})
    try:
        released = releaser.amend(log, _change(registry, log, version, corrections, reason))
    except UnapprovedError as error:
        return made.model_copy(update={"awaits": f"{error} Then run this command again."})
    return made.model_copy(update={"changes": released.changes})


def _stage(
    registry: Registry, version: Version, champion: Released, params: Params, overrides: Sequence[str]
) -> EvaluateStage:
    """A first champion that came from a sweep set a bar of half of each suite."""
    stage = regating_params(registry, version, params, overrides, named_profile=True)
    half = registry.evidence_index(champion.decision).params.get("evaluate", {}).get("half")
    return stage.model_copy(update={"evaluate": stage.evaluate.model_copy(update={"half": half})})


def _has_shrunk(suite: Suite, bar: Bar) -> bool:
    return not suite.facts.pool and suite.size < len(bar.items[suite.facts.name])


def _differences(ours: Bar, bar: Bar) -> Iterator[str]:
    """New items are refused too. In a candidate's exam they cannot hide a loss on the old ones, and here they could."""
    yield from shortfalls(ours, bar)
    for suite, items in ours.items.items():
        if suite not in bar.items:
            yield f"the suite {suite} is new (add it after the amendment)"
        elif new := sorted(items.keys() - bar.items[suite].keys()):
            yield f"{suite} has {len(new):,} new or reworded items, such as {quoted(new[0])} (add them afterwards)"


def _edits(suites: list[Suite], ours: Bar, bar: Bar, corrections: list[Correction]) -> Iterator[str]:
    """A mended item must differ in its label alone."""
    for suite in suites:
        name = suite.facts.name
        made = {correction.new_item: correction for correction in corrections if correction.suite == name}
        if not made:
            continue
        if not bar.has_digests:
            yield from _edits_to_format_1(suite, bar, made)
            continue
        mended = (item for item in suite if item.id in made)
        if edited := [item.id for item in mended if not _is_only_relabelled(item, made[item.id], ours, bar)]:
            yield f"{len(edited):,} of the items of {name} differ in more than the label, such as {quoted(edited[0])}"


def _is_only_relabelled(item: Labelled, made: Correction, ours: Bar, bar: Bar) -> bool:
    now, before = ours.items[made.suite][made.new_item], bar.items[made.suite][made.item]
    if before.unlabelled:
        return now.unlabelled == before.unlabelled
    return any(content_of(old) == before.content for old in _as_it_was(item, made))


def _edits_to_format_1(suite: Suite, bar: Bar, made: dict[str, Correction]) -> Iterator[str]:
    """With the old labels put back, the suite must have its old digest, which is the only one."""
    name = suite.facts.name
    assert isinstance(suite.source, Items)
    restored = (next(_as_it_was(item, made[item.id])) if item.id in made else item for item in suite)
    if describe(name, suite.source, restored).content != bar.wholes.get(name):
        yield (
            f"more than the labels of {name} has changed, and 0.1.0 kept no digest of each item to show what. "
            "To remove items, first run `flexjudge amend` on the suites as they were, which records those digests"
        )


def _as_it_was(item: Labelled, made: Correction) -> Iterator[Labelled]:
    """Each way in which its file may have given the old label, for evidence that has no digest without the label."""
    item, label = item.model_copy(update={"id": made.item}), made.old_label
    if isinstance(item, Probe):
        texts = [option for letter, option in zip(ascii_lowercase, item.options, strict=False) if letter == label]
        yield from (item.model_copy(update={"answer": answer}) for answer in (*texts, label, str(label).upper()))
        return
    yield item.model_copy(update={"label": label})
    if isinstance(item, Item) and item.scores:
        yield item.model_copy(update={"label": label, "scores": item.scores[::-1]})


def _measured(registry: Registry, version: Version, suites: list[Suite], stage: EvaluateStage, bar: Bar) -> Version:
    """With a decision under the amended bar. One that it has already is kept, since approvals are of that one."""
    if not _is_under(registry, version, bar):
        with tempfile.TemporaryDirectory() as scratch:
            evidence = Path(scratch, "evidence")
            examine(registry.workspace, candidate_of(registry, version), suites, evidence, stage, bar.policy)
            record_decision(registry, version, evidence, Path(scratch, "decision"))
        version = registry.find(f"v{version.number}")
        if not _is_under(registry, version, bar):
            raise RefusedError(
                f"v{version.number} was not measured under the amended bar: its base or a suite changed meanwhile."
            )
    verify(registry, version)
    return version


def _is_under(registry: Registry, version: Version, bar: Bar) -> bool:
    champion = registry.decision(version.decision).champion
    if not champion or champion.weights != version.weights:
        return False
    ours = Bar.of(registry.evidence(version.decision).folder())
    return ours.has_digests and ours.policy == bar.policy and not any(_differences(ours, bar))


def _change(
    registry: Registry, log: ReleaseLog, version: Version, corrections: list[Correction], reason: str
) -> Change:
    assert log.champion
    before, after = (registry.evidence_index(release.decision).suites for release in (log.champion, version))
    contents = {facts.name: facts.data.content for facts in after}
    renamed = {made.suite for made in corrections if made.renamed}
    return Change(
        action="amend",
        champion=version.released,
        canary=log.canary,
        reason=reason,
        anchors=current_anchors(registry, log),
        corrections=corrections,
        suites={facts.data.content: contents[facts.name] for facts in before if facts.name not in renamed},
    )
