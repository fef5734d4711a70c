"""The page's server and the command, with no browser."""

import re
import socket
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from flexjudge.labelling.app import create_app
from flexjudge.params.sources import FileOptions
from flexjudge.uses.labels.batch import LabelBatch
from flexjudge.uses.labels.files import sample_of
from flexjudge.uses.labels.worklist import Worklist
from tests.labelling.items import write_pairs
from tests.support.commands import cli, read_lines, write_lines
from tests.support.here import here

ADDRESS = "http://127.0.0.1:8000/secret/"


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    """A command that should have been refused would otherwise serve for ever."""
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: pytest.fail("The page was served."))


def batch(limit=None, path="pairs.jsonl"):
    return LabelBatch(sample_of(here(), Path(path), FileOptions(), limit), Path("labels.jsonl"), "flexjudge gate v2")


def client(annotator="first"):
    return TestClient(create_app(Worklist(batch(), annotator), "secret"), base_url=ADDRESS)


def item_on(page):
    return re.search(r'<main data-item="(\w+)"', page.text)[1]


def test_the_page_shows_no_label_verdict_id_or_file_name():
    Image.new("RGB", (8, 8)).save("hidden.png")
    secrets = dict.fromkeys(("id", "label", "verdict", "rationale", "slice", "labelled_by"), "hidden")
    write_pairs(1, image_a="hidden.png", rubric="Be kind.", **secrets)
    write_lines("labels.jsonl", [{"id": "hidden", "annotator": "hidden", "label": "b"}])
    shown = client().get("").text.partition('<div id="view">')[2]
    assert "Be kind." in shown and not re.search("(?<!aria-)hidden", shown)


def test_a_responses_picture_changes_sides_with_its_text():
    Image.new("RGB", (8, 8), "red").save("good.png")
    Image.new("RGB", (8, 8), "blue").save("bad.png")
    write_pairs(1, image_a="good.png", image_b="bad.png")
    firsts = set()
    for person in "pqrstuvw":
        page = (browser := client(person)).get("")
        text, address = re.search(r'id="response-a".*?"auto">(\w+)<.*?src="(.*?)"', page.text, re.DOTALL).groups()
        assert browser.get(address).content == Path(f"{text}.png").read_bytes()
        firsts.add(text)
    assert firsts == {"good", "bad"}


def test_a_converted_file_is_served_in_ranges():
    Image.new("RGB", (8, 8)).save("scan.tiff")
    write_pairs(1, image="scan.tiff")
    address = f"media/{item_on((browser := client()).get(''))}/0"
    whole, part = browser.get(address).content, browser.get(address, headers={"Range": "bytes=1-3"})
    assert (part.content, part.headers["Content-Range"]) == (b"PNG", f"bytes 1-3/{len(whole)}")


def test_sides_are_shuffled_evenly():
    write_pairs(400)
    worklist = Worklist(batch(), "first")
    assert 170 < sum(worklist.order_of(item) == "ba" for item in worklist.batch.items) < 230


def test_a_larger_limit_extends_the_same_random_sample_whatever_the_files_order():
    write_lines("reversed.jsonl", read_lines(write_pairs(100))[::-1])
    few, more = ([item.id for item in each.items] for each in (batch(10), batch(20, "reversed.jsonl")))
    assert few == more[:10] and max(map(int, few)) > 50


def test_an_answer_from_a_tab_that_fell_behind_reaches_the_item_that_it_showed():
    write_pairs(3)
    seen = item_on((browser := client()).get(""))
    second = item_on(browser.post("answers", json={"item": seen, "answer": "skip"}))
    assert item_on(browser.post("answers", json={"item": seen, "answer": "tie"})) == second
    assert [row["fingerprint"] for row in read_lines("labels.jsonl")] == [seen, seen]


@pytest.mark.parametrize("answer", ["pass", 3, "", None, ["a"]])
def test_an_answer_that_does_not_fit_is_not_saved(answer):
    write_pairs(1)
    browser = client()
    assert browser.post("answers", json={"item": item_on(browser.get("")), "answer": answer}).status_code == 422
    assert read_lines("labels.jsonl") == []


