"""Turn a judge's replies on a suite into judgments."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby, tee
from string import ascii_lowercase
from typing import Any

from flexjudge import progress
from flexjudge.evaluation.suites import Suite
from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.prompts import TEN, probe_choice
from flexjudge.judge.session import Session
from flexjudge.records.base import digest_of
from flexjudge.records.items import Probe, Question
from flexjudge.records.judgments import Judgment
from flexjudge.scoring.read import with_verdict

Replies = Iterable[tuple[Request, Reply | None]]


def measure(judge: Session, suite: Suite, samples: int = 1, withhold: bool = False) -> Iterator[Judgment]:
    """`samples` judgments of each item in each of its task's orders, or one of each probe."""
    items, task = (item.withheld() if withhold else item for item in suite), suite.task
    protocol = digest_of([judge.protocol, suite.facts.data.content, task])[:16]
    shared: dict[str, Any] = {"suite": suite.facts.name, "protocol": protocol} | (
        {} if task.scale == TEN else {"scale": task.scale}
    )
    if suite.facts.probe:
        rows, total = _probes(judge, (item for item in items if isinstance(item, Probe)), shared), suite.size
    else:
        replies = judge.ask(task.requests(items, judge.settings.prompt, range(samples)))
        pointwise = task.name == "pointwise"
        rows = map(with_verdict, (_pointwise if pointwise else _direct)(replies, shared))
        total = suite.size * samples * (1 if pointwise else len(task.orders))
    for done, row in enumerate(rows, 1):
        progress.tick(f"{judge.model.name} on {suite.facts.name}{' without media' * withhold}", done, total)
        yield row


def _direct(replies: Replies, shared: dict[str, Any]) -> Iterator[Judgment]:
    for request, reply in replies:
        if reply:
            drawn = {"order": request.order, "sample": request.sample}
            yield Judgment(**shared, **_identity(request.item), **drawn, reply=reply.text, cut_off=reply.cut_off)


def _pointwise(replies: Replies, shared: dict[str, Any]) -> Iterator[Judgment]:
    """An item's replies on its first response come before those on its second."""
    for _, group in groupby(replies, key=lambda answer: answer[0].item.id):
        answers = list(group)
        for (request, first), (_, second) in zip(answers, answers[len(answers) // 2 :], strict=False):
            if first and second:
                made = {"replies": (first.text, second.text), "cut_off": first.cut_off or second.cut_off}
                yield Judgment(**shared, **_identity(request.item), sample=request.sample, **made)


def _probes(judge: Session, probes: Iterable[Probe], shared: dict[str, Any]) -> Iterator[Judgment]:
    probes, asked = tee(probes)
    for probe, scores in zip(probes, judge.log_probabilities(map(probe_choice, asked)), strict=True):
        best = max(scores)
        # A broken model gives NaN or equal values, and must not be credited with the first option.
        decided = not any(map(math.isnan, scores)) and scores.count(best) == 1
        verdict = ascii_lowercase[scores.index(best)] if decided else None
        reply = ", ".join(f"{option}: {score:.2f}" for option, score in zip(probe.options, scores, strict=True))
        yield Judgment(**shared, **_identity(probe), probe=True, reply=reply).model_copy(update={"verdict": verdict})


def _identity(item: Question) -> dict[str, Any]:
    return {"item": item.id} | {name: getattr(item, name, None) for name in ("slice", "cluster", "label", "system")}
