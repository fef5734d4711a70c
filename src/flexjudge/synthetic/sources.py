"""Items from a source, which is a generator or a file."""

import hashlib
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

from flexjudge.errors import InputError
from flexjudge.params.profile import Source
from flexjudge.params.section import suggest
from flexjudge.records.base import digest_of, quoted
from flexjudge.records.files import file_digest, writing
from flexjudge.records.items import Probe, Q, read_items
from flexjudge.records.lineage import DataSet
from flexjudge.store.locations import home
from flexjudge.synthetic import pictures, scenes, sounds
from flexjudge.synthetic.facts import Scene

PREFIX = "generated:"
DEFAULT_SIZE = 128
_GENERATORS: dict[str, Callable[[Random], Scene]] = {
    "scenes": scenes.scene,
    "images": pictures.image,
    "videos": pictures.video,
    "sounds": sounds.sound,
}
_SUFFIXES = {"image": ".png", "video": ".mp4", "audio": ".wav"}


def source_file(source: Source) -> Path | None:
    return None if source.source.startswith(PREFIX) else Path(source.source)


def load_items(source: Source, kind: type[Q]) -> list[Q]:
    if path := source_file(source):
        return list(islice(read_items(path, kind), source.limit))
    name = source.source.removeprefix(PREFIX)
    if name not in _GENERATORS:
        raise InputError(f"There is no generator {quoted(name)}. {suggest(name, list(_GENERATORS))}")
    return list(islice(_generate(name, source.seed, kind), source.limit or DEFAULT_SIZE))


def describe(name: str, source: Source, items: list[Q]) -> DataSet:
    """Identify what was loaded, down to the bytes of its media."""
    path = source_file(source)
    digests = {path: file_digest(path) for path in {media.path for item in items for media in item.all_media()}}
    content = [
        digest_of({field: digests[value] if isinstance(value, Path) else value for field, value in item if value})
        for item in items
    ]
    return DataSet(
        name=name,
        source=source.source,
        rows=len(items),
        content=digest_of(content),
        sha256=file_digest(path) if path else None,
        dvc_md5=file_digest(path, "md5") if path else None,
        licence=source.licence or (None if path else "Apache-2.0"),
    )


def _generate(name: str, seed: int, kind: type[Q]) -> Iterator[Q]:
    for number in count():
        scene = _GENERATORS[name](Random(f"{name}-{seed}-{number}"))
        shared: dict[str, Any] = {"cluster": f"{name}-{seed}-{number}"}
        if scene.kind:
            path = home() / "generated" / (hashlib.sha256(scene.content).hexdigest()[:16] + _SUFFIXES[scene.kind])
            if not path.exists():
                with writing(path) as file:
                    file.write(scene.content)
            shared[scene.kind] = path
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