def test_an_answer_that_cannot_be_written_does_not_move_on():
    write_pairs(2)
    seen = item_on((browser := client()).get(""))
    Path("labels.jsonl").chmod(0o444)
    assert "read-only" in browser.post("answers", json={"item": seen, "answer": "a"}).text
    assert item_on(browser.get("")) == seen


def test_a_row_that_someone_spoilt_does_not_hide_that_the_last_answer_was_saved():
    write_pairs(1)
    seen = item_on((browser := client()).get(""))
    write_lines("labels.jsonl", [{"id": 0, "label": "frist"}])
    ending = browser.post("answers", json={"item": seen, "answer": "a"}).text
    assert "Your answers are saved" in ending and "line 1" in ending and "flexjudge gate v2" in ending


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        (ADDRESS.replace("secret/", ""), {}),
        (ADDRESS.replace("secret", "sécret"), {}),
        (ADDRESS, {"Host": "other.example:8000"}),
        (ADDRESS, {"Origin": "http://127.0.0.1:8001"}),
        (ADDRESS, {"Origin": "null"}),
    ],
)
def test_only_the_page_itself_at_its_whole_address_is_answered(address, headers):
    write_pairs(1)
    answer = {"item": item_on((browser := client()).get("")), "answer": "a"}
    assert browser.get(address, headers=headers).status_code == 403
    assert browser.post(f"{address}answers", json=answer, headers=headers).status_code == 403
    assert read_lines("labels.jsonl") == []


def test_the_report_gives_progress_agreement_and_disputes():
    write_pairs(5)
    answers = {"first": "a b a a skip", "second": "a b b tie", "third": "a b a"}
    rows = [(n, who, label) for who, given in answers.items() for n, label in enumerate(given.split())]
    write_lines("labels.jsonl", [dict(zip(("id", "annotator", "label"), row, strict=True)) for row in rows])
    words = "label", "pairs.jsonl", "--out=labels.jsonl", "--report"
    found = cli(*words, "--json").json
    assert [(each["id"], each["label"]) for each in found["disagreements"]] == [("3", None), ("2", "a")]
    assert [(two["same"], two["pairs"]) for two in found["agreement"]] == [(2, 4), (3, 3), (2, 3)]
    assert cli(*words).out.startswith("3 of 5 items labelled, 1 with no majority, 1 skipped.\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pairs.jsonl --out l.csv", "Give --as NAME"),
        ("pairs.jsonl --out l.csv --as me --report", "Give --as NAME"),
        ("pairs.jsonl --as me", "--out labels.csv"),
        ("pairs.jsonl --out l.csv --as=", "give a name"),
        ("pairs.jsonl --out pairs.jsonl --as me", "a file of their own"),
        ("pairs.jsonl --out suite.jsonl --as me", "a file of their own"),
        ("pairs.jsonl --out pairs.jsonl/l.csv --as me", "is not a folder"),
        ("pairs.jsonl --out l.xlsx --as me", "ends in .csv or .jsonl"),
        ("pairs.jsonl --out l.csv --as me --pass-fail", "has pairs"),
        ("single.jsonl --out l.csv --as me --scale 5 1", "lowest score"),
        ("single.jsonl --out graded.jsonl --as me", 'item "1": "pass" is not a score from 1 to 10'),
        ("ranked.jsonl --out l.csv --as me", "`flexjudge draft`"),
        ("unseen.jsonl --out l.csv --as me", "there is no file"),
        ("absent.jsonl --out l.csv --as me", "No such file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(words, message):
    write_pairs(1)
    write_pairs(1, "suite.jsonl", label="a")
    write_pairs(1, "unseen.jsonl", image="absent.png")
    write_lines("single.jsonl", [{"id": 1, "question": "q", "response": "r"}])
    write_lines("graded.jsonl", [{"id": 1, "label": "pass"}])
    write_lines("ranked.jsonl", [{"question": "q", "responses": ["r", "s", "t"]}])
    before = {path: path.read_bytes() for path in Path().glob("[a-z]*.*")}
    (line,) = cli("label", *words.split(), code=2).err.splitlines()
    assert message in line and before == {path: path.read_bytes() for path in Path().glob("[a-z]*.*")}


def test_a_port_that_is_taken_is_named():
    write_pairs(1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in cli("label", "pairs.jsonl", "--out=l.csv", "--as=me", "--port", port, code=2).err
