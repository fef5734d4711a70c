"""What a reader must know to weigh a decision."""

from collections.abc import Iterator, Sequence

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import figures_held
from flexjudge.gate.references import can_do, is_fair, writes_verdicts
from flexjudge.records.base import quoted
from flexjudge.records.decision import Check, change
from flexjudge.scoring.behavior import unreadable
from flexjudge.scoring.servings import has_both_orders, served


def notes_on(cases: Sequence[Case], checks: Sequence[Check]) -> Iterator[str]:
    compared = {check.suite for check in checks if check.rule in ("suites", "min_score", "chance")}
    for case in cases:
        if case.sample_of:
            yield from _on_a_sample(case)
            continue
        if case.is_pool:
            yield from _on_a_pool(case, cases)
        if case.suite in compared:
            yield from _on_the_references(case)
        if case.champion_lacks_media:
            yield f"The champion does not take the media of {case.suite}, so the base and chance are the bar there."
        if case.facts is None and not any(case.candidate.clusters) and not any(case.reference.sheet.clusters):
            yield (
                f"The items of {case.suite} name no cluster, so they are assumed independent. "
                "Give those that share an image or a question the same `cluster`."
            )
        yield from _small_slices(case, checks)
    if any(case.facts and case.policy.tricks.share for case in cases) and all(case.tricked is None for case in cases):
        yield "No trick was tried, since that takes a suite of pairs."
    if unheld := [case.suite for case in cases if _has_a_mute_base(case)]:
        yield (
            f"The base cannot write a verdict on {' and '.join(unheld)}, and the policy lifts base_by_yes_or_no. "
            "So beating the base shows nothing there."
        )
    if untricked := [case.reference for case in cases if _has_no_tricked_champion(case)]:
        yield f"The {untricked[0].name} is an endpoint that was imported with no tricks, so it is not compared on them."
    if (tries := max((case.tries for case in cases), default=1)) > 1:
        yield f"Earlier candidates did not pass, so this one proves its bounds at 1/{tries} of the error rates."


def notes_on_thresholds(cases: Sequence[Case], fallback_tokens: float | None) -> Iterator[str]:
    """What the candidate keeps. `fallback_tokens` is what a cascade's fallback takes for a pair."""
    for case in cases:
        sheet = case.candidate
        if sheet.handed_over is not None and not (case.sample_of and sheet.handed_over.all()):
            share = float(sheet.handed_over.mean())
            tokens = (1 - share) * len(sheet.items) * (fallback_tokens or 0)
            saved = f" Keeping the rest saves about {tokens:,.0f} hosted tokens." if tokens else ""
            yield f"It handed over {share:.1%} of {case.suite} to its fallback.{saved}"
        if sheet.abstained is not None:
            yield (
                f"It abstained on {sheet.abstained.mean():.1%} of {case.suite}{_kept_error(case)}. "
                "The scores count each abstention by the verdict that it would have given."
            )


def _kept_error(case: Case) -> str:
    servings = served(case.candidate)
    if case.is_pool or servings.task == "score" or servings.abstained is None or servings.abstained.all():
        return ""
    return f", and was wrong on {(servings.verdicts != servings.truth)[~servings.abstained].mean():.1%} of the rest"


def _on_a_pool(case: Case, cases: Sequence[Case]) -> Iterator[str]:
    yield from _on_items_left_out(case)
    if not case.references:
        yield f"There is no champion to compare with on the pool {case.suite}, so it needs no labels yet."
    if all(other.is_pool for other in cases):
        yield f"{case.suite} is a pool, and no suite is labelled, so nothing shows that either judge beats chance."


def _on_items_left_out(case: Case) -> Iterator[str]:
    for reference in case.references:
        causes = {
            "were mined from its own mistakes": reference.sheet.mined,
            "overlap with its training rows": reference.trained_on,
            "got no reply from it": reference.unanswered,
        }
        for cause, items in causes.items():
            if items:
                yield (
                    f"The {reference.name} is not compared on {len(items):,} of the items of {case.suite}, such as "
                    f"{quoted(min(items))}, since they {cause}."
                )


def _on_the_references(case: Case) -> Iterator[str]:
    yield from _on_items_left_out(case)
    if (
        has_both_orders(case.candidate)
        and case.references
        and len(figures_held(case, case.candidate, case.reference.sheet)) < 2
    ):
        yield f"The {case.reference.name} judged {case.suite} in one order, so the verdict as served is not held there."
    if case.reference.version and not can_do(case, case.reference):
        state = "cannot do" if is_fair(case, case.reference) else "is no reference on"
        yield f"The {case.reference.name} {state} {case.suite}, so the base and chance are the bar there."


def _on_a_sample(case: Case) -> Iterator[str]:
    if len(case.candidate.items) and (share := unreadable(case.candidate)) > 0.5:
        yield f"Callers would get no result for the task of {case.suite}: {share:.0%} of its replies are unreadable."


def _has_a_mute_base(case: Case) -> bool:
    is_held_to_the_base = case.facts and not case.is_probe and case.reference.version is None
    if case.policy.base_by_yes_or_no or not is_held_to_the_base or not len(case.reference.sheet.items):
        return False
    return not writes_verdicts(case.reference.sheet)


def _has_no_tricked_champion(case: Case) -> bool:
    return case.tricked is not None and case.reference.version is not None and case.reference.tricked is None


def _small_slices(case: Case, checks: Sequence[Check]) -> Iterator[str]:
    ours = [
        check for check in checks if check.suite == case.suite and check.slice and check.rule in ("slices", "pools")
    ]
    excused = [check for check in ours if check.status == "pass" and check.bar is None]
    if not excused:
        return
    weakest = min(excused, key=lambda check: check.lower or 0)
    count = len({check.slice for check in excused})
    yield (
        f"{count} of the slices of {case.suite} are too small to prove the floor, and were tested only for a "
        f"regression. The weakest bound is {change(weakest.lower, weakest.metric)}, on {weakest.slice}."
    )
