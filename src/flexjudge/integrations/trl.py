"""A reward function for trl's `GRPOTrainer`."""

from collections.abc import Callable, Sequence
from typing import Any

from flexjudge.integrations.messages import Conversation, media_of, question_of, response_of
from flexjudge.integrations.rating import AnyJudge, context_of, loaded, rate


def trl_reward(judge: AnyJudge, *, rubric: str | None = None, votes: int = 1) -> Callable[..., list[float | None]]:
    """Each completion's score, or None where there is none, which trl leaves out of its group's baseline.

    The data set's columns `rubric` and `reference` reach the judge, and so do its media.
    """
    ready = loaded(judge)

    # trl names a reward's logged figures after the function.
    def flexjudge(
        prompts: Sequence[Conversation], completions: Sequence[Conversation], **others: Any
    ) -> list[float | None]:
        columns = {name: cells for name, cells in others.items() if isinstance(cells, list)}
        items = []
        for index, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            row = {name: cells[index] for name, cells in columns.items()}
            exchange = {"question": question_of(prompt), "response": response_of(completion)}
            items.append({"rubric": rubric, "votes": votes, **media_of(prompt), **context_of(row), **exchange})
        return [rating.score for rating in rate(ready, items)]

    return flexjudge
