"""A teacher is not paid for prompts that curation drops whatever it says."""

import re
from pathlib import Path

import pytest
from PIL import Image

from flexjudge.params.load import load_params
from flexjudge.pipeline.arguments import Launch
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import endpoint, merit, text_of
from tests.support.here import here
from tests.support.judges import graded

TESTED = "Which river runs through the capital of Hungary and divides it in two?"
ASKED = {"plain": "Name a prime.", "seen": "What is shown?", "tested": TESTED, "other": "Name a colour."}


def pair(name):
    return {"id": name, "question": ASKED[name], "response_a": f"{name} worth 8", "response_b": "worth 2", "label": "a"}


@pytest.fixture
def teacher(factory):
    Image.new("RGB", (8, 8)).save("a.png")
    write_lines("prompts.jsonl", (pair(name) | ({"image": "a.png"} if name == "seen" else {}) for name in ASKED))
    factory.examine([*graded(120), {"question": TESTED, "response_a": "Danube", "response_b": "Po", "label": "a"}])
    asked = set()
    with endpoint(lambda request: asked.add(re.search(r"(\w+) worth 8", text_of(request))[1]) or merit(request)) as url:
        factory.configure(teacher={"model": url}, distill={"prompts": {"source": "prompts.jsonl"}, "shards": 2})
        yield asked


def test_prompts_with_media_or_in_a_suite_are_never_asked_and_are_counted(teacher):
    made = cli("distill", "--json")
    assert teacher == {"plain", "other"} == {row["id"] for row in read_lines("build/distill/traces.jsonl")}
    assert made.json["not_asked"] == {"has media": 1, "overlaps text": 1} and "not asked about 2 prompts" in made.err
    assert cli("distill", "--pilot=4", "--json").json["available"] == 2 and teacher == {"plain", "other"}
    cli("distill", "--set=curate.images=true")
    assert teacher == {"plain", "other", "seen"}


def test_a_suite_that_is_not_there_yet_stops_nothing(teacher):
    cli("distill", "--set=evaluate.suites.text.source=later.jsonl")
    assert "tested" in teacher


def test_prompts_that_would_all_be_dropped_are_refused(teacher):
    write_lines("prompts.jsonl", [pair("seen") | {"image": "a.png"}])
    assert "curate.images" in cli("distill", code=2).err and not teacher


def test_the_teacher_is_asked_again_when_a_suite_no_longer_holds_a_prompt(teacher, embedded):
    before = Launch(here()).retrain(load_params(None), promote=False).distill_plan
    suite = Path(load_params(None).evaluate.suites["text"].source)
    write_lines(suite, read_lines(suite)[:-1])
    assert Launch(here()).retrain(load_params(None), promote=False).distill_plan != before
