"""Whole commands on the model-written files in `files/`, which have the shapes of real ones."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from flexjudge.curation.overlap import fingerprint, overlapping_items
from flexjudge.records.items import Item, Trace
from flexjudge.sources.files import read_items
from tests.support.commands import cli, read_lines
from tests.support.endpoint import by_rules, completion, endpoint, text_of
from tests.support.here import here

FILES = Path(__file__).parent / "files"
HEALTHY = json.loads((FILES / "healthy.json").read_text())


class Folder:
    """Runs commands among a copy of one folder's files, and keeps what the judge was sent."""

    def __init__(self, url, requests):
        self.url, self.requests = url, requests

    def open(self, name):
        self.requests.clear()
        shutil.copytree(FILES / name, ".", dirs_exist_ok=True)

    def evaluate(self, file, *options, code=0):
        self.requests.clear()
        self.done = cli("evaluate", self.url, "--suite", file, "--json", *options, code=code)
        return self.done.err if code else next(iter(self.done.json["suites"].values()))

    @property
    def sent(self):
        return "\n".join(map(text_of, self.requests))

    def parts(self):
        """For each request, its texts and pictures in order."""
        contents = (request["messages"][-1]["content"] for request in self.requests)
        return [[part.get("text") or picture(part) for part in content] for content in contents]


def picture(part):
    return Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2]))).convert("RGB")


def in_colors(parts):
    names = ("RED", "GREEN", "BLUE")
    return "".join(part if isinstance(part, str) else names[np.argmax(part.getpixel((0, 0)))] for part in parts)


@pytest.fixture(scope="module")
def folder():
    requests, healthy = [], by_rules(HEALTHY)

    def reply(request):
        requests.append(request)
        return completion("<answer>7</answer>") if "Rate it" in text_of(request) else healthy(request)

    with endpoint(reply) as url:
        yield Folder(url, requests)


def curate(traces, suite=None, *options, code=0):
    suites = json.dumps({"mine": {"source": suite}} if suite else {})
    sets = "curate.rows=4", "curate.single_share=0", "curate.harden=0", f"evaluate.suites={suites}", *options
    return cli("curate", "--traces", traces, "--out=rows.jsonl", *(f"--set={each}" for each in sets), code=code)


def test_a_shared_system_prompt_is_no_overlap(folder):
    folder.open("shared-system-prompt")
    curate("traces.jsonl", "suite.jsonl")
    assert len(read_lines("rows.jsonl")) == 4
    assert "1  overlaps mine" in curate("traces.jsonl", "leaky-suite.jsonl", code=2).err
    suite = [(item.id, fingerprint(item)) for item in read_items(here(), Path("leaky-suite.jsonl"), Item)]
    traces = read_items(here(), Path("traces.jsonl"), Trace)
    assert [trace.id for trace in traces if overlapping_items([fingerprint(trace)], suite)] == ["t3"]


@pytest.mark.parametrize(
    ("name", "items", "words"),
    [
        ("message-parts/value-parts.jsonl", 4, ["Be brief.", "does a spider have?", "A\nEight."]),
        ("message-parts/function-call.jsonl", 1, ["forecast", "Oslo"]),
        ("message-parts/tool-use.jsonl", 1, ["forecast", "Oslo"]),
        ("message-parts/output-text.jsonl", 4, ["does a spider have?", "A\nEight."]),
        ("message-parts/call-as-role.jsonl", 1, ["forecast", "It never rains"]),
        ("message-parts/arena.jsonl", 4, ["does a spider have?\n\n# Response A\nEight."]),
        ("message-parts/turn-lists.csv", 1, ["Ærø.\nIt is small.\n\nUser: And one more?\n\nAssistant: Læsø."]),
        ("context-columns/history.jsonl", 1, ["User: Pick a number.\n\nAssistant: Seven.\n\nUser: And doubled?"]),
        ("context-columns/input.jsonl", 4, ["Answer the question below.\n\nHow many legs"]),
        ("context-columns/retrieved.jsonl", 1, ["from nine to five.\n\n# Request\nWhen does"]),
        ("context-columns/system.jsonl", 1, ["System: Reply in French."]),
        ("context-columns/tools.jsonl", 1, ['"parameters": ["city"]']),
    ],
)
def test_the_judge_is_sent_all_of_a_row(folder, name, items, words):
    folder.open(Path(name).parent)
    options = ["--column=question=instruction"] if name.endswith("input.jsonl") else []
    assert folder.evaluate(Path(name).name, *options, "--set=prompt.style=full")["items"] == items
    assert [word for word in words if word not in folder.sent] == [] and "ignoring" not in folder.done.err


def test_numbered_sides_with_a_tie_are_gated_only_once_they_are_explained(folder):
    folder.open("numbered-labels")
    numbered = "gate", "--candidate=new-012.csv", "--reference=old-012.csv"
    assert "--label" in cli(*numbered, code=2).err and "--label" in cli("score", "new-012.csv", code=2).err
    assert "Add --label 0=" in cli(*numbered, "--label=1=a", "--label=2=b", code=2).err
    meanings = "--label=1=a", "--label=2=b", "--label=0=tie"
    explained = cli(*numbered, *meanings, "--out=report", code=3).out
    lettered = cli("gate", "--candidate=new-ab.csv", "--reference=old-ab.csv", code=3).out
    assert explained == lettered and "76.0%" in explained and "80.0%" in explained
    assert cli("score", "new-012.csv", *meanings, "--json").json["suites"]["pairs"]["accuracy"] == 0.76


