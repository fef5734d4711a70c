"""Preferences for DPO: two answers to each prompt, kept where the judge prefers the same one in both orders."""

from collections import Counter
from collections.abc import Sequence

from flexjudge import progress
from flexjudge.judge import judging
from flexjudge.judge.backends import Reply
from flexjudge.judge.prompts import inert, question_prompt
from flexjudge.judge.session import Session
from flexjudge.records.items import Pair, Question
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
        if not (result.orders_agree and result.verdict in ("a", "b")):
            dropped[
                "unreadable" if result.unreadable else "a tie" if result.orders_agree else "the orders disagree"
            ] += 1
            continue
        chosen, rejected = (
            [Message(role="assistant", content=inert(r.text))]
            for r in pair.shown_responses("ab" if result.verdict == "a" else "ba")
        )
        prompt = [Message(role="user", content=str(question_prompt(pair).parts[-1]))]
        rows.append(
            PreferenceRow(
                id=pair.id, prompt=prompt, chosen=chosen, rejected=rejected, images=[str(path) for path in pair.image]
            )
        )
    return rows, dropped
