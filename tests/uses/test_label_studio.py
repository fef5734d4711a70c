import base64
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from tests.labelling.items import write_pairs
from tests.support.commands import cli, read_lines, write_lines

LABEL = "label", "pairs.jsonl", "--out=labels.jsonl"


def tasks_out(*options):
    cli(*LABEL, "--to-label-studio=tasks.json", *options)
    return json.loads(Path("tasks.json").read_text())


def answers_in(tasks, *options, code=0):
    Path("export.json").write_text(json.dumps(tasks))
    return cli(*LABEL, "--from-label-studio=export.json", *options, code=code)


def annotation(value, by=1, day=1, **more):
    result = [{"from_name": "label", "to_name": "question", "value": value}] if value else []
    return {"result": result, "completed_by": by, "updated_at": f"2027-01-0{day}T10:00:00.123Z", **more}


def test_tasks_go_out_shuffled_and_blind_and_answers_come_back_in_the_items_own_order():
    write_pairs(12, label="hidden", verdict="hidden")
    tasks = tasks_out()
    assert "hidden" not in json.dumps(tasks) and {task["data"]["response_a"] for task in tasks} == {"good", "bad"}
    for task in tasks:
        task["annotations"] = [annotation({"choices": ["A" if task["data"]["response_a"] == "good" else "B"]})]
    assert "Added 12 answers" in answers_in(tasks).err
    assert [row["label"] for row in read_lines("labels.jsonl")] == ["a"] * 12
    assert "Added 0 answers" in answers_in(tasks).err
    tasks[0]["annotations"].insert(0, annotation({"choices": ["Tie"]}, day=2))
    assert "Added 1 answers" in answers_in(tasks).err and read_lines("labels.jsonl")[-1]["label"] == "tie"


def test_the_interface_names_only_fields_that_every_task_has_and_media_travels_inside():
    Image.new("RGB", (8, 8)).save("cup.png")
    plain, other = read_lines(write_pairs(2))
    write_lines("pairs.jsonl", [plain, other | {"image": "cup.png", "rubric": "Be kind."}])
    tasks = tasks_out()
    values = (tag.get("value", "") for tag in ElementTree.parse("tasks.xml").iter())
    fields = {value[1:] for value in values if value.startswith("$")}
    assert fields == {"question", "media", "rubric", "response_a", "response_b"}
    assert all(fields <= task["data"].keys() for task in tasks)
    assert base64.b64encode(Path("cup.png").read_bytes()).decode() in json.dumps(tasks)
    assert "tasks.json exists" in cli(*LABEL, "--to-label-studio=tasks.json", code=2).err


def test_a_project_of_ones_own_is_read_by_id():
    write_pairs(1)
    given = [
        annotation({"selected": "right"}, by={"id": 4, "email": "first@team.example"}),
        annotation(None, by=5, was_cancelled=True),
        annotation(None, by=6),
    ]
    answers_in([{"data": {"id": 0}, "annotations": given}, {"data": {"id": 9}}])
    found = [(row["annotator"], row["label"]) for row in read_lines("labels.jsonl")]
    assert found == [("first@team.example", "b"), ("label-studio-5", "skip")]
    answers_in([{"data": {"id": 0}, "annotations": [annotation({"choices": ["Answer B"]})]}], "--label=answer b=b")
    assert read_lines("labels.jsonl")[-1]["label"] == "b"


@pytest.mark.parametrize(
    ("options", "control", "value", "label"),
    [(["--scale", "0", "5"], "Number", {"number": 0}, 0), (["--pass-fail"], "Choices", {"choices": ["Fail"]}, "fail")],
)
def test_scores_and_grades_go_both_ways(options, control, value, label):
    write_lines("pairs.jsonl", [{"question": "q", "response": "r"}])
    (task,) = tasks_out(*options)
    assert ElementTree.parse("tasks.xml").find(control).get("name") == "label"
    answers_in([task | {"annotations": [annotation(value)]}], *options)
    assert read_lines("labels.jsonl")[0]["label"] == label


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"id": 0, "label": "A"}, "not as JSON-MIN"),
        ({"data": {"text": "q"}}, "row 1: data.id is missing"),
        ({"data": {"id": 0}, "annotations": [annotation({"choices": ["Left"]})]}, 'row 1: label: "Left" is not'),
        ({"data": {"id": 0}, "annotations": [annotation({"choices": ["A", "B"]})]}, "2 answers from one person"),
        ({"data": {"id": 0}, "annotations": [annotation({"rating": 3})]}, "is not a, b or tie"),
        ({"data": {"id": 0, "fingerprint": "f1"}, "annotations": [annotation({"choices": ["A"]})]}, "no answer on"),
    ],
)
def test_an_export_that_does_not_fit_adds_nothing(task, message):
    write_pairs(1)
    assert message in answers_in([task], code=2).err and not Path("labels.jsonl").exists()
