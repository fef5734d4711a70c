"""A bar is a policy and an exam. A candidate may tighten a limit, add a suite or grow one, and nothing less passes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from flexjudge.evaluation.exam import exam_of
from flexjudge.evaluation.suites import Suite
from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.checks.slices import clusters_to_prove
from flexjudge.gate.decide import check_suite
from flexjudge.gate.pools import outcome_of
from flexjudge.gate.reading import cases_of_evidence, policy_of, stored_exam
from flexjudge.params.policy import Policy, Stricter
from flexjudge.params.section import Section
from flexjudge.records.base import quoted
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence, ExamItem, SuiteFacts
from flexjudge.records.items import SKIPPED, UNLABELLED
from flexjudge.records.judgments import Judgment, PoolJudgment
from flexjudge.records.releases import Correction
from flexjudge.registry.erasures import ErasureLog
from flexjudge.scoring.intervals import cluster_codes
from flexjudge.scoring.sheets import sheets_of

_LISTED = 4


@dataclass(frozen=True)
class HeldItem:
    label: str | float
    slice: str
    cluster: str
    content: str | None = None
    """Its digest. Evidence of format 1 has none."""
    unlabelled: str | None = None

    def is_as(self, label: str | float, content: str | None) -> bool:
        return self.label == label and (self.content == content or not (self.content and content))


@dataclass(frozen=True)
class HeldPool:
    """Traffic moves on, so a later pool needs only the size of this one, and none of its items."""

    case: Case
    items: dict[str, HeldItem]
    erased: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        return len(self.items.keys() - self.erased)


@dataclass(frozen=True)
class Bar:
    policy: Policy
    cases: dict[str, Case]
    items: dict[str, dict[str, HeldItem]]
    """By suite and id. These follow amendments, and the cases do not."""
    wholes: dict[str, str | None]
    """The digest of each suite that no amendment has changed."""
    has_digests: bool
    """Whether each item has its own."""
    base: str | None
    """The weights that its probes were held against. None for a hosted judge, which answers no probes."""
    pools: dict[str, HeldPool] = field(default_factory=dict)
    """They are not among the cases and the items."""

    @classmethod
    def of(cls, folder: Path) -> "Bar":
        """The bar that the evidence in this folder was drawn under."""
        evidence = Evidence.load(folder / EVIDENCE_FILE)
        cases = [case for case in cases_of_evidence(folder, evidence) if not case.sample_of]
        return cls._of_cases(policy_of(evidence), cases, stored_exam(folder), evidence.base_weights)

    @classmethod
    def planned(cls, suites: Sequence[Suite], policy: Policy) -> "Bar":
        """The bar that evidence on these suites would be drawn under, as far as that is known with no judgment."""
        return cls._of_cases(policy, [_unjudged(suite, policy) for suite in suites], exam_of(suites), "not yet known")

    @classmethod
    def _of_cases(cls, policy: Policy, cases: list[Case], exam: Iterable[ExamItem], base: str | None) -> "Bar":
        digests = {(item.suite, item.item): (item.content, item.unlabelled) for item in exam}
        items = {}
        for case in cases:
            sheet = case.candidate
            rows = zip(sheet.items, sheet.labels.tolist(), sheet.slices, sheet.clusters, strict=True)
            items[case.suite] = {
                item: HeldItem(label, part, cluster, *digests.get((case.suite, item), ()))
                for item, label, part, cluster in rows
            }
        suites = {case.suite: case for case in cases if not case.is_pool}
        pools = {case.suite: HeldPool(case, items.pop(case.suite)) for case in cases if case.is_pool}
        wholes = {name: _facts(case).data.content for name, case in suites.items()}
        return cls(policy, suites, items, wholes, bool(digests), base, pools)

    def corrected(self, corrections: Iterable[Correction]) -> "Bar":
        """Each correction holds only for the very item that it was made to."""
        items, wholes = {suite: dict(held) for suite, held in self.items.items()}, dict(self.wholes)
        for made in corrections:
            held = items.get(made.suite, {}).get(made.item)
            if held is None or not held.is_as(made.old_label, made.old_content):
                continue
            wholes.pop(made.suite, None)
            del items[made.suite][made.item]
            if made.label is not None:
                items[made.suite][made.new_item] = replace(held, label=made.label, content=made.content)
        return replace(self, items=items, wholes=wholes)

    def without(self, erasures: ErasureLog) -> "Bar":
        items, wholes = dict(self.items), dict(self.wholes)
        for suite, held in self.items.items():
            if erased := erasures.of_suite(suite) & held.keys():
                items[suite] = {item: facts for item, facts in held.items() if item not in erased}
                wholes.pop(suite, None)
        return replace(self, items=items, wholes=wholes).with_smaller_pools(erasures)

    def with_smaller_pools(self, erasures: ErasureLog) -> "Bar":
        pools = {name: replace(pool, erased=frozenset(erasures.of_suite(name))) for name, pool in self.pools.items()}
        return replace(self, pools=pools)


def _unjudged(suite: Suite, policy: Policy) -> Case:
    name, facts = suite.facts.name, suite.facts.model_copy(update={"task": suite.task.title})
    kind = PoolJudgment if facts.pool else Judgment
    rows = (
        kind(suite=name, item=item.id, slice=item.slice, cluster=item.cluster, label=item.label, probe=facts.probe)
        for item in suite
    )
    sheet = replace(sheets_of(rows)[name], pointwise=suite.task.name == "pointwise")
    return Case(name, policy, sheet, references=(), facts=facts, is_pool=facts.pool)


def corrections_between(ours: Bar, bar: Bar) -> list[Correction]:
    """Those that would give the bar's items as `ours` has them. They say nothing of what else differs."""
    found = []
    for suite in sorted(bar.items.keys() & ours.items.keys()):
        now, before = ours.items[suite], bar.items[suite]
        renamed = dict(_renamed(now, before))
        for item, old in before.items():
            new = now.get(renamed.get(item, item))
            if new is None or not old.is_as(new.label, new.content):
                mend = {"label": new.label, "content": new.content, "renamed": renamed.get(item)} if new else {}
                found.append(Correction(suite=suite, item=item, old_label=old.label, old_content=old.content, **mend))
    return found


