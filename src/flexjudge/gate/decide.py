"""Apply every rule, and decide."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from flexjudge.gate import coverage, soundness, tricks
from flexjudge.gate.bare_reference import flaw_in_reference
from flexjudge.gate.cases import Case
from flexjudge.gate.checks import RULES, chance, health
from flexjudge.gate.notes import notes_on
from flexjudge.judge import parsing
from flexjudge.params.policy import Policy
from flexjudge.records.base import digest_of
from flexjudge.records.decision import Check, Decision, ScoreLine, worst
from flexjudge.records.evidence import Evidence
from flexjudge.scoring.sheets import Sheet


def decide(cases: Sequence[Case], policy: Policy, evidence: Evidence | None = None) -> Decision:
    """Every check must pass on its own, so a gain on text never makes up for a loss in another modality."""
    checks = [check for case in cases for check in check_suite(case)]
    checks += _under("tricks", tricks.checks(cases, policy))
    checks += _under("coverage", coverage.checks(cases, policy, evidence))
    decision = Decision(
        decision=worst(checks),
        summary=_summary(checks),
        checks=checks,
        scores=[line for case in cases for line in _score_lines(case)],
        policy=digest_of(policy),
        rules=rule_versions(),
        parser=parsing.VERSION,
        tricks=list(tricks.costs(cases)),
        notes=list(notes_on(cases, checks)),
    )
    if evidence is None:
        return decision
    known = {
        "policy": digest_of(evidence.policy),
        "waived": [modality for modality in policy.waive if modality in evidence.base_modalities],
        "weights": evidence.weights,
        "protocol": evidence.protocol,
        "champion": evidence.champion,
        "attempt": evidence.standard.attempt,
    }
    return decision.model_copy(update=known)


def check_suite(case: Case) -> list[Check]:
    if flaw := soundness.flaw_in_evidence(case):
        return _under("soundness", [flaw])
    if flaw := soundness.flaw_in_positions(case):
        return _under("soundness", [flaw]) + _under("health", health.checks(case))
    if flaw := flaw_in_reference(case):
        return (
            _under("soundness", [flaw]) + _under("chance", chance.checks(case)) + _under("health", health.checks(case))
        )
    return [check for name, rule in RULES.items() for check in _under(name, rule.checks(case))]


def draw_until_settled(draw: Callable[[int], Case], policy: Policy) -> tuple[Case, list[Check]]:
    """Take the policy's looks in turn, for as long as more judgments could change the suite's result."""
    for look in range(len(policy.looks)):
        case = draw(look)
        checks = check_suite(case)
        if _is_settled(checks):
            break
    return case, checks


def rule_versions() -> dict[str, int]:
    rules = {"soundness": soundness, **RULES, "tricks": tricks, "coverage": coverage}
    return {name: rule.VERSION for name, rule in rules.items()}


def _is_settled(checks: list[Check]) -> bool:
    beyond_help = any(check.status != "pass" and check.more_items is None for check in checks)
    return worst(checks) != "inconclusive" or beyond_help


def _under(rule: str, checks: Iterable[Check]) -> list[Check]:
    return [check.model_copy(update={"rule": rule}) for check in checks]


def _summary(checks: list[Check]) -> str:
    status = worst(checks)
    if status == "pass":
        return f"Passed all {len(checks)} checks."
    names = [check.name for check in checks if check.status == status]
    listed = "; ".join(names[:3])
    if len(names) > 3:
        listed += f"; and {len(names) - 3} more"
    return f"Blocked by a regression: {listed}." if status == "regressed" else f"Blocked as inconclusive: {listed}."


def _score_lines(case: Case) -> Iterator[ScoreLine]:
    if not len(case.candidate.items):
        return
    references = [reference for reference in (case.base, *reversed(case.references)) if reference]
    sheets = {reference.name: reference.sheet for reference in references} | {"candidate": case.candidate}
    yield _score_line(case, "log-probability" if case.is_probe else "judging", sheets)
    if case.withheld and len(case.withheld.items):
        yield _score_line(case, "media withheld", {"candidate": case.withheld})


def _score_line(case: Case, method: str, sheets: dict[str, Sheet]) -> ScoreLine:
    alike = {judge: sheet for judge, sheet in sheets.items() if len(sheet.items) and sheet.task == case.candidate.task}
    return ScoreLine(
        suite=case.suite,
        modality=case.modality,
        method=method,
        metric=case.metric.name,
        items=len(case.candidate.items),
        values={judge: case.metric.value(sheet) for judge, sheet in alike.items()},
    )
