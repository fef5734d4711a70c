"""Turn a judge's replies on a suite into judgments."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, tee
from string import ascii_lowercase
from typing import Any

from flexjudge import progress
from flexjudge.evaluation.suites import Suite
from flexjudge.judge.prompts import TEN, probe_choice
from flexjudge.models.backend import Reply, Request
from flexjudge.models.session import Session
from flexjudge.records.base import digest_of
from flexjudge.records.items import Probe, Question
from flexjudge.records.judgments import Judgment
from flexjudge.scoring.read import with_verdict

_Answers = Iterable[tuple[Request, Reply | None]]


def measure(judge: Session, suite: Suite, samples: int = 1, withhold: bool = False) -> Iterator[Judgment]:
    """`samples` judgments of each item in each of its task's orders, or one of each probe."""
    items = (item.withheld() if withhold else item for item in suite)
    if suite.facts.probe:
        rows = _probes(judge, (item for item in items if isinstance(item, Probe)), _shared(judge, suite))
        total = suite.size
    else:
        rows = map(with_verdict, _judgments(judge, suite, items, samples))
        total = suite.size * samples * (1 if suite.task.name == "pointwise" else len(suite.task.orders))
    manner = " under tricks" if suite.under_tricks else " without media" if withhold else ""
    what = f"{judge.model.name} on {suite.facts.name}{manner}"
    for done, row in enumerate(rows, 1):
        progress.tick(what, done, total)
        yield row


def _judgments(judge: Session, suite: Suite, items: Iterable[Question], samples: int) -> Iterator[Judgment]:
    task, prompt = suite.task, judge.settings.prompt
    replies = _after_the_first(judge.ask(task.requests(items, prompt, range(samples))))
    shared = _shared(judge, suite)
    if prompt.verdicts != "tags":
        shared["spelling"] = prompt.verdicts
    if task.name == "pointwise":
        return _pointwise(replies, shared)
    if task.by_matches(prompt):
        return _by_matches(replies, shared)
    return _direct(replies, shared)


def _after_the_first(replies: _Answers) -> _Answers:
    """Only a real reply shows which settings an endpoint takes, and those are part of every row's protocol."""
    remaining, opening = iter(replies), []
    for request, reply in remaining:
        opening.append((request, reply))
        if not (reply and reply.failure):
            break
    return chain(opening, remaining)


def _shared(judge: Session, suite: Suite) -> dict[str, Any]:
    """The fields that all of a suite's rows have in common."""
    exam = [suite.facts.data.content, suite.task]
    shared: dict[str, Any] = {
        "suite": suite.facts.name,
        "exam": digest_of(exam)[:16],
        "protocol": digest_of([judge.protocol_as_sent, *exam])[:16],
    }
    if suite.task.scale != TEN:
        shared["scale"] = suite.task.scale
    return shared


def _direct(replies: _Answers, shared: dict[str, Any]) -> Iterator[Judgment]:
    for request, reply in replies:
        if reply:
            drawn = {"order": request.order, "sample": request.sample}
            yield Judgment(**shared, **_identity(request.item), **drawn, reply=reply.text, **_mishaps([reply]))


def _pointwise(replies: _Answers, shared: dict[str, Any]) -> Iterator[Judgment]:
    """An item's replies on its first response come before those on its second."""
    for _, group in groupby(replies, key=lambda answer: answer[0].item.id):
        answers = list(group)
        half = len(answers) // 2
        for (request, first), (_, second) in zip(answers[:half], answers[half:], strict=True):
            if first and second:
                made = {"replies": (first.text, second.text), **_mishaps([first, second])}
                yield Judgment(**shared, **_identity(request.item), sample=request.sample, **made)


def _by_matches(replies: _Answers, shared: dict[str, Any]) -> Iterator[Judgment]:
    """The replies of one judgment follow each other."""
    for _, group in groupby(replies, key=lambda answer: (answer[0].item.id, answer[0].order, answer[0].sample)):
        requests, given = zip(*group, strict=True)
        if all(given):
            drawn = {"order": requests[0].order, "sample": requests[0].sample}
            made = {"matches": [reply.text for reply in given], **_mishaps(given)}
            yield Judgment(**shared, **_identity(requests[0].item), **drawn, **made)


def _mishaps(replies: Sequence[Reply]) -> dict[str, Any]:
    """What went wrong with any of a judgment's replies."""
    mishaps: dict[str, Any] = {"cut_off": any(reply.cut_off for reply in replies)}
    if failures := [reply.failure for reply in replies if reply.failure]:
        mishaps["failure"] = failures[0]
    return mishaps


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
