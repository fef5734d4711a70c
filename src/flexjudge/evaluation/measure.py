"""Turn a judge's replies on a suite into judgments."""

import math
from collections.abc import Container, Iterable, Iterator
from itertools import chain, tee
from string import ascii_lowercase
from typing import Any

from flexjudge import progress
from flexjudge.evaluation.suites import Suite
from flexjudge.judge.prompts import TEN, probe_choice
from flexjudge.judge.rulings import compares, rulings
from flexjudge.judge.tasks import Drawn
from flexjudge.judge.verdicts import Form
from flexjudge.models.backend import Choice, Model, Reply, Request
from flexjudge.models.session import Session
from flexjudge.params.judge import PromptParams
from flexjudge.params.references import Endpoint
from flexjudge.records.base import digest_of
from flexjudge.records.items import Item, Probe, Question, shorter_of
from flexjudge.records.judgments import Judgment, PoolJudgment
from flexjudge.scoring.read import with_verdict

_Answers = Iterable[tuple[Request, Reply | None]]

_NOT_ASKED = Reply("(Not asked, since this model gave no verdict on a sample of the suite.)")


def measure(
    judge: Session, suite: Suite, samples: int = 1, withhold: bool = False, only: Container[str] | None = None
) -> Iterator[Judgment]:
    """`samples` servings of each item, or one judgment of each probe. An item outside `only` gets no verdict."""
    if suite.facts.probe:
        rows = _probes(judge, _probes_in(suite), _shared(judge, suite))
        total = suite.size
    else:
        rows = map(with_verdict, _judgments(judge, suite, samples, withhold, only))
        is_one_row = suite.task.form(judge.settings.prompt) == "pointwise" and not _is_mixed(judge, suite)
        total = suite.size * samples * (1 if is_one_row else len(suite.task.orders))
    manner = " under tricks" if suite.under_tricks else " without media" if withhold else ""
    what = f"{judge.model.name} on {suite.facts.name}{manner}"
    for done, row in enumerate(rows, 1):
        progress.tick(what, done, total)
        yield row


def asks_of(suite: Suite, prompt: PromptParams, samples: int, withhold: bool) -> Iterator[Request | Choice]:
    """What `measure` asks."""
    return map(probe_choice, _probes_in(suite)) if suite.facts.probe else _requests(suite, prompt, samples, withhold)


def _requests(suite: Suite, prompt: PromptParams, samples: int, withhold: bool) -> Iterator[Request]:
    return suite.task.requests(_shown(suite, withhold), prompt, range(samples))


def _shown(suite: Suite, withhold: bool) -> Iterator[Question]:
    return (item.withheld() if withhold else item for item in suite)


def _probes_in(suite: Suite) -> Iterator[Probe]:
    return (item for item in suite if isinstance(item, Probe))


def _asking_only(judge: Session, requests: Iterable[Request], ids: Container[str]) -> _Answers:
    requests, ahead = tee(requests)
    answers = judge.ask(request for request in ahead if request.item.id in ids)
    for request in requests:
        yield next(answers) if request.item.id in ids else (request, _NOT_ASKED)


def _judgments(
    judge: Session, suite: Suite, samples: int, withhold: bool, only: Container[str] | None
) -> Iterator[Judgment]:
    if judge.settings != judge.settings.plain:
        return _ruled(judge, suite, samples, withhold)
    prompt = judge.settings.prompt
    requests = _requests(suite, prompt, samples, withhold)
    replies = _after_the_first(judge.ask(requests) if only is None else _asking_only(judge, requests, only))
    return _rows(suite, prompt, suite.task.drawn(replies, prompt), _shared(judge, suite))


def _ruled(judge: Session, suite: Suite, samples: int, withhold: bool) -> Iterator[Judgment]:
    """Each serving has the judgments of whoever would have answered it, and says whether a caller would get them."""
    shared: dict[str, Any] = {}
    for ruling in rulings(judge, suite.task, _shown(suite, withhold), [[sample] for sample in range(samples)]):
        shared, marks = shared or _shared(judge, suite), {}
        if ruling.calibration and ruling.calibration.threshold:
            marks["abstained"] = ruling.is_unsure
        if judge.fallback:
            marks["handed_over"] = ruling.handed_over
        for row in _rows(suite, ruling.by.settings.prompt, ruling.drawn, shared | marks):
            yield row
            if row.replies and _is_mixed(judge, suite):
                yield row.model_copy(update={"order": "ba"})


def _is_mixed(judge: Session, suite: Suite) -> bool:
    """Whether two judges share the pairs. Scores that were given alone then stand for both orders."""
    return judge.fallback is not None and compares(suite.task)


def _rows(suite: Suite, prompt: PromptParams, judgments: Iterable[Drawn], shared: dict[str, Any]) -> Iterator[Judgment]:
    task, kind = suite.task, PoolJudgment if suite.facts.pool else Judgment
    if prompt.verdicts != "tags":
        shared = shared | {"spelling": prompt.verdicts}
    for drawn in judgments:
        if not all(drawn.replies):
            continue
        row = kind(**shared, **_identity(drawn.item), **_as_fields(drawn, task.form(prompt)))
        yield row
        if task.form(prompt) == "singles":
            # Responses that tie stay in the order shown, so one order alone would credit a file's own order.
            yield row.model_copy(update={"order": "ba"})


def _as_fields(drawn: Drawn, form: Form) -> dict[str, Any]:
    fields: dict[str, Any] = {"sample": drawn.sample, "cut_off": drawn.cut_off}
    if drawn.failure:
        fields["failure"] = drawn.failure
    match form:
        case "pointwise" | "singles":
            return fields | {"replies": drawn.texts}
        case "matches":
            return fields | {"order": drawn.order, "matches": drawn.texts}
        case _:
            return fields | {"order": drawn.order, "reply": drawn.texts[0]}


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
        "judged_by": _name_of(judge.model),
        "exam": digest_of(exam)[:16],
        "protocol": digest_of([judge.protocol_as_sent, *exam])[:16],
    }
    if suite.task.scale != TEN:
        shared["scale"] = suite.task.scale
    return shared


def _name_of(model: Model) -> str:
    """The same for a model whether it is asked by itself or as a version, and whatever its settings."""
    if isinstance(model.reference, Endpoint):
        return digest_of(model.reference.url)[:16]
    return (model.tensors() if model.tensors else digest_of(model.name))[:16]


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
    facts = {"item": item.id} | {name: getattr(item, name, None) for name in ("slice", "cluster", "label", "system")}
    if isinstance(item, Item):
        facts["shorter"] = shorter_of(item.response_a, item.response_b)
        facts |= item.model_dump(include={"mined_from"}, exclude_defaults=True)
    return facts
