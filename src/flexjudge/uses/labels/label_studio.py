"""Label Studio's files: tasks and a labelling interface go out, and an export comes back."""

import base64
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.pages import write_page
from flexjudge.records.base import Record, quoted, validated
from flexjudge.records.cells import Folded, Name, Row, Text, is_empty
from flexjudge.records.columns import Columns
from flexjudge.records.files import check_output, writing
from flexjudge.records.items import Media, Order, Pair, Single
from flexjudge.records.labels import Annotation
from flexjudge.sources import molecules
from flexjudge.sources.label_studio import CONTROL, VIEWER, StudioAnnotation, annotator_named, flat_answers
from flexjudge.sources.labels import append_labels, on_items
from flexjudge.sources.tables import read_table
from flexjudge.uses.labels.batch import LabelBatch, turned


class StudioFiles(Record):
    items: int
    tasks: Path
    interface: Path


class _Data(Row):
    id: Name
    fingerprint: Text | None = None
    order: Annotated[Order, Folded] = "ab"


class _Task(Row):
    data: _Data
    annotations: list[StudioAnnotation] = Field(default_factory=list)


class _FlatAnswer(Row):
    """A row of the exports JSON-MIN, CSV and TSV. Its `id` is Label Studio's own, so only the fingerprint tells."""

    fingerprint: Name
    order: Annotated[Order, Folded]
    label: Any = None
    annotator: Name
    updated_at: Text = ""


def write_tasks(batch: LabelBatch, path: Path) -> StudioFiles:
    """The tasks hold their media, and no verdict or label."""
    check_output(path, suffix=".json")
    interface = path.with_suffix(".xml")
    if taken := [each for each in (path, interface) if each.exists()]:
        raise InputError(f"{taken[0]} exists. Remove it, or name a new file.")
    tasks = [_task_data(batch, item) for item in batch.items]
    with writing(path) as file:
        file.write(json.dumps([{"data": data} for data in tasks], ensure_ascii=False, indent=1).encode())
    used = {field for data in tasks for field, value in data.items() if value}
    write_page(interface, "label-studio.xml", batch=batch, used=used, control=CONTROL)
    return StudioFiles(items=len(tasks), tasks=path, interface=interface)


def _task_data(batch: LabelBatch, item: Pair | Single) -> dict[str, str]:
    order = batch.order_for(item, VIEWER)
    drawing = _tag("image", "image/png", molecules.drawing(item.smiles)) if item.smiles else ""
    data = {
        "id": item.id,
        "fingerprint": batch.fingerprints[item.id],
        "order": order,
        "question": item.asked,
        "media": _tags(item.media()) + drawing,
        "rubric": item.rubric or "",
        "reference": item.reference or "",
    }
    for side, response in zip("ab", item.shown_responses(order), strict=False):
        data |= {f"response_{side}": response.text, f"media_{side}": _tags(response.media)}
    return data


def _tags(media: Iterable[Media]) -> str:
    tags = ""
    for medium in media:
        from flexjudge.sources.playable import playable

        found = playable(medium)
        tags += _tag(medium.kind, found.content_type, found.read())
    return tags


def _tag(kind: str, content_type: str, content: bytes) -> str:
    source = f'src="data:{content_type};base64,{base64.b64encode(content).decode()}" style="max-width:100%"'
    return f"<img {source}>" if kind == "image" else f"<{kind} controls {source}></{kind}>"


def read_export(batch: LabelBatch, path: Path, columns: Columns) -> int:
    """Add the answers that the labels file lacks, and count them."""
    rows = list(_answers(path, columns))
    fitting = on_items(rows, batch.fingerprints)
    if not fitting:
        raise InputError(f"{path} has no answer on these items. Give the file and --limit that made its tasks.")
    if others := len(rows) - len(fitting):
        progress.note(f"{path}: leaving out {others:,} answers on other items")
    for row in fitting:
        batch.require_fit(row.label, f"{path}, item {quoted(row.id)}")
    latest = {(row.id, row.annotator): row for row in sorted(fitting, key=lambda row: row.time or "")}
    complete = [row.model_copy(update={"fingerprint": batch.fingerprints[row.id]}) for row in latest.values()]
    known = set(batch.annotations())
    new = [row for row in complete if row not in known]
    append_labels(batch.labels, new)
    return len(new)


def _answers(path: Path, columns: Columns) -> Iterator[tuple[str, Annotation]]:
    for place, row in read_table(path, ("fingerprint", "order", CONTROL)):
        for cells, order in _in_a_task(row, place) if "data" in row else _in_a_flat_row(row, place):
            answer = validated(Annotation, cells | {"label": columns.meaning(cells["label"], f"{place}: label")}, place)
            yield place, answer.model_copy(update={"label": turned(answer.label, order)})


def _in_a_task(row: dict[str, Any], place: str) -> Iterator[tuple[dict[str, Any], Order]]:
    task = validated(_Task, row, place)
    for given in task.annotations:
        if (answer := given.answer(place)) is not None:
            cells = {"id": task.data.id, "fingerprint": task.data.fingerprint, "time": given.updated_at}
            yield cells | {"annotator": given.annotator, "label": answer}, task.data.order


def _in_a_flat_row(row: dict[str, Any], place: str) -> Iterator[tuple[dict[str, Any], Order]]:
    if "fingerprint" not in row:
        raise InputError(
            f"{place} does not say which item it is. In Label Studio, export as JSON, and not as JSON-MIN."
        )
    if is_empty(row.get(CONTROL)):
        return
    flat = validated(_FlatAnswer, row, place)
    cells = {"id": flat.fingerprint, "fingerprint": flat.fingerprint, "time": flat.updated_at}
    for answer in flat_answers(flat.label):
        yield cells | {"annotator": annotator_named(flat.annotator), "label": answer}, flat.order
