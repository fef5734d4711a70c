"""verl's custom reward function."""

import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

from flexjudge.errors import InputError
from flexjudge.integrations.messages import media_of, question_of
from flexjudge.integrations.rating import AnyJudge, as_text, context_of, loaded, rate
from flexjudge.records.items import MEDIA_KINDS

# verl calls from a pool of threads, once for each response. They must all get the same judge.
_loaded_once, _loading = cache(loaded), threading.Lock()


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    *,
    judge: AnyJudge | None = None,
    rubric: str | None = None,
    votes: int = 1,
    **_: Any,
) -> dict[str, float]:
    """verl passes no prompt, so `extra_info` must hold `question` and any media. `ground_truth` is the reference.

    verl cannot abstain, so a response with no score gets the lowest reward, and is marked.
    """
    if judge is None:
        raise InputError(
            "Name the judge in reward_kwargs, best by a verdict server's URL. Each of verl's reward workers would "
            "load its own copy of a version such as @champion."
        )
    row = extra_info or {}
    prompt = row.get("question", row.get("prompt"))
    if prompt is None:
        raise InputError(f"A row of {data_source} has no question in its extra_info, and verl passes no prompt.")
    defaults = {"rubric": rubric, "votes": votes, "reference": as_text(ground_truth)}
    item: dict[str, Any] = {**defaults, **media_of(prompt), **context_of(row), "question": question_of(prompt)}
    for kind in MEDIA_KINDS:
        if f"<{kind}>" in item["question"] and kind not in item:
            raise InputError(
                f"A question of {data_source} has <{kind}>, but its extra_info has no {kind}s. verl passes none, so "
                "copy them there."
            )
    with _loading:
        ready = _loaded_once(judge)
    (rating,) = rate(ready, [item | {"response": solution_str}])
    return {"score": rating.reward, **rating.marks}
