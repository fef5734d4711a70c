"""Preferences for DPO: two answers to each prompt, kept where the judge prefers the same one in both orders."""

from collections import Counter
from collections.abc import Sequence

from flexjudge import progress
from flexjudge.judge import judging
from flexjudge.judge.prompts import inert, question_prompt
from flexjudge.models.backend import Reply
from flexjudge.models.session import Session
from flexjudge.records.items import Order, Pair, Question
from flexjudge.records.lineage import Message, PreferenceRow


def preferred(
    judge: Session, items: Sequence[Question], answers: Sequence[Sequence[Reply]]
) -> tuple[list[PreferenceRow], Counter[str]]:
    """The rows, and how many prompts were dropped for each reason."""
    pairs, dropped = [], Counter[str]()
    for item, (cool, warm) in zip(items, answers, strict=True):
        if cool.cut_off or warm.cut_off or not (cool.text and warm.text):
            dropped["an answer is cut off or empty"] += 1
        elif cool.text == warm.text:
            dropped["the answers are the same"] += 1
        else:
            pairs.append(Pair(**item.model_dump(), response_a=cool.text, response_b=warm.text))
    rows = []
    for done, (pair, result) in enumerate(zip(pairs, judging.compare(judge, pairs), strict=True), 1):
        progress.tick("judged", done, len(pairs))
        if reason := _reason_to_drop(result):
            dropped[reason] += 1
        else:
            rows.append(_row(pair, "ab" if result.verdict == "a" else "ba"))
    return rows, dropped


def _reason_to_drop(result: judging.Comparison) -> str | None:
    if result.abstained:
        return "the judge abstained"
    if result.orders_agree:
        return None if result.verdict in ("a", "b") else "a tie"
    if result.cut_off:
        return "the judge's reply is cut off"
    if result.failures:
        return f"the judge gave no reply ({min(result.failures)})"
    return "unreadable" if result.unreadable else "the orders disagree"


def _row(pair: Pair, best_first: Order) -> PreferenceRow:
    chosen, rejected = pair.shown_responses(best_first)
    return PreferenceRow(
        id=pair.id,
        prompt=[Message(role="user", content=str(question_prompt(pair.without_images()).parts[-1]))],
        chosen=[Message(role="assistant", content=inert(chosen.text))],
        rejected=[Message(role="assistant", content=inert(rejected.text))],
        images=[str(path) for path in pair.image],
    )
