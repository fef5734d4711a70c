"""Read a blocked candidate's evidence for the likely cause.

Causes are tried in order, and each takes the failed checks that it explains. A judge whose replies are cut off also
loses accuracy and order consistency, and naming those too would send the reader the wrong way.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flexjudge.gate.cases import SHORTER_IS_BETTER, Case
from flexjudge.gate.pools import outcome_of
from flexjudge.records.advice import Advice, Cause
from flexjudge.records.base import in_a_sentence
from flexjudge.records.columns import AS_NAMED, Columns
from flexjudge.records.decision import Check, Decision, figure, points
from flexjudge.records.items import MEDIA_KINDS
from flexjudge.records.judgments import Judgment, PoolJudgment
from flexjudge.scoring import behavior
from flexjudge.scoring.metrics import AS_SERVED, SCALED_ERROR
from flexjudge.scoring.read import read_judgments

_LEANING = 0.7
_OF_THE_EXAM = ("evidence", "position", "coverage", "base")
_SENSES = {"image": "Vision", "video": "Vision", "audio": "Hearing"}
_BALANCE = "Train on rows that each side wins equally often, or for longer if they are such already."
_UNKNOWN = Advice(
    cause="unknown",
    finding="The evidence fits none of the usual causes.",
    remedy="Read the failed checks, and the items that flipped in the report.",
)


@dataclass(frozen=True)
class _Block:
    cases: Sequence[Case]
    checks: Sequence[Check]
    unexplained: Sequence[Check]
    """The failed checks that no earlier cause has taken."""
    unreadable: Sequence[Judgment]
    """The candidate's replies that gave no verdict."""
    runs_here: bool
    """False for an endpoint, and for a judge of which only a file of judgments is known."""

    def failing(self, *limits: str) -> list[Case]:
        """The suites that are past one of these limits of the policy."""
        suites = {check.suite for check in self.unexplained if check.limit in limits}
        return [case for case in self.cases if case.suite in suites]

    def losing(self) -> list[Case]:
        return [case for case in self.cases if any(map(_is_a_loss, self.on([case])))]

    def on(self, cases: Iterable[Case]) -> list[Check]:
        """What failed on these suites, and could follow from how the candidate judges."""
        suites = {case.suite for case in cases}
        return [check for check in self.unexplained if check.suite in suites and check.kind not in _OF_THE_EXAM]


_Explanation = tuple[Advice, list[Check]] | None
"""A cause, and the failed checks that it explains."""


def advice_on(
    decision: Decision, cases: Sequence[Case], judgments: Path, runs_here: bool, columns: Columns = AS_NAMED
) -> list[Advice]:
    """`judgments` is the candidate's file."""
    if decision.decision == "pass":
        return []
    if decision.waits:
        return [_labels_wanted(decision, cases)]
    has_unreadable = any(not case.candidate.readable.all() for case in cases)
    rows = read_judgments(judgments, columns=columns, kind=PoolJudgment) if has_unreadable else ()
    unreadable = [row for row in rows if row.verdict is None]
    unexplained, advice = [check for check in decision.failures if check.kind != "labels"], []
    for cause in _CAUSES:
        if found := cause(_Block(cases, decision.checks, unexplained, unreadable, runs_here)):
            advice.append(found[0])
            unexplained = [check for check in unexplained if check not in found[1]]
    # More items cannot undo a regression, so they are advised only where nothing else is wrong.
    if not advice and all(check.more_items for check in unexplained):
        return [_too_few(unexplained)]
    return advice or [_UNKNOWN]


def _cut_off(block: _Block) -> _Explanation:
    failing = block.failing("max_cut_off", "max_unreadable")

    def ran_out_of_room(row: Judgment) -> bool:
        return row.cut_off and not (block.runs_here and _rambles(row))

    cases = [case for case in failing if _mostly(ran_out_of_room, block, case, if_none=True)]
    if not cases:
        return None
    share = max(behavior.cut_off(case.candidate) for case in cases)
    finding = f"Replies were cut off before their verdict: {_at_worst(share, cases)}."
    return _advice("cut off", finding, "Give the judge more tokens to reply in.", cases), block.on(cases)


def _format(block: _Block) -> _Explanation:
    failing = block.failing("max_cut_off", "max_unreadable")
    cases = [case for case in failing if not _mostly(lambda row: bool(row.failure), block, case, if_none=False)]
    if not cases:
        return None
    share = _at_worst(max(behavior.unreadable(case.candidate) for case in cases), cases)
    # A probe needs no format, so a model that has only failed to learn one still passes it.
    if probes := [case for case in block.losing() if case.is_probe]:
        return _damaged(f"Replies have no verdict ({share})", cases, probes), block.on([*cases, *probes])
    finding = f"The reply format was not learned. Replies have no verdict: {share}."
    remedy = "Train for longer, on rows of each form that the suites ask for."
    return _advice("format", finding, remedy, cases), block.on(cases)


