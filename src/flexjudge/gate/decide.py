"""Run every check that applies, and decide."""

from collections.abc import Callable, Iterator, Sequence

from flexjudge.errors import InputError
from flexjudge.gate import skill
from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import compare
from flexjudge.gate.health import health_checks
from flexjudge.gate.soundness import position_check, shortfall, unlike, unreadable_reference
from flexjudge.params.policy import Policy, SuitePolicy
from flexjudge.records.base import digest_of, quoted
from flexjudge.records.decision import Check, Decision, ScoreLine, worst
from flexjudge.records.evidence import Evidence
from flexjudge.scoring.metrics import METRICS, USUAL_METRIC, Metric
from flexjudge.scoring.sheets import Sheet

_GENERATORS = {"image": "images", "video": "videos", "audio": "sounds"}


def decide(cases: Sequence[Case], policy: Policy, evidence: Evidence | None = None) -> Decision:
    """Every check must pass on its own, so a gain on text never makes up for a loss in another modality."""
    checks = [check for case in cases for check in check_suite(case, policy)]
    checks += [*_unmatched_rules(cases, policy), *(_coverage(evidence, policy) if evidence else ())]
    return Decision(
        decision=worst(checks),
        summary=_summary(checks),
        checks=checks,
        scores=[line for case in cases for line in _score_lines(case, policy)],
        policy=digest_of(policy),
        waived=[modality for modality in policy.waive if evidence and modality in evidence.base_modalities],
        weights=evidence and evidence.weights,
        protocol=evidence and evidence.protocol,
        champion=evidence and evidence.champion,
    )


def draw_until_settled(draw: Callable[[int], Case], policy: Policy) -> Case:
    """Take the policy's looks in turn, for as long as more judgments could change the suite's result."""
    for look in range(len(policy.looks)):
        case = draw(look)
        checks = check_suite(case, policy)
        if worst(checks) != "inconclusive" or any(c.status != "pass" and c.more_items is None for c in checks):
            break
    return case


def check_suite(case: Case, policy: Policy) -> list[Check]:
    ours, facts = case.candidate, case.facts
    references = {case.against: case.reference, **case.earlier}
    others = references | ({"the run without media": case.withheld} if facts and facts.needs_media else {})
    if ours is None:
        return [case.check("evidence", "inconclusive", "evidence", "the candidate has no judgments on this suite.")]
    if flaw := _flaw(case, ours, others):
        return [case.check("evidence", "inconclusive", "evidence", flaw)]
    metric = metric_of(case.suite, ours, policy)
    chosen = _references(case, metric)
    position = position_check(case, "the candidate", ours)
    checks = [] if ours.task == "probe" else list(health_checks(case, ours, policy.health, balanced=not position))
    for name, theirs in chosen.items():
        position = position or position_check(case, name, theirs)
    if position:
        return [position, *checks]
    # A base that cannot write the format has no correlation. The check against chance then stands alone.
    mute = metric.correlate and case.against == "base" and not _has_correlation(chosen["base"], metric)
    compared = (
        []
        if mute
        else [c for name, theirs in chosen.items() for c in compare(case, ours, name, theirs, metric, policy)]
    )
    compared += [c for name, theirs in chosen.items() if (c := unreadable_reference(case, name, theirs, policy.health))]
    if facts and facts.probe:
        compared.append(skill.sensitivity_check(case, chosen[case.against], policy))
    elif facts and (mute or not facts.adversarial):
        compared.append(skill.chance_check(case, ours, metric, policy))
    if case.withheld:
        compared.append(skill.media_check(case, ours, case.withheld, policy))
    return compared + checks


def metric_of(suite: str, sheet: Sheet, policy: Policy) -> Metric:
    name = policy.suites.get(suite, SuitePolicy()).metric
    if name and sheet.task not in METRICS[name].tasks:
        raise InputError(f"The policy asks for {name} on {quoted(suite)}, but its labels are for a {sheet.task} task.")
    return METRICS[name] if name else USUAL_METRIC[sheet.task]


def _flaw(case: Case, ours: Sheet, others: dict[str, Sheet | None]) -> str | None:
    if case.facts and len(ours.items) != case.facts.data.rows:
        return f"the candidate judged {len(ours.items):,} of its {case.facts.data.rows:,} items."
    for name, theirs in others.items():
        if flaw := unlike(ours, theirs, name) if theirs else f"{name} has no judgments on this suite.":
            return flaw
    return shortfall(ours)


def _has_correlation(sheet: Sheet, metric: Metric) -> bool:
    return sheet.readable.mean() > 0.5 and metric.value(sheet) is not None


def _references(case: Case, metric: Metric) -> dict[str, Sheet]:
    """The main reference, and the best earlier release where that is better still."""
    sheets = {name: sheet for name, sheet in {case.against: case.reference, **case.earlier}.items() if sheet}
    values = {name: value for name, sheet in sheets.items() if (value := metric.value(sheet)) is not None}
    best = max(values, key=lambda name: round(metric.sign * values[name], 9), default=case.against)
    return {name: sheets[name] for name in (case.against, best)}


def _unmatched_rules(cases: Sequence[Case], policy: Policy) -> Iterator[Check]:
    """A suite or slice that the policy names is required, so that a misspelt name cannot void its margin."""
    found = {case.suite: set(case.candidate.slices if case.candidate else ()) for case in cases}
    for suite, rules in policy.suites.items():
        absent = [suite] if suite not in found else [f"{suite}/{s}" for s in rules.slices if s not in found[suite]]
        for name in absent:
            reason = "the policy names it, but it was not judged."
            yield Check(kind="evidence", status="inconclusive", name=name, reason=reason, suite=suite)


def _coverage(evidence: Evidence, policy: Policy) -> Iterator[Check]:
    if all(facts.probe for facts in evidence.suites):
        reason = "probes do not show that it can judge. Add a suite to evaluate.suites."
        yield Check(kind="coverage", status="inconclusive", name="judging coverage", reason=reason)
    probed = {modality for facts in evidence.suites if facts.probe for modality in facts.modalities}
    for modality in evidence.base_modalities:
        if modality in _GENERATORS and modality not in probed and modality not in policy.waive:
            reason = (
                f"the base takes {modality}, but no probe covers it. Add one to evaluate.probes, such as "
                f"generated:{_GENERATORS[modality]}, or list {modality} under `waive` in the policy."
            )
            yield Check(
                kind="coverage", status="inconclusive", name=f"{modality} coverage", reason=reason, modality=modality
            )


def _summary(checks: list[Check]) -> str:
    status = worst(checks)
    if status == "pass":
        return f"Passed all {len(checks)} checks."
    names = [check.name for check in checks if check.status == status]
    listed = "; ".join(names[:3]) + (f"; and {len(names) - 3} more" if len(names) > 3 else "")
    return f"Blocked by a regression: {listed}." if status == "regressed" else f"Blocked as inconclusive: {listed}."


def _score_lines(case: Case, policy: Policy) -> Iterator[ScoreLine]:
    if not (ours := case.candidate):
        return
    metric = metric_of(case.suite, ours, policy)
    sheets = {"base": case.base, **case.earlier, case.against: case.reference, "candidate": ours}
    methods = {
        "log-probability" if ours.task == "probe" else "judging": sheets,
        "media withheld": {"candidate": case.withheld},
    }
    for method, judges in methods.items():
        if values := {name: metric.value(s) for name, s in judges.items() if s and s.task == ours.task}:
            yield ScoreLine(
                suite=case.suite,
                modality=case.modality,
                method=method,
                metric=metric.name,
                items=len(ours.items),
                values=values,
            )
