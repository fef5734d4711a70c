"""Turn a judge's replies on a suite into judgments."""

import math
from collections.abc import Iterator
from string import ascii_lowercase
from typing import Any

from flexjudge import progress
from flexjudge.evaluation.suites import Suite
from flexjudge.judge.prompts import probe_choice
from flexjudge.judge.session import Session
from flexjudge.records.base import digest_of
from flexjudge.records.items import ORDERS, Item, Probe, Question
from flexjudge.records.judgments import Judgment
from flexjudge.scoring.read import with_verdict


def measure(judge: Session, suite: Suite, samples: int = 1, withhold: bool = False) -> Iterator[Judgment]:
    """`samples` judgments of each pair in each order, or one of each probe."""
    items = [item.withheld() for item in suite.items] if withhold else suite.items
    shared = {"suite": suite.facts.name, "protocol": digest_of([judge.protocol, suite.facts.data.content])[:16]}
    if suite.facts.probe:
        rows, total = _probes(judge, [item for item in items if isinstance(item, Probe)], shared), len(items)
    else:
        pairs = [item for item in items if isinstance(item, Item)]
        rows, total = _pairs(judge, pairs, samples, shared), len(items) * len(ORDERS) * samples
    for done, row in enumerate(rows, 1):
        progress.tick(f"{judge.model.name} on {suite.facts.name}{' without media' * withhold}", done, total)
        yield row


def _pairs(judge: Session, items: list[Item], samples: int, shared: dict[str, Any]) -> Iterator[Judgment]:
    for request, reply in judge.judge_pairs(items, samples):
        if reply:
            made = {"order": request.order, "sample": request.sample, "reply": reply.text, "cut_off": reply.cut_off}
            yield with_verdict(Judgment(**shared, **_identity(request.item), label=request.item.label, **made))


def _probes(judge: Session, probes: list[Probe], shared: dict[str, Any]) -> Iterator[Judgment]:
    for probe, scores in zip(probes, judge.log_probabilities(map(probe_choice, probes)), strict=True):
        best = max(scores)
        # A broken model gives NaN or equal values, and must not be credited with the first option.
        decided = not any(map(math.isnan, scores)) and scores.count(best) == 1
        verdict = ascii_lowercase[scores.index(best)] if decided else None
        reply = ", ".join(f"{option}: {score:.2f}" for option, score in zip(probe.options, scores, strict=True))
        row = Judgment(**shared, **_identity(probe), label=probe.label, probe=True, reply=reply)
        yield row.model_copy(update={"verdict": verdict})


def _identity(item: Question) -> dict[str, Any]:
    return {"item": item.id, "slice": item.slice, "cluster": item.cluster}