def _renamed(now: dict[str, HeldItem], before: dict[str, HeldItem]) -> Iterator[tuple[str, str]]:
    """Each lost id with the new one that its item has under another label. Older evidence only allows a guess."""
    by_likeness = defaultdict(list)
    for item in sorted(now.keys() - before.keys()):
        by_likeness[now[item].unlabelled].append(item)
        by_likeness[now[item].cluster].append(item)
    taken = set()
    for item in sorted(before.keys() - now.keys()):
        old = before[item]
        alike = (new for new in by_likeness[old.unlabelled or old.cluster] if now[new].label != old.label)
        if match := next((new for new in alike if new not in taken), None):
            taken.add(match)
            yield item, match


def revived(ours: Bar, bar: Bar, corrections: Iterable[Correction]) -> Iterator[str]:
    """An exam may grow, but not by an item as it was before an amendment mended or removed it."""
    withdrawn: set[tuple[str, str, str | float, str | None]] = set()
    for made in corrections:
        withdrawn.add((made.suite, made.item, made.old_label, made.old_content))
        if made.label is not None:
            withdrawn.discard((made.suite, made.new_item, made.label, made.content))
    found: dict[str, list[str]] = {}
    for suite, item, label, content in withdrawn:
        held = ours.items.get(suite, {}).get(item)
        if held and held.is_as(label, content) and item not in bar.items.get(suite, {}):
            found.setdefault(suite, []).append(item)
    for suite, items in sorted(found.items()):
        yield f"{suite} has {len(items):,} items that an amendment mended or removed, such as {quoted(min(items))}"


def listed(texts: Sequence[str]) -> str:
    more = len(texts) - _LISTED
    return "; ".join(texts[:_LISTED]) + (f"; and {more} more" if more > 0 else "")


def shortfalls(ours: Bar, bar: Bar) -> Iterator[str]:
    """Each way in which `ours` asks less than `bar`."""
    yield from _looser_policy(ours.policy, bar.policy)
    for name, theirs in bar.cases.items():
        if not theirs.is_probe:
            yield from _on_suite(ours, bar, name)
    yield from probe_shortfalls(ours, bar)
    for name, pool in bar.pools.items():
        yield from _on_pool(name, ours.pools.get(name), pool)


