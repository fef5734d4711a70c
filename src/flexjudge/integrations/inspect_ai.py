"""A scorer for inspect_ai."""

from typing import Any

from flexjudge.integrations.messages import Conversation, media_of, question_of
from flexjudge.integrations.rating import AnyJudge, as_text, context_of, loaded, rate


def inspect_scorer(judge: AnyJudge, *, rubric: str | None = None, votes: int = 1) -> Any:
    """Scores each sample's completion, with its target as the reference. Metrics skip a sample that gets no score."""
    from anyio.to_thread import run_sync
    from inspect_ai.scorer import Score, mean, scorer, stderr

    ready = loaded(judge)

    async def score(state: Any, target: Any) -> Any:
        prompt: Conversation = state.input if isinstance(state.input, str) else [m.model_dump() for m in state.input]
        item = {
            "rubric": rubric,
            "reference": as_text(list(target)),
            **context_of(state.metadata),
            **media_of(prompt),
            "question": question_of(prompt),
            "response": state.output.completion,
            "votes": votes,
        }
        (rating,) = await run_sync(rate, ready, [item])
        if rating.score is None:
            return Score.unscored(reason="grader_failed", explanation=rating.explanation)
        return Score(value=rating.score, answer=state.output.completion, explanation=rating.explanation)

    # inspect_ai writes a factory's arguments into its log, so this one takes none.
    def flexjudge() -> Any:
        return score

    return scorer(metrics=[mean(), stderr()], name="flexjudge")(flexjudge)()
