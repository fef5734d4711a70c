"""A scorer for `mlflow.genai.evaluate`."""

import json
from collections.abc import Mapping
from typing import Any

from flexjudge.integrations.messages import Conversation, media_of, question_of
from flexjudge.integrations.rating import AnyJudge, as_text, context_of, loaded, rate

_PROMPT_KEYS = ("question", "prompt", "query", "messages")


def mlflow_scorer(judge: AnyJudge, *, name: str = "flexjudge", rubric: str | None = None, votes: int = 1) -> Any:
    """Scores each row's `outputs`. A row with no score has an error instead, and stays out of the mean.

    Media are read from `inputs`. The expectations `expected_response` and `guidelines` are the reference and rubric.
    """
    from mlflow.entities import AssessmentError, AssessmentSource, Feedback
    from mlflow.genai.scorers import scorer
    from mlflow.genai.utils.trace_utils import parse_outputs_to_str

    ready = loaded(judge)
    source = AssessmentSource(source_type="LLM_JUDGE", source_id=name)

    def score(inputs: Mapping[str, Any], outputs: Any, expectations: Mapping[str, Any] | None = None) -> Any:
        expected = expectations or {}
        prompt = _prompt(inputs)
        item = {
            "rubric": as_text(expected.get("guidelines")) or rubric,
            "reference": as_text(expected.get("expected_response")),
            **media_of(prompt),
            **context_of({**inputs, **expected}),
            "question": question_of(prompt),
            "response": parse_outputs_to_str(outputs),
            "votes": votes,
        }
        (rating,) = rate(ready, [item])
        if rating.score is None:
            error = AssessmentError(error_code="NO_VERDICT", error_message=rating.explanation)
            return Feedback(name=name, error=error, source=source)
        return Feedback(name=name, value=rating.score, rationale=rating.explanation, source=source)

    return scorer(score, name=name)


def _prompt(inputs: Mapping[str, Any]) -> Conversation:
    """`inputs` holds an application's own arguments. Where there are several, the judge is shown them all."""
    taken = {name for field in context_of(inputs) for name in (field, f"{field}s")}
    rest = {name: value for name, value in inputs.items() if name not in taken and value is not None}
    chat: Conversation | None = next((rest[key] for key in _PROMPT_KEYS if isinstance(rest.get(key), list)), None)
    if chat is not None:
        return chat
    texts = {name: value if isinstance(value, str) else json.dumps(value, default=str) for name, value in rest.items()}
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n".join(f"{name}: {text}" for name, text in texts.items())
