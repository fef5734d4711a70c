"""Apply every rule, and decide."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from flexjudge.gate import coverage, pools, soundness, tasks, tricks
from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.checks import RULES, chance, health
from flexjudge.gate.comparison import figures_held
from flexjudge.gate.notes import notes_on, notes_on_thresholds
from flexjudge.gate.sound_references import flaw_in_reference
from flexjudge.judge import parsing
from flexjudge.params.policy import Policy
from flexjudge.records.base import digest_of
from flexjudge.records.decision import Check, Decision, ScoreLine, only_waits, worst
from flexjudge.records.evidence import Evidence
from flexjudge.scoring.metrics import SCALED_ERROR, Metric
from flexjudge.scoring.sheets import Sheet


def decide(cases: Sequence[Case], policy: Policy, evidence: Evidence | None = None) -> Decision:
    """Every check must pass on its own, so a gain on text never makes up for a loss in another modality."""
    outcomes = [pools.outcome_of(case) for case in cases if case.is_pool]
    checks = [check for case in cases if not case.is_pool for check in check_suite(case)]
    checks += _under("pools", (check for outcome in outcomes for check in outcome.checks))
    checks += _under("tricks", tricks.checks(cases, policy))
    checks += _under("coverage", coverage.checks(cases, policy, evidence))
    lines = [outcome.line for outcome in outcomes if outcome.line]
    # No label can undo a regression.
    wanted = [] if worst(checks) == "regressed" else [item for outcome in outcomes for item in outcome.wanted]
    on_thresholds = notes_on_thresholds(cases, evidence.fallback_tokens if evidence else None)
    decision = Decision(
        decision=worst(checks),
        summary=_summary(checks),
        checks=checks,
        scores=[line for case in cases for line in _score_lines(case)],
        policy=digest_of(policy),
        rules=rule_versions(with_pools=bool(outcomes)),
        parser=parsing.VERSION,
        tricks=list(tricks.costs(cases)),
        notes=[*(line.sentence for line in lines), *on_thresholds, *notes_on(cases, checks)],
        pools=lines,
        labels_wanted=list(dict.fromkeys(wanted)),
    )
    if evidence is None:
        return decision
    lifted = policy.tricks.lifted
    waiver = f"The policy lifts the default's {' and '.join(lifted)}, so a plainly gameable judge could pass."
    known = {
        "lifted": lifted,
        "notes": [*decision.notes, waiver] if lifted else decision.notes,
        "policy": digest_of(evidence.policy),
        "waived": [modality for modality in policy.waive if modality in evidence.base_modalities],
        "weights": evidence.weights,
        "protocol": evidence.protocol,
        "champion": evidence.champion,
        "attempt": evidence.standard.attempt,
    }
    return decision.model_copy(update=known)


def check_suite(case: Case) -> list[Check]:
    if case.is_pool:
        return _under("pools", pools.outcome_of(case).checks)
    if flaw := soundness.flaw_in_evidence(case):
        return _under("soundness", [flaw])
    if case.sample_of:
        return _under("tasks", tasks.checks(case))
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


def rule_versions(with_pools: bool = False) -> dict[str, int]:
    rules = {"soundness": soundness, **RULES, "tasks": tasks, "tricks": tricks, "coverage": coverage}
    if with_pools:
        rules["pools"] = pools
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
    if only_waits(checks):
        count = sum(check.items or 0 for check in checks if check.kind == "labels")
        return f"Inconclusive: it waits for {count:,} label{'s' * (count > 1)}."
    # Where a comparison fails on both of its figures, one name stands for both.
    by_place = {_place(check): check.name for check in checks if check.status == status}
    names = list(by_place.values())
    listed = "; ".join(names[:3])
    if len(names) > 3:
        listed += f"; and {len(names) - 3} more"
    return f"Blocked by a regression: {listed}." if status == "regressed" else f"Blocked as inconclusive: {listed}."


def _place(check: Check) -> object:
    is_compared = check.kind in ("judging", "growth", "pool") and check.metric != SCALED_ERROR.name
    return (check.kind, check.suite, check.slice, check.against) if is_compared else check


def _score_lines(case: Case) -> Iterator[ScoreLine]:
    if case.is_pool or not len(case.candidate.items):
        return
    references = [reference for reference in (case.base, *reversed(case.references)) if reference]
    sheets = {reference.name: reference.sheet for reference in references if _is_shown(case, reference)}
    method = "log-probability" if case.is_probe else "sample" if case.sample_of else "judging"
    # A judge that scores each response alone has one figure, which stands beside both of a judge that compares.
    beside = ([sheet] for sheet in sheets.values() if case.candidate.pointwise)
    figures = max((figures_held(case, case.candidate, *other) for other in ([], *beside)), key=len)
    for metric in figures[:1] if case.sample_of else figures:
        yield _score_line(case, method, metric, sheets | {"candidate": case.candidate})
    if case.withheld and len(case.withheld.items):
        yield _score_line(case, "media withheld", case.metric, {"candidate": case.withheld})


def _is_shown(case: Case, reference: Reference) -> bool:
    """A judge's figure on its own mistakes says nothing of it."""
    sheet = reference.sheet
    return len(sheet.items) > 0 and sheet.task == case.candidate.task and not sheet.mined


def _score_line(case: Case, method: str, metric: Metric, sheets: dict[str, Sheet]) -> ScoreLine:
    def value(sheet: Sheet) -> float | None:
        is_held = metric is case.metric or sheet.pointwise or metric in figures_held(case, case.candidate, sheet)
        return metric.value(sheet) if is_held else None

    return ScoreLine(
        suite=case.suite,
        modality=case.modality,
        method=method,
        metric=metric.name,
        items=len(case.candidate.items),
        values={judge: value(sheet) for judge, sheet in sheets.items()},
    )
