"""Generated items, whose right answers hold by construction."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count
from random import Random
from typing import Any

from flexjudge.errors import InputError
from flexjudge.params.section import suggest
from flexjudge.records.base import quoted
from flexjudge.records.items import Item, Probe, Q
from flexjudge.sources.synthetic import captions, descriptions, everyday, pictures, scenes, sounds
from flexjudge.sources.synthetic.facts import Scene
from flexjudge.store.workspace import Workspace

_TOLD: dict[str, Callable[[str, int, Random], Item]] = {"everyday": everyday.pair, "descriptions": descriptions.pair}
"""Training text, whose pairs come with an answer key."""
_GENERATORS: dict[str, Callable[[Random], Scene]] = {
    "scenes": scenes.scene,
    "images": pictures.image,
    "videos": pictures.video,
    "sounds": sounds.sound,
}
_DESCRIBED = {"described-images": ("images", captions.of_image), "described-videos": ("videos", captions.of_video)}
"""The same media as another generator's, so that a probe on those needs no further encoding."""


def known_pair(workspace: Workspace, sees: bool) -> Item:
    """An easy pair, about an image or told in words."""
    return next(generate(workspace, "images" if sees else "scenes", 0, Item))


@lru_cache(maxsize=256)
def _scene(name: str, seed: int, number: int) -> Scene:
    """A suite is read once for each judge, and drawing is its main cost."""
    rng = Random(f"{name}-{seed}-{number}")
    if name not in _DESCRIBED:
        return _GENERATORS[name](rng)
    plain, describe = _DESCRIBED[name]
    scene = _scene(plain, seed, number)
    return replace(scene, facts=describe({fact.topic: fact for fact in scene.facts}, rng))


def generate(workspace: Workspace, name: str, seed: int, kind: type[Q]) -> Iterator[Q]:
    """Endless pairs or probes. The same seed gives both about the same scenes."""
    if name in _TOLD:
        return _told(name, seed, kind)
    if name in _DESCRIBED and kind is Probe:
        raise InputError(f"generated:{name} has no probes. Use generated:{_DESCRIBED[name][0]}.")
    if name not in (known := [*_GENERATORS, *_DESCRIBED, *_TOLD]):
        raise InputError(f"There is no generator {quoted(name)}. {suggest(name, known)}")
    return _about_scenes(workspace, name, seed, kind)


def _told(generator: str, seed: int, kind: type[Q]) -> Iterator[Q]:
    if kind is Probe:
        raise InputError(f"generated:{generator} has no probes. For text, use generated:scenes.")
    for number in count():
        name = f"{generator}-{seed}-{number}"
        item = _TOLD[generator](name, number, Random(name))
        yield item if isinstance(item, kind) else kind.model_validate(item.model_dump())


def _about_scenes(workspace: Workspace, name: str, seed: int, kind: type[Q]) -> Iterator[Q]:
    for number in count():
        scene = _scene(name, seed, number)
        shared: dict[str, Any] = {"cluster": f"{name}-{seed}-{number}"}
        if scene.kind:
            shared[scene.kind] = workspace.media_file(scene.content)
        for index, fact in enumerate(scene.facts):
            row = {**shared, "id": f"{shared['cluster']}-{fact.topic}", "question": fact.question}
            if len(scene.facts) > 1:
                row["slice"] = fact.topic
            first = (number + index) % 2 == 0
            a, b = (fact.right, fact.wrong) if first else (fact.wrong, fact.right)
            if kind is Probe:
                yield kind.model_validate({**row, "options": (a, b), "answer": fact.right, "stem": fact.stem})
            else:
                yield kind.model_validate({**row, "response_a": a, "response_b": b, "label": "a" if first else "b"})