def _on_pool(name: str, ours: HeldPool | None, theirs: HeldPool) -> Iterator[str]:
    if ours is None:
        yield f"it was not gated on the pool {name}"
        return
    if ours.size < theirs.size:
        yield f"the pool {name} has {ours.size:,} items, not {theirs.size:,}"
    if lacking := set(_facts(theirs.case).modalities) - set(_facts(ours.case).modalities):
        yield f"the pool {name} has no {min(lacking)}"
    yield from _looser_limits(ours.case, theirs.case)


def second_chances(ours: Bar, block: Bar) -> Iterator[str]:
    """A pool that blocked a version stays its pool, with its labels. Another draw of either would be fresh luck."""
    for name in sorted(ours.pools.keys() & block.pools.keys()):
        now, before = ours.pools[name].items, block.pools[name].items
        outcome = outcome_of(block.pools[name].case)
        statuses = {check.status for check in outcome.checks if check.kind != "labels"}
        lost = {item for item, old in before.items() if item not in now or now[item].unlabelled != old.unlabelled}
        if statuses <= {"pass"}:
            # It may have another pool, but not this one less the disputes that looked bad.
            removed = lost - block.pools[name].erased
            if len(picked := removed & set(outcome.disputed)) > len(removed) / 2 and removed != before.keys():
                yield f"the pool {name} lacks {len(picked):,} of its disputes, such as {quoted(min(picked))}"
        elif lost:
            yield f"the pool {name} lacks {len(lost):,} of the items that blocked it, such as {quoted(min(lost))}"
        elif "regressed" in statuses and len(now) > len(before):
            yield f"the pool {name} has grown since it showed a regression"
        elif changed := [item for item, old in before.items() if _is_relabelled(old, now[item])]:
            yield f"{len(changed):,} of the labels of the pool {name} have changed, as on {quoted(min(changed))}"


def _is_relabelled(old: HeldItem, new: HeldItem) -> bool:
    return old.label != new.label and not {old.label, new.label} & {UNLABELLED, SKIPPED}


def probe_shortfalls(ours: Bar, bar: Bar) -> Iterator[str]:
    for name, theirs in bar.cases.items():
        if not theirs.is_probe or ours.base is None:
            continue
        found = list(_on_suite(ours, bar, name))
        yield from found
        if not found and ours.base != bar.base and ours.cases[name].references:
            yield from _weaker_base(ours.cases[name], theirs)


def _on_suite(ours: Bar, bar: Bar, name: str) -> Iterator[str]:
    if name not in ours.cases:
        yield f"it was not gated on {name}"
        return
    yield from _other_items(ours, bar, name)
    yield from _other_task(ours.cases[name], bar.cases[name])
    yield from _looser_limits(ours.cases[name], bar.cases[name])


def _weaker_base(ours: Case, theirs: Case) -> Iterator[str]:
    """A probe is held against the candidate's own base, so a base that sees less would lower it."""
    earlier = Reference("the earlier base", theirs.reference.sheet)
    for check in check_suite(replace(ours, references=(earlier,), old_items=())):
        if check.status != "pass" and check.kind != "base":
            yield f"it has another base, and fails {check.sentence.rstrip('.')}"


def _looser_policy(ours: Policy, theirs: Policy) -> Iterator[str]:
    yield from looser_fields(ours, theirs)
    # Other looks at the same replies would be fresh luck.
    rates = {look.judgments: look.alpha for look in theirs.looks}
    last_differs = ours.looks[-1].judgments != theirs.looks[-1].judgments
    if last_differs or any(look.alpha > rates.get(look.judgments, 0) for look in ours.looks):
        yield "its looks are others, or have higher error rates"


def looser_fields(ours: Section, theirs: Section, prefix: str = "") -> Iterator[str]:
    """Each field that asks less, by the way that it declares to be stricter."""
    for name, info in type(ours).model_fields.items():
        key, now, before = prefix + name, getattr(ours, name), getattr(theirs, name)
        if isinstance(now, Section):
            yield from looser_fields(now, before, f"{key}.")
            continue
        stricter = next((mark for mark in info.metadata if isinstance(mark, Stricter)), None)
        if stricter is None:
            raise TypeError(f"The policy's field {key} must declare which way is stricter.")
        yield from _looser(key, now, before, stricter)


