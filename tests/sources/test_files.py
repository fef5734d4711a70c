"""Items in the shapes that people bring: preference data, embedded images and other column names."""

import base64
import csv
import io
import json
import shutil
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.suites import load_suites
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import FileOptions
from flexjudge.records.items import Item
from flexjudge.sources.files import read_items
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import endpoint, merit
from tests.support.here import here

PAIR = {"question": "Why?", "response_a": "worth 9", "response_b": "worth 2", "label": "a"}


@pytest.fixture(autouse=True)
def notes(caplog):
    progress.listen(caplog.handler)
    return caplog


def said(role, content):
    return {"role": role, "content": content}


def png(color):
    buffer = io.BytesIO()
    Image.new("RGB", (32, 32), color).save(buffer, "PNG")
    return buffer.getvalue()


def read(*rows, **options):
    return list(read_items(here(), write_lines("items.jsonl", rows), Item, FileOptions(**options)))


def write_csv(path, rows, **dialect):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return Path(path)


ASKED, GOOD, BAD = said("user", "Why?"), said("assistant", "worth 9"), said("assistant", "worth 2")
PREFERENCES = {
    "plain": {"prompt": "Why?", "chosen": "worth 9", "rejected": "worth 2", "chosen_model": "big", "idx": 3},
    "messages": {"prompt": "Why?", "chosen": [ASKED, GOOD], "rejected": [ASKED, BAD], "messages": [ASKED, GOOD]},
    "implicit": {"chosen": [ASKED, GOOD], "rejected": [ASKED, BAD]},
    "spacing": {"chosen": [ASKED, GOOD], "rejected": [said("user", " Why? "), BAD]},
    "prompt list": {"prompt": [ASKED], "chosen": [GOOD], "rejected": [BAD]},
    "parts": {"prompt": [said("user", [{"type": "text", "text": "Why?"}])], "chosen": [GOOD], "rejected": ["worth 2"]},
    "transcript": {
        "chosen": "\n\nHuman: Why?\n\nAssistant: worth 9",
        "rejected": "\n\nHuman: Why?\n\nAssistant: worth 2",
    },
    "transcript prompt": {"prompt": "\n\nHuman: Why?\n\nAssistant:", "chosen": "worth 9", "rejected": "worth 2"},
    "sharegpt": {
        "conversations": [{"from": "human", "value": "Why?"}],
        "chosen": {"from": "gpt", "value": "worth 9"},
        "rejected": {"from": "gpt", "value": "worth 2"},
    },
    "arena": PAIR | {"label": "model_a"},
}


@pytest.mark.parametrize("shape", PREFERENCES)
def test_preference_data_is_a_pair_that_chosen_wins(shape):
    assert read(PREFERENCES[shape]) == read(PAIR)


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_messages_in_a_csv_cell_are_judged(write):
    path = write_csv("pairs.csv", [{"Chosen": write([ASKED, GOOD]), "Rejected": write([ASKED, BAD])}], delimiter=";")
    with endpoint(merit) as url:
        assert cli("evaluate", url, "--suite", path, "--json").json["suites"]["pairs"]["accuracy"] == 1


def test_shared_turns_are_the_question():
    earlier = [said("system", "Be terse."), said("user", "Hello"), said("assistant", "Hi"), ASKED]
    (item,) = read({"chosen": [*earlier, GOOD], "rejected": [*earlier, BAD]})
    assert item.question == "System: Be terse.\n\nUser: Hello\n\nAssistant: Hi\n\nUser: Why?"
    assert item.response_b == "worth 2"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (PREFERENCES["plain"] | {"label": "b"}, "both label and chosen"),
        (PREFERENCES["implicit"] | {"prompt": "How?"}, "both prompt and the turns"),
        (PREFERENCES["plain"] | {"rejected": ["x", "y"]}, "turns of one conversation or separate responses"),
        ({"chosen": [ASKED, GOOD], "rejected": [said("user", "How?"), BAD]}, "must share their turns"),
        ({"chosen": "x", "rejected": "y"}, "question is missing"),
        ({"prompt": "Exported in March", "chosen": "", "rejected": ""}, "both empty"),
        ({"prompt": "q", "chosen": "x"}, "rejected is missing"),
        (PREFERENCES["plain"] | {"prompt": [said("user", [{"type": "image"}])]}, "judge would not see"),
    ],
)
def test_a_shape_that_is_in_doubt_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        read(row)


def parquet(cells):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([PAIR | cell for cell in cells]), "pairs.parquet")
    return Path("pairs.parquet")


def encoded(data):
    return base64.b64encode(data).decode()


EMBEDDED = {
    "datasets": lambda images: parquet({"image": {"bytes": i, "path": "0.png"}, "file": "0.png"} for i in images),
    "list": lambda images: parquet({"images": [{"bytes": i, "path": None}]} for i in images),
    "bytes": lambda images: parquet({"image": i} for i in images),
    "base64": lambda images: write_csv("p.tsv", [PAIR | {"image": encoded(i)} for i in images], delimiter="\t"),
    "base64 list": lambda images: write_csv("p.tsv", [PAIR | {"image": [encoded(i)]} for i in images], delimiter="\t"),
    "data URL": lambda images: write_lines(
        "p.jsonl", [PAIR | {"image": f"data:image/png;base64,{encoded(i)}"} for i in images]
    ),
}