@pytest.mark.parametrize(("file", "meanings"), [("from-zero.csv", "0=a 1=b"), ("worded.csv", "Answer_A=a answer_b=B")])
def test_a_suites_own_labels_are_read_once_they_are_explained(folder, file, meanings):
    folder.open("numbered-labels")
    assert "--label THEIRS=OURS" in folder.evaluate(file, code=2)
    found = folder.evaluate(file, *(f"--label={each.replace('_', ' ')}" for each in meanings.split()))
    assert (found["accuracy"], found["judgments"]) == (1, 8)


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("in-responses.jsonl", "Draw a red square.\n\n# Response A\nRED\n\n# Response B\nBLUE\n\n"),
        ("in-parts.jsonl", "GREEN# Request\nMake this square red.\n\n# Response A\nRED\n\n# Response B\nBLUE\n\n"),
        ("in-question.jsonl", "# Request\nBefore: RED After: BLUE What changed?\n\n# Response A\nIt turned blue."),
    ],
)
def test_each_image_stands_in_its_place(folder, file, shown):
    folder.open("image-places")
    folder.evaluate(file, "--set=prompt.style=full", "--out=judged.jsonl")
    prompts = set(map(in_colors, folder.parts()))
    assert len(prompts) == 2 and any(shown in prompt for prompt in prompts) and "image>" not in folder.sent


DOTTED = "question=data.prompt", "response_a=data.answer1", "response_b=data.answer2"
SELECTED = "--column=label=annotations.0.result.0.value.selected", "--label=left=a", "--label=right=b"


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("openai-preference.jsonl", ()),
        ("swift.jsonl", ()),
        ("label-studio.json", ()),
        ("label-studio.json", [f"--column={each}" for each in DOTTED]),
        ("label-studio.json", [*(f"--column={each}" for each in DOTTED), *SELECTED]),
    ],
)
def test_nested_rows_are_pairs(folder, file, options):
    folder.open("nested-rows")
    found = folder.evaluate(file, *options)
    assert (found["items"], found["accuracy"]) == (4, 1) and "does a spider have?" in folder.sent


def test_a_rubric_that_is_an_object_is_shown_with_each_level(folder):
    folder.open("nested-rows")
    done = cli("judge", folder.url, "--file=rubric-object.jsonl", "--set=prompt.style=full", "--json")
    assert [result["score"] for result in done.json["results"]] == [7] * 4
    assert "criteria: Is it true?\nscore1_description: False.\nscore5_description: True." in folder.sent


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_language_without_spaces_is_curated_as_english_is(folder, language):
    folder.open("unspaced-languages")
    assert "2  overlaps mine" in curate(f"traces-{language}.jsonl", f"suite-{language}.jsonl", code=2).err
    curate(f"traces-{language}.jsonl", None, "curate.single_share=0.5")
    assert len(read_lines("rows.jsonl")) == 4


def test_a_short_and_a_long_chinese_answer_make_no_pair(folder):
    folder.open("unspaced-languages")
    cli("draft", "answers.jsonl", "--judge", folder.url, "--sheet=review.csv", code=2)
    assert not folder.requests and not Path("review.csv").exists()


def test_verdicts_in_seven_more_forms_are_read(folder):
    folder.open("more-verdicts")
    suites = cli("score", "replies.jsonl", "--json").json["suites"]
    assert [suite["accuracy"] for suite in suites.values()] == [1] * 7


def test_deep_images_keep_their_contrast_and_losses_are_named(folder):
    folder.open("odd-images")
    notes = cli("judge", folder.url, "--file=items.jsonl", "--set=prompt.style=full").err
    pictures = {text.split()[5]: image for image, text in folder.parts()}
    assert all(np.ptp(np.asarray(pictures[number])) > 150 for number in "123")
    assert '"moving.gif" has an image of several frames' in notes and '"long-page.png" has a long image' in notes


def test_rows_of_several_annotators_are_votes_on_one_item(folder):
    folder.open("several-annotators")
    found = folder.evaluate("votes.csv")
    assert (found["items"], found["accuracy"]) == (4, 1) and "agree in 55.6% of 9 comparisons" in folder.done.err


def test_a_list_of_ratings_gives_their_mean(folder):
    folder.open("several-annotators")
    folder.evaluate("ratings.csv", "--scale", 1, 10, "--set=prompt.style=full", "--out=judged.jsonl")
    assert [row["label"] for row in read_lines("judged.jsonl")] == [9, 2, 9, 2]


def test_level_scores_are_ties(folder):
    folder.open("several-annotators")
    folder.evaluate("level-scores.jsonl", "--out=judged.jsonl")
    assert [row["label"] for row in read_lines("judged.jsonl")[::2]] == ["a", "a", "tie", "tie"]
    assert folder.done.err.count("2 rows count as ties") == 1


@pytest.mark.parametrize("spelling", ["tags", "brackets"])
def test_code_reaches_the_judge_unchanged(folder, spelling):
    folder.open("changed-code")
    folder.evaluate("code.jsonl", f"--set=prompt.verdicts={spelling}")
    assert "<video><source src='a.mp4'></video>" in folder.sent and "x[[1]]" in folder.sent
    assert "control token" not in folder.done.err
