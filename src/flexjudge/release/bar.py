"""A bar is a policy and an exam. A candidate may tighten a limit, add a suite or grow one, and nothing less passes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.checks.slices import clusters_to_prove
from flexjudge.gate.decide import check_suite
from flexjudge.gate.reading import cases_of_evidence, policy_of, stored_exam
from flexjudge.params.policy import Policy, Stricter
from flexjudge.params.section import Section
from flexjudge.records.base import quoted
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence, SuiteFacts
from flexjudge.scoring.intervals import cluster_codes


@dataclass(frozen=True)
class Bar:
    policy: Policy
    cases: dict[str, Case]
    contents: dict[tuple[str, str], str]
    """The digest of each item, by suite and id. Evidence of format 1 has none."""
    base: str | None
    """The weights that its probes were held against. None for a hosted judge, which answers no probes."""

    @classmethod
    def of(cls, folder: Path) -> "Bar":
        """The bar that the evidence in this folder was drawn under."""
        evidence = Evidence.load(folder / EVIDENCE_FILE)
        cases = {case.suite: case for case in cases_of_evidence(folder, evidence) if not case.sample_of}
        contents = {(item.suite, item.item): item.content for item in stored_exam(folder)}
        return cls(policy_of(evidence), cases, contents, evidence.base_weights)


def shortfalls(ours: Bar, bar: Bar) -> Iterator[str]:
    """Each way in which `ours` asks less than `bar`."""
    yield from _looser_policy(ours.policy, bar.policy)
    for name, theirs in bar.cases.items():
        if not theirs.is_probe:
            yield from _on_suite(ours, bar, name)
    yield from probe_shortfalls(ours, bar)


def probe_shortfalls(ours: Bar, bar: Bar) -> Iterator[str]:
    for name, theirs in bar.cases.items():
        if not theirs.is_probe or ours.base is None:
            continue
        found = list(_on_suite(ours, bar, name))
        yield from found
        if not found and ours.base != bar.base:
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
    for name, field in type(ours).model_fields.items():
        key, now, before = prefix + name, getattr(ours, name), getattr(theirs, name)
        if isinstance(now, Section):
            yield from looser_fields(now, before, f"{key}.")
            continue
        stricter = next((mark for mark in field.metadata if isinstance(mark, Stricter)), None)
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
    now, before = _items(ours.cases[suite]), _items(bar.cases[suite])
    if lost := sorted(before.keys() - now.keys()):
        yield f"{suite} lacks {len(lost):,} of its {len(before):,} items, such as {quoted(lost[0])}"
    changed = []
    for item in before.keys() & now.keys():
        contents = {side.contents[suite, item] for side in (ours, bar) if (suite, item) in side.contents}
        if now[item] != before[item] or len(contents) > 1:
            changed.append(item)
    # With no digest for each item, only the whole suite's can show an edit.
    same_ids_in_format_1 = not (ours.contents and bar.contents) and now.keys() == before.keys()
    if changed:
        yield f"{len(changed):,} of the items of {suite} have changed, such as {quoted(min(changed))}"
    elif same_ids_in_format_1 and _facts(ours.cases[suite]).data.content != _facts(bar.cases[suite]).data.content:
        yield f"the items of {suite} have changed"


def _items(case: Case) -> dict[str, object]:
    sheet = case.candidate
    return dict(zip(sheet.items, zip(sheet.labels.tolist(), sheet.slices, strict=True), strict=True))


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