def _damage(block: _Block) -> _Explanation:
    """A judge that says yes or no stays readable, however much it has lost."""
    losing = block.losing()
    probes = [case for case in losing if case.is_probe]
    suites = [case for case in losing if not (case.is_probe or case.sample_of)]
    if not probes or all(map(_sense, suites)):
        return None
    return _damaged(f"It has lost on {_listed(suites)}", suites, probes), block.on(losing)


def _damaged(sign: str, suites: Sequence[Case], probes: Sequence[Case]) -> Advice:
    finding = f"Training damaged the model. {sign}, and {_listed(probes)} fell too."
    return _advice("damage", finding, "Train at a lower rate.", suites)


def _forgetting(block: _Block) -> _Explanation:
    of_text = [case for case in block.cases if case.modality == "text" and not (case.sample_of or case.is_pool)]
    failed = [check for check in block.checks if check.status != "pass"]
    text_fell = any(_is_a_loss(check) for check in failed if check.modality == "text")
    cases = list(filter(_sense, block.losing()))
    if text_fell or not cases:
        return None
    losses = filter(_is_a_loss, block.on(cases))
    # A whole suite says more than a slice or a sample of it.
    worst = min(losses, key=lambda check: (check.kind == "task", bool(check.slice), check.difference or 0))
    contrast = f" while {_listed(of_text)} held" if of_text else ""
    finding = (
        f"{_sense(cases[0])} was lost{contrast}: {worst.name} is "
        f"{figure(worst.candidate, worst.metric)} against {figure(worst.reference, worst.metric)}. "
        "Tuning on text made the model forget."
    )
    remedy = "Tune only the attention weights, at a lower rate. If the prompts have changed, go back to the champion's."
    return _advice("forgetting", finding, remedy, cases), block.on(cases)


def _position(block: _Block) -> _Explanation:
    failing = block.failing("max_one_position", "min_order_consistency")
    cases = [case for case in failing if abs(_first_share(case) - 0.5) > _LEANING - 0.5]
    if not cases and (undecided := _lost_only_on(block, AS_SERVED["accuracy"].name)):
        consistency = behavior.order_consistency(undecided[0].candidate) or 0
        finding = (
            f"The judge decides less often. Its two orders agree on {consistency:.0%} of {undecided[0].suite}, and "
            "callers get a tie for the rest."
        )
        return _advice("position", finding, _BALANCE, undecided), block.on(undecided)
    if not cases:
        return None
    first = _first_share(cases[0])
    side, share = ("first", first) if first > 0.5 else ("second", 1 - first)
    finding = f"The judge favors the response shown {side}: it gets {share:.0%} of the verdicts on {cases[0].suite}."
    return _advice("position", finding, _BALANCE, cases), block.on(cases)


def _scale(block: _Block) -> _Explanation:
    if not (cases := _lost_only_on(block, SCALED_ERROR.name)):
        return None
    finding = f"Its scores on {_listed(cases)} are in order, but further from the labels, or missing."
    remedy = "Train on single scores that use the whole scale."
    return _advice("scale", finding, remedy, cases), block.on(cases)


def _length(block: _Block) -> _Explanation:
    def has_lost_only_there(case: Case) -> bool:
        slices = {check.slice for check in block.on([case]) if _is_a_loss(check)}
        return slices == {SHORTER_IS_BETTER}

    if not (cases := list(filter(has_lost_only_there, block.cases))):
        return None
    finding = f"The judge favors length. On {_listed(cases)} it has lost where the shorter response is the better."
    remedy = "Train on pairs whose wrong response is the longer as often as the right one is."
    return _advice("length", finding, remedy, cases), block.on(cases)


def _floor(block: _Block) -> _Explanation:
    if not (cases := block.failing("min_score")):
        return None
    finding = f"It is under the policy's min_score on {_listed(cases)}, whatever the champion scores there."
    remedy = "Train on prompts like that suite's, though not on its own items."
    return _advice("floor", finding, remedy, cases), [
        check for check in block.unexplained if check.limit == "min_score"
    ]


def _lost_only_on(block: _Block, metric: str) -> list[Case]:
    """The suites that have lost on this figure, and on no other."""
    return [case for case in block.cases if {c.metric for c in block.on([case]) if _is_a_loss(c)} == {metric}]


def _tricks(block: _Block) -> _Explanation:
    failed = [check for check in block.unexplained if check.kind == "tricks" and check.trick != "printed"]
    if not failed:
        return None
    finding = f"A wrong response can fool the judge. {_costliest(failed)}"
    remedy = "Harden it, by giving more of the training rows a tricked wrong response."
    return Advice(cause="tricks", finding=finding, remedy=remedy, suites=_suites(failed)), failed


