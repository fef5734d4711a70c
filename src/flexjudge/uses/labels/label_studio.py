"""Label Studio's files: tasks and a labelling interface go out, and its JSON export comes back."""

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
from flexjudge.records.cells import Folded, Name, Row, Text
from flexjudge.records.files import check_output, writing
from flexjudge.records.items import Media, Order, Pair, Single
from flexjudge.records.labels import Annotation
from flexjudge.sources import molecules
from flexjudge.sources.labels import append_labels, on_items
from flexjudge.sources.tables import read_json
from flexjudge.uses.labels.batch import LabelBatch, turned

_CONTROL = "label"
_VIEWER = "label-studio"


class StudioFiles(Record):
    items: int
    tasks: Path
    interface: Path


class _Data(Row):
    id: Name
    fingerprint: Text | None = None
    order: Annotated[Order, Folded] = "ab"


class _Result(Row):
    from_name: Text = ""
    value: dict[str, Any] = {}


class _Annotation(Row):
    result: list[_Result] = []
    completed_by: int | str | dict[str, Any]
    was_cancelled: bool = False
    updated_at: Text = ""


class _Task(Row):
    data: _Data
    annotations: list[_Annotation] = Field(default_factory=list)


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
    write_page(interface, "label-studio.xml", batch=batch, used=used, control=_CONTROL)
    return StudioFiles(items=len(tasks), tasks=path, interface=interface)


def _task_data(batch: LabelBatch, item: Pair | Single) -> dict[str, str]:
    order = batch.order_for(item, _VIEWER)
    drawing = _tag("image", "image/png", molecules.drawing(item.smiles)) if item.smiles else ""
    data = {
        "id": item.id,
        "fingerprint": batch.fingerprints[item.id],
        "order": order,
        "question": item.question,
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


def read_export(batch: LabelBatch, path: Path) -> int:
    """Add the answers that the labels file lacks, and count them."""
    rows = list(_answers(path))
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


def _answers(path: Path) -> Iterator[tuple[str, Annotation]]:
    tasks = read_json(path)
    if not (isinstance(tasks, list) and all(isinstance(task, dict) and "data" in task for task in tasks)):
        raise InputError(f"{path} is not a list of tasks. In Label Studio, export as JSON, and not as JSON-MIN.")
    for number, fields in enumerate(tasks, 1):
        place = f"{path}, task {number}"
        task = validated(_Task, fields, place)
        for given in task.annotations:
            if (answer := _answer_of(given, place)) is None:
                continue
            cells = {"id": task.data.id, "fingerprint": task.data.fingerprint, "time": given.updated_at}
            row = validated(Annotation, cells | {"annotator": _annotator_of(given), "label": answer}, place)
            yield place, row.model_copy(update={"label": turned(row.label, task.data.order)})


def _answer_of(given: _Annotation, place: str) -> Any:
    if given.was_cancelled:
        return "skip"
    results = [result for result in given.result if result.from_name == _CONTROL] or given.result
    answers = [answer for result in results for answer in _answers_in(result.value)]
    if len(answers) > 1:
        raise InputError(f"{place} has {len(answers)} answers from one person. Name the one control {_CONTROL}.")
    return answers[0] if answers else None


def _answers_in(value: dict[str, Any]) -> list[Any]:
    match value:
        case {"choices": list(choices)}:
            return choices
        case {"selected": "left" | "right" as side}:
            return ["a" if side == "left" else "b"]
        case {"number": score} | {"rating": score}:
            return [score]
        case _:
            return []


def _annotator_of(given: _Annotation) -> str:
    match given.completed_by:
        case {"email": str(name)} | str(name) if name:
            return name
        case {"id": number} | number:
            return f"{_VIEWER}-{number}"
