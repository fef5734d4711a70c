"""Answers from a policy: the model whose responses a judge selects among or improves."""

from collections.abc import Iterable, Iterator
from itertools import islice

from flexjudge.errors import InputError
from flexjudge.judge.prompts import question_prompt
from flexjudge.models.backend import Reply, Request
from flexjudge.models.session import Session
from flexjudge.records.items import Q


def answers(policy: Session, items: Iterable[Q], samples: range) -> Iterator[list[Reply]]:
    """For each item, an answer for each sample."""

    def requests() -> Iterator[Request]:
        for item in items:
            policy.require(item.modalities(), f"Item {item.id}")
            yield from (Request(item, "ab", sample, question_prompt(item), wants_reasoning=False) for sample in samples)

    replies = policy.ask(requests())
    while group := list(islice(replies, len(samples))):
        if absent := [request for request, reply in group if reply is None]:
            raise InputError(f"{policy.model.name} has no answer {absent[0].sample} for the item {absent[0].item.id}.")
        yield [reply for _, reply in group if reply]