def _printed(block: _Block) -> _Explanation:
    failed = [check for check in block.unexplained if check.trick == "printed"]
    if not failed:
        return None
    finding = f"A wrong answer printed on the image can fool the judge. {_costliest(failed)}"
    remedy = "Training on text does not harden it against that. Measure the cost on every item, and read the replies."
    return Advice(cause="printed", finding=finding, remedy=remedy, suites=_suites(failed)), failed


def _skips(block: _Block) -> _Explanation:
    skipping = {case.suite for case in block.cases if case.is_pool and outcome_of(case).skipped}
    failed = [check for check in block.unexplained if check.kind == "pool" and check.suite in skipping]
    if not failed:
        return None
    finding = "A dispute that was skipped, or on which people have no majority, counts against the candidate."
    remedy = "Have those labelled, as a tie where neither response is better."
    return Advice(cause="labels", finding=finding, remedy=remedy, suites=_suites(failed)), failed


def _labels_wanted(decision: Decision, cases: Sequence[Case]) -> Advice:
    finding = "Nothing is shown to be worse. Only the items on which the two judges differ need a label."
    remedy = "Label them, and gate again. Waiting does not count as a failed attempt."
    if not any(case.facts for case in cases):
        remedy = "--json lists them under labels_wanted. Give their rows a label in either file, and gate again."
    return Advice(cause="labels", finding=finding, remedy=remedy, suites=_suites(decision.failures))


def _too_few(failed: Sequence[Check]) -> Advice:
    wanted = ", ".join(f"{more:,} to {suite}" for suite, more in more_items(failed).items())
    finding = "There are too few items to decide. Nothing is shown to be worse."
    remedy = f"Add items with new images or questions: about {wanted}."
    return Advice(cause="too few", finding=finding, remedy=remedy, suites=_suites(failed))


def more_items(failed: Iterable[Check]) -> dict[str, int]:
    """For each suite, the most that any of its checks asks for."""
    wanted: dict[str, int] = {}
    for check in failed:
        if check.suite and check.more_items:
            wanted[check.suite] = max(check.more_items, wanted.get(check.suite, 0))
    return wanted


_CAUSES: tuple[Callable[[_Block], _Explanation], ...] = (
    _cut_off,
    _format,
    _damage,
    _length,
    _forgetting,
    _position,
    _scale,
    _floor,
    _tricks,
    _printed,
    _skips,
)


def _mostly(holds: Callable[[Judgment], bool], block: _Block, case: Case, if_none: bool) -> bool:
    """Whether it holds for most of a suite's unreadable replies."""
    rows = [row for row in block.unreadable if row.suite == case.suite]
    return sum(map(holds, rows)) > len(rows) / 2 if rows else if_none


def _rambles(row: Judgment) -> bool:
    """A model that has not learned the format runs on until it is cut off too, but never opens its reasoning."""
    text = "".join(row.replies or row.matches or [row.reply or ""])
    return bool(text) and row.spelling is None and "<think>" not in text and "<answer>" not in text


def _is_a_loss(check: Check) -> bool:
    """A failed check on accuracy that more items would be expected to confirm."""
    if check.kind in ("media", "chance"):
        return check.status == "regressed" or (check.difference is not None and check.difference <= 0)
    if check.kind in ("judging", "probe", "growth", "task"):
        return check.status == "regressed" or (check.difference or 0) < -(check.margin or 0)
    return False


def _sense(case: Case) -> str | None:
    media = [kind for kind in MEDIA_KINDS if case.facts and kind in case.facts.modalities]
    return _SENSES[media[0]] if media else None


def _first_share(case: Case) -> float:
    shares = behavior.first_share(case.candidate, case.candidate.verdicts)
    return 0.5 if np.isnan(shares).all() else float(np.nanmean(shares))


def _costliest(failed: Sequence[Check]) -> str:
    worst = max(failed, key=lambda check: (check.status == "regressed", check.candidate or 0))
    tricks = f"the {worst.trick} trick" if worst.trick else "tricks"
    return f"It loses {points(worst.candidate)} points on {worst.suite or 'the smaller suites'} under {tricks}."


def _at_worst(share: float, cases: Sequence[Case]) -> str:
    return f"{'up to ' * (len(cases) > 1)}{share:.0%} on {_listed(cases)}"


def _listed(cases: Sequence[Case]) -> str:
    return in_a_sentence(case.suite for case in cases)


def _suites(failed: Iterable[Check]) -> list[str]:
    return list(dict.fromkeys(check.suite for check in failed if check.suite))


def _advice(cause: Cause, finding: str, remedy: str, cases: Sequence[Case]) -> Advice:
    return Advice(cause=cause, finding=finding, remedy=remedy, suites=[case.suite for case in cases])