def _looser(key: str, now: Any, before: Any, stricter: Stricter) -> Iterator[str]:
    match stricter:
        case Stricter.LOWER | Stricter.HIGHER if before is None:
            return
        case Stricter.LOWER | Stricter.HIGHER if now is None:
            yield f"{key} is not set, and was {before:g}"
        case Stricter.LOWER if now > before:
            yield f"{key} is {now:g}, not {before:g}"
        case Stricter.HIGHER if now < before:
            yield f"{key} is {now:g}, not {before:g}"
        case Stricter.FEWER:
            yield from (f"{key} now has {entry}" for entry in now if entry not in before)
        case Stricter.MORE:
            for name, entries in before.items():
                if dropped := [entry for entry in entries if entry not in now.get(name, ())]:
                    yield f"{key}.{name} lacks {quoted(dropped[0])}"


def _other_items(ours: Bar, bar: Bar, suite: str) -> Iterator[str]:
    now, before = ours.items[suite], bar.items[suite]
    if lost := sorted(before.keys() - now.keys()):
        yield f"{suite} lacks {len(lost):,} of its {len(before):,} items, such as {quoted(lost[0])}"
    changed = [
        item
        for item, old in before.items()
        if (new := now.get(item)) and not (old.is_as(new.label, new.content) and old.slice == new.slice)
    ]
    # With no digest for each item, only the whole suite's can show an edit.
    same_ids_in_format_1 = not (ours.has_digests and bar.has_digests) and now.keys() == before.keys()
    if changed:
        yield f"{len(changed):,} of the items of {suite} have changed, such as {quoted(min(changed))}"
    elif same_ids_in_format_1 and len({side.wholes[suite] for side in (ours, bar) if suite in side.wholes}) > 1:
        yield f"the items of {suite} have changed"


def _other_task(ours: Case, theirs: Case) -> Iterator[str]:
    now, before = _facts(ours), _facts(theirs)
    shown_otherwise = _asks_for_scores(ours) != _asks_for_scores(theirs)
    if shown_otherwise or now.probe != before.probe or (now.task and before.task and now.task != before.task):
        yield f"{ours.suite} is another task"
    elif ours.metric != theirs.metric:
        yield f"{ours.suite} is measured by {ours.metric.name}, not {theirs.metric.name}"
    if before.needs_media and not now.needs_media:
        yield f"{ours.suite} no longer sets needs_media"
    if now.adversarial and not before.adversarial:
        yield f"{ours.suite} is now adversarial"


def _asks_for_scores(case: Case) -> bool:
    """A judge may score a pair's responses alone by its own setting. In format 1, only a suite could ask for that."""
    task = _facts(case).task
    return task.startswith("pointwise") if task else case.candidate.pointwise


def _looser_limits(ours: Case, theirs: Case) -> Iterator[str]:
    yield from looser_fields(ours.rules, theirs.rules, f"suites.{ours.suite}.")
    for name in (None, *theirs.slices):
        place = ours.suite if name is None else f"{ours.suite}/{name}"
        margin, floor = ours.policy.limits(ours.suite, name)
        old_margin, old_floor = theirs.policy.limits(ours.suite, name)
        if margin > old_margin:
            yield f"the margin of {place} is {margin:g}, not {old_margin:g}"
        elif floor > old_floor:
            yield f"the floor of {place} is {floor:g}, not {old_floor:g}"
        elif name and _proves_floor(theirs.policy, ours, name) and not _proves_floor(ours.policy, ours, name):
            yield f"{place} is too small to prove its floor under this policy. Give the slice a `floor` of its own"


def _proves_floor(policy: Policy, case: Case, name: str) -> bool:
    slices = case.slices
    if name not in slices:
        return False
    clusters = len(np.unique(cluster_codes(case.candidate)[slices[name]]))
    return clusters >= clusters_to_prove(policy, case.suite, name, case.slice_count(name))


def _facts(case: Case) -> SuiteFacts:
    assert case.facts
    return case.facts