@pytest.mark.parametrize("shape", EMBEDDED)
def test_embedded_images_reach_the_item_and_its_id_is_the_same_in_any_workspace(shape, monkeypatch):
    images = [png("red"), png("blue")]
    path = EMBEDDED[shape](images)
    items = list(read_items(here(), path, Item))
    assert [item.image[0].read_bytes() for item in items] == images
    monkeypatch.setenv("FLEXJUDGE_HOME", "elsewhere")
    assert [item.id for item in read_items(here(), path, Item)] == [item.id for item in items]


def test_a_column_mapping_renames_on_the_command_line_and_in_a_profile():
    path = write_csv("pairs.csv", [{"User Query": "Why?", "good": "worth 9", "bad": "worth 2", "topic": "x"}])
    columns = {"question": "User Query", "chosen": "good", "rejected": "bad", "slice": "topic"}
    with endpoint(merit) as url:
        flags = [f"--column={ours}={theirs}" for ours, theirs in columns.items()]
        assert cli("evaluate", url, "--suite", path, *flags, "--json").json["suites"]["pairs"]["slices"]["x"]["items"]
        assert cli("judge", url, "--file", path, *flags, "--json").json["results"][0]["verdict"] == "a"
        assert "no column topics" in cli("judge", url, "--file", path, *flags[:3], "--column=slice=topics", code=2).err
    (suite,) = load_suites(here(), EvaluateParams(suites={"s": {"source": "pairs.csv", "columns": columns}}))
    assert [item.question for item in suite] == ["Why?"]


def test_ignored_columns_are_named_once(notes):
    path = write_lines("pairs.jsonl", [PAIR | {"category": "x", "score": 3, "preference": "see cat.png"}] * 2)
    (suite,) = load_suites(here(), EvaluateParams(suites={"s": {"source": str(path)}}))
    assert len(list(suite)) == 2
    assert notes.messages == ["pairs.jsonl: ignoring the columns category, score, preference"]


@pytest.mark.parametrize(
    ("column", "cell", "ours"),
    [
        ("img", "photos/cat.JPG", "image"),
        ("clip", ["take 1/a.mp4"], "video"),
        ("pic_a", "a.png", "image_a"),
        ("picture", encoded(png("red")), "image"),
        ("rubrik", "Be brief.", "rubric"),
        ("reference_answer", "Because.", "reference"),
        ("clsuter", "1", "cluster"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_column_that_was_meant_for_the_judge_is_an_error(column, cell, ours):
    with pytest.raises(InputError, match=f"--column {ours}={column}"):
        read(PAIR | {column: cell})
    assert read(PAIR | {column: cell}, ignore_columns=[column]) == read(PAIR)


def test_slices_that_differ_in_spacing_or_case_are_one():
    items = read(*(PAIR | {"slice": name} for name in ["Small talk", "code", "SMALL  TALK", None]))
    assert [item.slice for item in items] == ["Small talk", "code", "Small talk", None]


def test_questions_that_differ_in_spacing_or_case_are_one_cluster():
    questions = ["Why is it?", "Why is it?  ", "why  IS\u00a0it?\u200b", "Why is it not?"]
    path = write_lines("pairs.jsonl", [PAIR | {"question": question} for question in questions])
    (suite,) = load_suites(here(), EvaluateParams(suites={"s": {"source": str(path)}}))
    *same, other = [item.cluster for item in suite]
    assert same == ["a0d98fcfdb82"] * 3 and other not in same


@pytest.fixture
def private(tmp_path, monkeypatch):
    """A picture beside the workspace, in which the test then runs."""
    (tmp_path / "private.png").write_bytes(png("red"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "private.png"


@pytest.mark.parametrize(
    "words",
    [
        "evaluate {url} --suite=pairs.jsonl",
        "judge {url} --file=pairs.jsonl",
        "best-of answers.jsonl --judge={url}",
        "draft answers.jsonl --judge={url} --sheet=sheet.csv",
    ],
)
def test_media_outside_the_folder_and_the_workspace_is_sent_only_when_allowed(private, words):
    write_lines("pairs.jsonl", [PAIR | {"image": "../private.png"}])
    write_lines("answers.jsonl", [{"question": "q", "responses": ["worth 9", "worth 2"], "image": str(private)}])
    sent = []
    with endpoint(lambda request: sent.append(request) or merit(request)) as url:
        assert "lies outside" in cli(*words.format(url=url).split(), code=2).err and not sent
        cli(*words.format(url=url).split(), "--allow-outside-media")
    assert "image_url" in str(sent)


def test_a_link_does_not_bring_media_within_reach_but_the_users_own_flag_does(private):
    Path("link.png").symlink_to(private)
    with pytest.raises(InputError, match="lies outside"):
        read(PAIR | {"image_b": ["link.png"]})
    with endpoint(merit) as url:
        cli("judge", url, "-q", "q", "-r", "worth 9", "--image", private)


@pytest.mark.parametrize("folder", ["data", "../elsewhere"])
def test_a_reviewed_suite_still_reaches_its_media(private, folder):
    row = {"question": "q", "responses": ["worth 9", "worth 2"], "image": "cat.png", "rubric": "Be brief."}
    answers = write_lines(f"{folder}/answers.jsonl", [row])
    shutil.copy(private, f"{folder}/cat.png")
    with endpoint(merit) as url:
        cli("draft", answers, f"--judge={url}", "--sheet=review/sheet.csv")
        cli("review", "review/sheet.csv", "--keep-drafts", "--out=suites/hard.jsonl")
        cli("evaluate", url, "--suite=suites/hard.jsonl")
    assert read_lines("suites/hard.jsonl")[0]["image"][0].startswith("../")
    assert "Be brief." in Path("review/sheet.csv").read_text()
