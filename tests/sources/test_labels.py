from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.items import Pair
from flexjudge.records.labels import Annotation, agreed_labels
from flexjudge.sources.labels import annotation_of, append_labels, fingerprints_of, read_labels

CSV = Path("labels.csv")
EITHER = pytest.mark.parametrize("path", [CSV, Path("labels.jsonl")], ids=str)


def pair(name, question="Which?", **more):
    return Pair(id=name, question=question, response_a="one", response_b="two", **more)


def give(path, item, label, annotator="first"):
    append_labels(path, [annotation_of(item, annotator, label)])


def labels_of(path, *items):
    return [found.label for found in read_labels(path, fingerprints_of(items)).values()]


@pytest.mark.parametrize(
    ("rows", "status", "label"),
    [
        ("", "unanswered", None),
        ("x:a", "agreed", "a"),
        ("x:a x:b", "agreed", "b"),
        ("x:a X:undo", "unanswered", None),
        ("x:a y:b y:undo", "agreed", "a"),
        ("x:skip", "skipped", None),
        ("x:skip y:b", "agreed", "b"),
        ("x:a y:b", "disputed", None),
        ("x:a y:b z:tie", "disputed", None),
        ("x:a y:b z:b", "agreed", "b"),
        ("x:pass y:fail z:fail", "agreed", "fail"),
        ("x:0", "agreed", 0),
        ("x:4 y:7", "agreed", 5.5),
        ("x:4 y:pass", "disputed", None),
    ],
)
def test_an_item_has_the_label_of_most_peoples_latest_answers(rows, status, label):
    given = [Annotation(id="1", annotator=row[0], label=row[2:]) for row in rows.split()]
    found = agreed_labels(["1"], given)["1"]
    assert (found.status, found.label) == (status, label)


@EITHER
def test_a_missing_or_empty_file_holds_no_labels(path):
    assert labels_of(path, pair("1")) == [None]
    path.touch()
    assert labels_of(path, pair("1")) == [None]
    append_labels(path, [])
    assert labels_of(path, pair("1")) == [None]


@EITHER
def test_a_row_cut_off_at_any_byte_loses_nothing_else(path):
    items = pair("1"), pair('é "2"'), pair("3")
    give(path, items[0], 7.0)
    before = path.read_bytes()
    give(path, items[1], 10.0)
    whole = path.read_bytes()
    assert whole.startswith(before)
    for end in range(len(before), len(whole)):
        path.write_bytes(whole[:end])
        last = 10 if end == len(whole) - 1 else None
        assert labels_of(path, *items) == [7, last, None]
        give(path, items[2], -1.5)
        assert labels_of(path, *items) == [7, last, -1.5]


def test_a_label_is_not_given_to_another_item_with_the_same_id(monkeypatch):
    monkeypatch.setattr(progress, "note", (notes := []).append)
    give(CSV, pair("1"), "a")
    assert labels_of(CSV, pair("1", "Another question?")) == [None]
    assert "labels.csv, row 2 is about another item with the same id" in notes[0]
    give(CSV, pair("1", "Another question?"), "b")
    assert labels_of(CSV, pair("1")) == ["a"]
    with pytest.raises(InputError, match='row 3: two different items were labelled as "1"'):
        read_labels(CSV, {"1": None})


def test_a_label_follows_a_picture_that_moves_but_not_one_that_changes():
    for name, content in {"old": "x", "moved": "x", "other": "y"}.items():
        Path(name).write_text(content)
    give(CSV, pair("1", image="old"), "a")
    assert labels_of(CSV, pair("1", image="moved", slice="new")) == ["a"]
    assert labels_of(CSV, pair("1", image="other")) == [None]


def test_items_known_only_by_id_get_their_labels():
    give(CSV, pair("=1+1"), "a")
    assert "'=1+1" in CSV.read_text()
    assert read_labels(CSV, {"=1+1": None})["=1+1"].label == "a"


def test_an_id_that_a_spreadsheet_changed_still_finds_its_item():
    give(CSV, pair("007"), "a")
    CSV.write_text(CSV.read_text().replace('"007"', "7"))
    assert labels_of(CSV, pair("007"), pair("7")) == ["a", None]


def test_a_copied_row_that_keeps_its_fingerprint_is_refused():
    give(CSV, pair("1"), "a")
    CSV.write_text(CSV.read_text().replace('"1"', "2"))
    with pytest.raises(InputError, match='row 2 has the id "2", but the fingerprint of "1"'):
        labels_of(CSV, pair("1"), pair("2"))


@pytest.mark.parametrize(
    "text",
    [
        "id,label,note\n1,a,kept\n2,tie",
        "\ufeffID;Label;Note\r\n1; A ;kept\r\n;;\r\n2;Tie;\r\n3;;\r\n",
        "Batch 1\n\nnote\tlabel\tid\nkept\tmodel_a\t1.0\n\tTIE\t2\n",
        'ID,Fingerprint,Time,Annotator,Note,Label\r2,,,,,tie\r1,,,,"kept\n""so""",a',
    ],
)
def test_a_file_made_by_hand_is_read_and_added_to(text):
    items = pair("1"), pair("2"), pair("3")
    CSV.write_bytes(text.encode())
    assert labels_of(CSV, *items) == ["a", "tie", None]
    give(CSV, items[2], "b")
    assert labels_of(CSV, *items) == ["a", "tie", "b"]
    assert "kept" in CSV.read_text()


def test_a_workbook_is_read_but_not_added_to():
    book = openpyxl.Workbook()
    for row in (["Id", "Label"], [1, "B"]):
        book.active.append(row)
    book.save(path := Path("labels.xlsx"))
    assert labels_of(path, pair("1")) == ["b"]
    with pytest.raises(InputError, match=r"ends in \.csv or \.jsonl"):
        give(path, pair("1"), "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n1,frist\n", 'row 2: label: "frist" is not a number or one of a, b, tie'),
        ("id;label\n1;7,5\n", "row 2: .* has a comma"),
        ("id,label\n,a\n", "row 2: id is missing"),
        ("id,verdict\n1,a\n", "no header with the column label"),
    ],
)
def test_a_bad_row_is_named(text, message):
    CSV.write_text(text)
    with pytest.raises(InputError, match=message):
        labels_of(CSV, pair("1"))


def test_a_file_that_dvc_protects_is_left_alone():
    give(CSV, pair("1"), "a")
    CSV.chmod(0o444)
    with pytest.raises(InputError, match="dvc unprotect"):
        give(CSV, pair("1"), "b")


@EITHER
def test_people_who_answer_at_once_lose_nothing(path):
    people = [f"person {number}" for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda person: give(path, pair("1"), "a", person), people))
    assert set(read_labels(path, fingerprints_of([pair("1")]))["1"].answers) == set(people)
