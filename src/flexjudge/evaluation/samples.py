"""Samples for the tasks that are served and that no suite asks. They need no new labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from flexjudge.evaluation.suites import Suite, spread_over_clusters
from flexjudge.judge.tasks import Task
from flexjudge.params.judge import PromptParams
from flexjudge.records.base import digest_of
from flexjudge.records.items import OPPOSITE, Item, Labelled, Question, Ranked, Rated

_TASKS = {Task("pair"): "compared", Task("pointwise"): "scored", Task("ranking"): "ranked"}
_NO_ANSWER = "I cannot answer that."


def task_samples(suites: Sequence[Suite], prompt: PromptParams) -> list[Suite]:
    """For each kind of media apart, since a judge can lose a task on images alone, and a champion may not take them."""
    by_media: dict[tuple[str, ...], list[Suite]] = defaultdict(list)
    for suite in suites:
        if suite.is_labelled_for_judging:
            by_media[tuple(suite.facts.modalities)].append(suite)
    return [sample for judged in by_media.values() for sample in _samples_beside(judged, prompt)]


def _samples_beside(judged: Sequence[Suite], prompt: PromptParams) -> list[Suite]:
    """All come from the largest suite that has pairs to give."""
    asked = {suite.task.name for suite in judged}
    is_asked = {
        "pair": bool(asked & {"pair", "four-way"}),
        "pointwise": bool(asked & {"pointwise", "score"}),
        # A ranking that is made of pairs is gated with them.
        "ranking": "ranking" in asked or Task("ranking").form(prompt) == "matches",
    }
    lacking = [task for task in _TASKS if not is_asked[task.name]]
    for suite in sorted(judged, key=lambda suite: (-suite.size, suite.facts.name)) if lacking else ():
        if pairs := _sampled_pairs(suite):
            return [_sample(suite, pairs, task) for task in lacking]
    return []


def sample_size(items: int) -> int:
    return min(160, max(24, items // 8))


def _sampled_pairs(suite: Suite) -> list[Item]:
    chosen = set(spread_over_clusters(_pairs(suite))[: sample_size(suite.size)])
    return [pair for pair in _pairs(suite) if pair.id in chosen]


def _pairs(suite: Suite) -> Iterator[Item]:
    for item in suite:
        if pair := _as_a_pair(item, suite.task):
            yield Item.model_validate(_asked_in(item) | pair)


def _as_a_pair(item: Labelled, task: Task) -> dict[str, Any] | None:
    """Two responses in words, of which one is known to be the better."""
    match item:
        case Item() if item.label in OPPOSITE and item.all_media() == item.media() and not item.mined_from:
            return item.model_dump(include={"response_a", "response_b", "label"})
        case Ranked():
            best, worst = (item.responses[sorted(item.label).index(item.label[end])] for end in (0, -1))
            return {"response_a": best, "response_b": worst, "label": "a"}
        case Rated() if item.response and _is_good(item, task):
            return {"response_a": item.response, "response_b": _NO_ANSWER, "label": "a"}
        case _:
            return None


def _is_good(item: Rated, task: Task) -> bool:
    return item.label == "pass" if isinstance(item.label, str) else item.label > sum(task.scale) / 2


def _sample(suite: Suite, pairs: list[Item], task: Task) -> Suite:
    items: Sequence[Labelled] = [_as_a_ranking(pair) for pair in pairs] if task.name == "ranking" else pairs
    name, content = f"{suite.facts.name} ({_TASKS[task]})", digest_of([suite.facts.data.content, task])
    data = suite.facts.data.model_copy(update={"name": name, "rows": len(items), "content": content})
    facts = suite.facts.model_copy(update={"data": data, "needs_media": False, "sample_of": suite.facts.name})
    return replace(suite, facts=facts, task=task, source=items, half=None, skipped=frozenset())


def _as_a_ranking(pair: Item) -> Ranked:
    """Two responses would be asked about as a pair, so the worse is shown twice."""
    a, b = pair.response_a, pair.response_b
    responses, label = ((a, b, b), "abc") if pair.label == "a" else ((a, a, b), "cab")
    return Ranked(**_asked_in(pair), responses=responses, label=label)


def _asked_in(item: Question) -> dict[str, Any]:
    return item.model_dump(include=set(Question.model_fields) - {"slice"}, exclude_defaults=True)
