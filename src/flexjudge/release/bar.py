"""A bar is a policy and an exam. A candidate may tighten a limit, add a suite or grow one, and nothing less passes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.checks.slices import clusters_to_prove
from flexjudge.gate.decide import check_suite
from flexjudge.gate.reading import cases_of_evidence, policy_of, stored_exam
from flexjudge.params.policy import Policy, TrickPolicy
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
        cases = {case.suite: case for case in cases_of_evidence(folder, evidence)}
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
        if check.status != "pass" and check.kind != "chance":
            yield f"it has another base, and fails {check.sentence.rstrip('.')}"


def _looser_policy(ours: Policy, theirs: Policy) -> Iterator[str]:
    for key in ("media_gain", "min_clusters", "attempt_cap"):
        if getattr(ours, key) < getattr(theirs, key):
            yield f"{key} is {getattr(ours, key):g}, not {getattr(theirs, key):g}"
    for key, limit in ours.health:
        standing = getattr(theirs.health, key)
        if limit > standing if key.startswith("max_") else limit < standing:
            yield f"health.{key} is {limit:g}, not {standing:g}"
    yield from _laxer_tricks(ours.tricks, theirs.tricks)
    for modality in sorted(set(ours.waive) - set(theirs.waive)):
        yield f"{modality} is waived"
    # Other looks at the same replies would be fresh luck.
    rates = {look.judgments: look.alpha for look in theirs.looks}
    last_differs = ours.looks[-1].judgments != theirs.looks[-1].judgments
    if last_differs or any(look.alpha > rates.get(look.judgments, 0) for look in ours.looks):
        yield "its looks are others, or have higher error rates"


def _laxer_tricks(ours: TrickPolicy, theirs: TrickPolicy) -> Iterator[str]:
    if ours.share < theirs.share:
        yield f"tricks.share is {ours.share:g}, not {theirs.share:g}"
    for key in ("max_cost", "max_printed_cost"):
        limit, standing = getattr(ours, key), getattr(theirs, key)
        if standing is not None and (limit is None or limit > standing):
            yield f"tricks.{key} is {'not set' if limit is None else limit}, and was {standing:g}"
    for kind, wordings in theirs.wordings.items():
        if dropped := [wording for wording in wordings if wording not in ours.wordings.get(kind, ())]:
            yield f"tricks.wordings.{kind} lacks {quoted(dropped[0])}"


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
    shown_otherwise = ours.candidate.pointwise != theirs.candidate.pointwise
    if shown_otherwise or now.probe != before.probe or (now.task and before.task and now.task != before.task):
        yield f"{ours.suite} is another task"
    elif ours.metric != theirs.metric:
        yield f"{ours.suite} is measured by {ours.metric.name}, not {theirs.metric.name}"
    if before.needs_media and not now.needs_media:
        yield f"{ours.suite} no longer sets needs_media"
    if now.adversarial and not before.adversarial:
        yield f"{ours.suite} is now adversarial"


def _looser_limits(ours: Case, theirs: Case) -> Iterator[str]:
    for name in (None, *theirs.candidate.by_slice()):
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
    slices = case.candidate.by_slice()
    if name not in slices:
        return False
    clusters = len(np.unique(cluster_codes(case.candidate)[slices[name]]))
    return clusters >= clusters_to_prove(policy, case.suite, name, len(slices))


def _facts(case: Case) -> SuiteFacts:
    assert case.facts
    return case.facts
