"""Recorded requests as a file of items. No verdict goes into it, so none can be taken for a label."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge.local import ITEM_KINDS
from flexjudge.monitoring.traffic import Traffic, TrafficEntry
from flexjudge.records.base import Record, digest_of, validated
from flexjudge.records.files import writing, writing_folder
from flexjudge.records.traffic import RecordedRequest
from flexjudge.sources.files import item_cells

ReadRequest = tuple[TrafficEntry, RecordedRequest]

_MARK = ".flexjudge-traffic"


class ItemsWritten(Record):
    file: Path
    items: int
    clusters: int
    media: Path | None
    """The folder that its media is in."""


def split(requests: Sequence[ReadRequest], pool_share: float) -> tuple[list[ReadRequest], list[ReadRequest]]:
    """Prompts and a pool. A cluster's side follows from its name, so what was trained on never joins a later pool."""
    prompts, pool = list[ReadRequest](), list[ReadRequest]()
    for entry, request in requests:
        draw = int(digest_of(["pool", request.verdict.cluster])[:12], 16) / 16**12
        (pool if draw < pool_share else prompts).append((entry, request))
    if not (prompts and pool):
        raise InputError(
            f"The {'prompts' if pool else 'pool'} would be empty, since whole clusters go to one side. "
            "Record more traffic, or change --pool-share."
        )
    return prompts, pool


def write_items(traffic: Traffic, requests: Sequence[ReadRequest], out: Path) -> ItemsWritten:
    """Clusters come in the order of their digests, so the start of the file is a random sample of them.

    The folder of media is replaced whole, so nothing stays in it of a request that has expired or was erased.
    """
    folder, clusters = out.with_name(f"{out.stem}-media"), []
    ordered = sorted(requests, key=lambda each: (each[1].verdict.cluster, each[0].id))
    with writing(out) as file, writing_folder(folder, _MARK) as draft:
        for entry, request in ordered:
            media = {field: [f"{folder.name}/{name}" for name in names] for field, names in request.media.items()}
            if not (_can_be_read_back(request, media) and _copied_media(traffic, entry, request, draft)):
                continue
            row = {"id": entry.id, "cluster": request.verdict.cluster, **request.texts, **media}
            file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
            clusters.append(request.verdict.cluster)
        if has_media := any(draft.iterdir()):
            (draft / _MARK).touch()
    if not has_media:
        folder.resolve().rmdir()
    return ItemsWritten(file=out, items=len(clusters), clusters=len(set(clusters)), media=folder if has_media else None)


def _can_be_read_back(request: RecordedRequest, media: Mapping[str, list[str]]) -> bool:
    """Text that looks like a chat or a medium is read as one.

    A caller's must not spoil the file, nor name a file or a URL that would then be sent to a model.
    """
    with suppress(InputError):
        cells = item_cells({**request.texts, **media}, "")
        item = validated(ITEM_KINDS[request.verdict.task], cells, "")
        if item.with_files(Path) == {field: tuple(map(Path, names)) for field, names in media.items() if names}:
            return True
    progress.note(
        f"leaving out {request.verdict.id}, whose text looks like a chat or a medium and would not be read as sent"
    )
    return False


def _copied_media(traffic: Traffic, entry: TrafficEntry, request: RecordedRequest, folder: Path) -> bool:
    """False where one is gone, since a server may be making room at this moment."""
    names = {name for listed in request.media.values() for name in listed}
    if not names <= entry.sizes.keys():
        return False
    for name in names:
        if (folder / name).exists():
            continue
        if (content := traffic.medium(entry, name)) is None:
            return False
        (folder / name).write_bytes(content)
    return True
