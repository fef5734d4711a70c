"""What the exam as a whole must hold."""

from collections.abc import Iterator, Sequence

from flexjudge.gate.cases import Case
from flexjudge.params.policy import Policy
from flexjudge.records.decision import Check
from flexjudge.records.evidence import Evidence

VERSION = 1

_GENERATORS = {"image": "images", "video": "videos", "audio": "sounds"}


def checks(cases: Sequence[Case], policy: Policy, evidence: Evidence | None) -> Iterator[Check]:
    yield from _named_by_the_policy(cases, policy)
    if evidence is None:
        return
    if all(facts.probe for facts in evidence.suites):
        reason = "probes do not show that it can judge. Add a suite to evaluate.suites."
        yield Check(kind="coverage", status="inconclusive", name="judging coverage", reason=reason)
    if not evidence.hosted:
        yield from _unprobed(evidence, policy)


def _named_by_the_policy(cases: Sequence[Case], policy: Policy) -> Iterator[Check]:
    """A suite or slice that the policy names is required, so that a misspelt name cannot void its margin."""
    found = {case.suite: case.slices for case in cases}
    for suite, rules in policy.suites.items():
        absent = [f"{suite}/{name}" for name in rules.slices if name not in found[suite]] if suite in found else [suite]
        for name in absent:
            reason = "the policy names it, but it was not judged."
            yield Check(kind="evidence", status="inconclusive", name=name, reason=reason, suite=suite)


def _unprobed(evidence: Evidence, policy: Policy) -> Iterator[Check]:
    probed = {modality for facts in evidence.suites if facts.probe for modality in facts.modalities}
    for modality in evidence.base_modalities:
        if modality not in _GENERATORS or modality in probed or modality in policy.waive:
            continue
        reason = (
            f"the base takes {modality}, but no probe covers it. Add one to evaluate.probes, such as "
            f"generated:{_GENERATORS[modality]}, or list {modality} under `waive` in the policy."
        )
        yield Check(
            kind="coverage", status="inconclusive", name=f"{modality} coverage", reason=reason, modality=modality
        )
