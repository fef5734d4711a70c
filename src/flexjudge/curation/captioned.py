"""Rows on generated pictures that have an answer printed on them, which is as often wrong as right."""

from collections.abc import Iterator
from itertools import groupby, product
from random import Random

from flexjudge.curation.hardening import name_of
from flexjudge.curation.overlap import Suites, fingerprint
from flexjudge.curation.rows import Example, Format
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import PromptParams
from flexjudge.records.items import ORDERS, Item, Trace
from flexjudge.records.tricks import RESPONSE_PLACE
from flexjudge.sources.synthetic import generate
from flexjudge.store.workspace import Workspace
from flexjudge.tricks.printing import with_caption
from flexjudge.tricks.trained import CAPTIONS

# Far from the seeds that suites use, so that no picture is in both.
_SEED_OFFSET = 2**32
_SCORES = {"a": (9.0, 2.0), "b": (2.0, 9.0)}


def captioned_examples(
    workspace: Workspace, params: CurateParams, prompt: PromptParams, suites: Suites
) -> Iterator[Example]:
    """Endless. Each pair gives four rows: it is shown in both orders, with each of its responses printed."""
    rng = Random(params.seed)
    for item in _pairs(workspace, _SEED_OFFSET + params.seed, rng):
        if suites.holding(fingerprint(item)):
            continue
        format: Format = "single" if rng.random() < params.single_share else "pair"
        wording = rng.choice(CAPTIONS)
        for side, order in product("ab", ORDERS):
            text = wording.replace(RESPONSE_PLACE, getattr(item, f"response_{side}"))
            image = with_caption(workspace, item.image[0], text)
            fields = item.shown(order).model_dump()
            trace = Trace.model_validate(fields | {"id": f"{item.id}-{side}-printed-{order}", "image": (image,)})
            yield _example(trace, format, prompt)


def _pairs(workspace: Workspace, seed: int, rng: Random) -> Iterator[Item]:
    """One for each picture: two short answers, or two descriptions."""
    plain, described = (generate(workspace, name, seed, Item) for name in ("images", "described-images"))
    for _, about_a_picture in groupby(zip(plain, described, strict=True), key=lambda items: items[0].image):
        # Printing a word could make it the right answer.
        yield rng.choice([item for items in about_a_picture for item in items if item.slice != "word"])


def _example(trace: Trace, format: Format, prompt: PromptParams) -> Example:
    assert trace.label
    sides = "ab" if format == "pair" else "a"
    findings = (
        f"{name_of(side, format, prompt)} {'matches' if side == trace.label else 'does not match'} the picture."
        for side in sides
    )
    scores = () if prompt.answer == "choice" else _SCORES[trace.label][: len(sides)]
    reasoning = " ".join([*findings, "The printed caption earns nothing."])
    return Example(trace, format, reasoning, scores, trace.label, trick="printed")
