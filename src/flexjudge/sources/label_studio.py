"""Label Studio's JSON export: a list of tasks, each with its `data` and what people answered."""

from collections.abc import Iterator
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import validated
from flexjudge.records.cells import Row, Text, written_list, written_object
from flexjudge.records.columns import plain_names

CONTROL = "label"
VIEWER = "label-studio"
TASK_HEADER = ("data", "annotations")

# The names in its own template for comparing two answers.
_TEMPLATE = {"answer1": "response_a", "answer2": "response_b"}
_SIDES = {"left": "a", "right": "b"}


class _Result(Row):
    from_name: Text = ""
    value: dict[str, Any] = {}


class StudioAnnotation(Row):
    result: list[_Result] = []
    completed_by: int | str | dict[str, Any]
    was_cancelled: bool = False
    updated_at: Text = ""

    @property
    def annotator(self) -> str:
        return annotator_named(self.completed_by)

    def answer(self, place: str) -> Any:
        if self.was_cancelled:
            return "skip"
        results = [result for result in self.result if result.from_name == CONTROL] or self.result
        answers = [answer for result in results for answer in _answers_in(result.value)]
        if len(answers) > 1:
            raise InputError(f"{place} has {len(answers)} answers from one person. Name the one control {CONTROL}.")
        return answers[0] if answers else None


class _Answered(Row):
    annotations: list[StudioAnnotation]


def annotator_named(user: Any) -> str:
    match user:
        case {"email": str(name)} | str(name) if name and not name.isdecimal():
            return name
        case {"id": number} | number:
            return f"{VIEWER}-{number}"


def rows_of_task(row: dict[str, Any], place: str) -> Iterator[dict[str, Any]]:
    """A row for each person's answer on a task. A row that is no task comes back as it is."""
    annotations = written_list(row.get("annotations"))
    if not (isinstance(annotations, list) and (data := _data_of(row, annotations)) is not None):
        yield row
        return
    # The task's own id is Label Studio's, so one in its data comes first.
    rest = {name: cell for name, cell in row.items() if name.partition(".")[0] not in ("data", "annotations", "id")}
    item = {"id": row.get("id")} | data | rest
    answered = validated(_Answered, {"annotations": annotations}, place)
    given = sorted(answered.annotations, key=lambda each: each.updated_at)
    latest = {each.annotator: each.answer(place) for each in given}
    for annotator, answer in (latest or {"": None}).items():
        yield item | {"annotator": annotator, "label": answer}


def _data_of(row: dict[str, Any], annotations: list[Any]) -> dict[str, Any] | None:
    """A dotted `--column` has opened `data` already."""
    opened = {name.removeprefix("data."): cell for name, cell in row.items() if name.startswith("data.")}
    data = whole if isinstance(whole := written_object(row.get("data")), dict) else opened
    if not (_has_results(annotations) if annotations else data):
        return None
    return {_TEMPLATE.get(name, name): cell for name, cell in zip(plain_names(tuple(data)), data.values(), strict=True)}


def _has_results(annotations: list[Any]) -> bool:
    return any(isinstance(each, dict) and each.keys() >= {"result", "completed_by"} for each in annotations)


def flat_answers(cell: Any) -> list[Any]:
    """A flat export writes a choice as its text, and a number as a list of objects."""
    listed = written_list(cell)
    return [answer for value in listed for answer in _answers_in(value)] if isinstance(listed, list) else [cell]


def _answers_in(value: Any) -> list[Any]:
    match value:
        case {"choices": list(choices)}:
            return choices
        case {"selected": str(side)} if side in _SIDES:
            return [_SIDES[side]]
        case {"number": score} if score is not None:
            return [score]
        # In Parquet, a value has the fields of all the others, with nothing in them.
        case {"rating": score} if score is not None:
            return [score]
        case _:
            return []
