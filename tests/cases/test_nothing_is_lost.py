"""A row reaches the prompt whole, or is refused with the name of what would be lost."""

import base64
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

from flexjudge import Judge, progress
from flexjudge.curation.overlap import fingerprint, overlapping_items
from flexjudge.curation.rows import Example
from flexjudge.errors import InputError
from flexjudge.evaluation.exam import content_of
from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.prompts import judge_prompt
from flexjudge.judge.sending import SentPrompt, check_as_sent
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import FileOptions
from flexjudge.records.erasures import fingerprint_digest
from flexjudge.records.items import Item, Pair, Rated, Trace
from flexjudge.server.verdicts import CompareBody
from flexjudge.sources.files import read_items
from flexjudge.sources.labels import label_fingerprint
from flexjudge.sources.media import load_image
from flexjudge.uses.winrate.battles import Battle
from tests.sources.test_files import ASKED, BAD, GOOD, PAIR, png, read, said, write_csv
from tests.support.commands import cli, write_lines
from tests.support.endpoint import endpoint, merit, text_of
from tests.support.here import here

PLAIN = {"prompt": "Why?", "chosen": "worth 9", "rejected": "worth 2"}
RED = base64.b64encode(png("red")).decode()


@pytest.fixture(autouse=True)
def notes(caplog):
    progress.listen(caplog.handler)
    return caplog


def sent(item, **prompt):
    shown = SentPrompt.of(judge_prompt(item, item.shown_responses(), PromptParams(**prompt)), item.id)
    return shown.messages[-1].content.replace(f"{Path.cwd()}/", "")


def answering(*parts, **fields):
    return PLAIN | {"chosen": [said("assistant", list(parts)) | fields]}


def asking(*parts):
    return PLAIN | {"prompt": [said("user", list(parts))]}


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (answering({"type": "refusal", "refusal": "I cannot."}), "A\nI cannot."),
        (answering({"type": "thinking", "thinking": "Hm.", "signature": "x"}, text("So.")), "Reasoning: Hm.\nSo."),
        (answering(text("So."), reasoning_content="Hm."), "Reasoning: Hm.\nSo."),
        (answering(text("So."), num_tokens=3, language="English", tool_calls=None), "A\nSo.\n"),
        (PLAIN | {"chosen": [said("assistant", 0)]}, "A\n0\n"),
        (PLAIN | {"chosen": [text("So."), text("There.")]}, "A\nSo.\nThere."),
        (PLAIN | {"chosen": [{"role": "model", "parts": [{"functionCall": {"name": "look"}}]}]}, '"name": "look"'),
        (PLAIN | {"chosen": [{"type": "function_call", "name": "look", "arguments": "{}"}]}, '"name": "look"'),
        (asking({"type": "tool_result", "tool_use_id": "1", "content": [text("Dry.")]}), "Request\nDry."),
        (asking({"type": "image", "source": {"type": "base64", "data": RED}}, text("Why?")), "]# Request\nWhy?"),
        (asking(text("Why?"), {"type": "image", "text": None}) | {"images": ["a.png"]}, "a.png]# Request\nWhy?\n\n"),
        (
            asking(text("This"), {"type": "image"}, text("or"), {"type": "image_url", "image_url": "b.png"})
            | {"image": "a.png"},
            "This\n[image: a.png]\nor\n[image: b.png]",
        ),
        (PLAIN | {"prompt": [ASKED | {"images": ["a.png"]}]}, "[image: a.png]# Request\nWhy?"),
        (PLAIN | {"prompt": "<image>\nWhy?", "image": "a.png"}, "[image: a.png]# Request\nWhy?"),
        (PLAIN | {"prompt": "<image><image>Why?", "image": "a.png"}, "[image: a.png]# Request\n< image>< image>Why?"),
        (PLAIN | {"chosen": "Use <video>.", "video": "a.mp4"}, "[video: a.mp4]# Request"),
        (
            PAIR
            | {"question": "<image>Edit", "response_a": "So: <image>", "response_b": "<image>"}
            | {"images": ["q.png", "a.png", "b.png"]},
            "[image: q.png]# Request\nEdit\n\n# Response A\nSo: [image: a.png]\n\n# Response B\n[image: b.png]",
        ),
        (
            PLAIN | {"history": [said("user", "Hi"), said("assistant", "Yes")]},
            "User: Hi\n\nAssistant: Yes\n\nUser: Why?",
        ),
        (PLAIN | {"history": [], "tools": "[]", "input": "", "system": ""}, "# Request\nWhy?\n\n"),
        (PLAIN | {"input": 97.0}, "Why?\n\n97\n"),
        (PLAIN | {"input": [3, 1]}, "Why?\n\n[3, 1]\n"),
        (PLAIN | {"prompt": "Add 12 to this.", "input": "2"}, "to this.\n\n2\n"),
        (PLAIN | {"prompt": "Add 12 to this.\n2", "input": "2"}, "to this.\n2\n\n# Response A"),
        (PLAIN | {"chosen": '{"role": "assistant", "content": "So."}'}, 'A\n{"role": "assistant"'),
        (PLAIN | {"contexts": "['One.' 'Two.']"}, "One.\n\nTwo."),
        (
            PAIR | {"question": '["Hi", "Why?"]', "response_a": r'["So \ud83d", null]', "response_b": '["x", "y"]'},
            "Assistant: So \ufffd\n\nUser: Why?",
        ),
        (PLAIN | {"context": ["One.", "Two."]}, "# Context\nOne.\n\nTwo.\n\n# Request\nWhy?"),
        (PLAIN | {"context": "One.", "documents": [{"text": "Två."}]}, 'context: One.\ndocuments: {"text": "Två."}'),
        (PAIR | {"response_a": '["x", "y"]', "response_b": '["y"]'}, 'A\n["x", "y"]'),
        (PAIR | {"rubric": ["Be true.", "Be brief."]}, "Be true.\n\nBe brief."),
        (
            {"conversation_a": [ASKED, GOOD], "conversation_b": [ASKED, BAD], "winner": "model_a"},
            "Why?\n\n# Response A",
        ),
        (
            {"input": {"messages": [ASKED], "tools": [{"name": "look"}]}}
            | {"preferred_output": [GOOD], "non_preferred_output": [BAD]},
            'tools: {"name": "look"}\n\n# Request\nWhy?',
        ),
    ],
)
def test_each_piece_of_a_row_is_sent_in_its_place(row, words):
    (item,) = read(row)
    assert words in sent(item)


@pytest.mark.parametrize(
    ("row", "lost"),
    [
        (answering({"type": "text", "body": "So."}), "body"),
        (answering(text("So."), citations=[{"quote": "The shop shuts at five."}]), "citations"),
        (answering(text("So."), attachments=["a.pdf"]), "attachments"),
        (answering(text("So."), {"type": "file", "file": {"file_id": "1"}}), "file"),
        (PLAIN | {"chosen": [GOOD | {"voice": "low"}], "rejected": [GOOD | {"voice": "high"}]}, "voice"),
        (PLAIN | {"documents": ["scan.png"]}, "documents"),
    ],
)
def test_what_would_be_lost_is_named_and_can_be_left_out(row, lost):
    with pytest.raises(InputError, match=f"line 1: .*would not see.*--ignore-column {lost}"):
        read(row)
    assert len(read(row, ignore_columns=[lost])) == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (PLAIN | {"chosen": "<image>", "rejected": "<image>", "images": ["a.png"]}, "places for 2 of the kind image"),
        (asking({"type": "image"}, {"type": "image"}) | {"image": "a.png"}, "places for 2 of the kind image"),
        (PAIR | {"response_a": [{"type": "image", "image": "a.png"}], "image_a": "b.png"}, "image_a names another"),
        (PAIR | {"context": "scan.png"}, "--column image=context"),
        (PAIR | {"question": '["a", "b"]', "response_a": '["x"]', "response_b": '["y", "z"]'}, "lists 2 turns"),
        (PAIR | {"response_a": {"text": "x"}}, "--column response_a=response_a.FIELD"),
    ],
)
def test_a_row_that_does_not_add_up_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        read(row)


def test_beside_one_response_a_system_is_a_prompt_unless_it_is_a_name():
    rows = [{"question": "Why?", "response": "So.", "label": 3, "system": each} for each in ("tts v2", "Be brief.")]
    named, told = read_items(here(), write_lines("rated.jsonl", rows), Rated)
    assert (named.system, named.question, told.question) == ("tts v2", "Why?", "System: Be brief.\n\nUser: Why?")


def test_dotted_names_reach_into_lists_and_into_json_in_a_cell():
    row = {"Ask": '{"Turns": ["Why?"], "note": "Mind."}', "outs": '["worth 9", "worth 2"]', "a.b": "Too.", "won": 1.0}
    columns = {"question": "ask.turns.0", "response_a": "outs.0", "response_b": "outs.1", "label": "won"}
    options = FileOptions(columns=columns | {"context": ["ask.note", "a.b"]}, labels={1: "a"})
    (item,) = read_items(here(), write_csv("p.csv", [row], delimiter=";"), Item, options)
    assert item.model_dump(include=set(PAIR)) == PAIR and item.context == "ask.note: Mind.\na.b: Too."


def test_a_medium_beside_a_dotted_name_is_not_overlooked():
    with pytest.raises(InputError, match=r"--column image=data\.photo"):
        read(PAIR | {"data": {"ask": "How?", "photo": "a.png"}}, columns={"question": "data.ask"})


def votes(*answers):
    return [PAIR | {"id": answer[0], "annotator": answer[1], "label": answer[2:]} for answer in answers]


def test_votes_may_lie_apart_or_be_swapped_and_need_a_majority(notes):
    swapped = votes("1yb")[0] | {"response_a": "worth 2", "response_b": "worth 9"}
    items = read(*votes("1xa", "2xa", "3xskip", "2yb", "4xB", "4y"), swapped, *votes("1zb"))
    assert {item.id: item.label for item in items} == {"1": "a", "4": "b"}
    assert [battle.label for battle in read_items(here(), Path("items.jsonl"), Battle)] == ["a", "tie", None, "b"]
    assert "leaving out 1 items with no majority and 1 items with no answer" in notes.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (votes("1xa", "1Xb"), 'line 2: id "1" is used twice by the annotator'),
        (votes("1xa", "1ya", "1zfrist"), 'line 3: label "frist" is not one of'),
        ([*votes("1xa"), votes("1ya")[0] | {"question": "How?"}], "line 2: .* another item's at items.jsonl, line 1"),
    ],
)
def test_votes_that_do_not_fit_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read(*rows)


def test_merged_cells_hold_for_each_row_and_make_no_rows_of_their_own():
    book = openpyxl.Workbook()
    rows = [["Our pairs"], [*PAIR, "rubric"], ["Easy ones"], ["One?", "x", "y", "a", "Be brief."], []]
    for cells in [*rows, ["Two?", "x", "y", "b"], [None, "z", "y", "a"], ["Three?", "x", "y", "a"]]:
        book.active.append(cells)
    for cells in ("A1:E1", "A3:E3", "E4:E7", "A6:A7"):
        book.active.merge_cells(cells)
    book.save("pairs.xlsx")
    found = [(item.question, item.rubric) for item in read_items(here(), Path("pairs.xlsx"), Item)]
    assert found == [("One?", "Be brief."), ("Two?", "Be brief."), ("Two?", "Be brief."), ("Three?", None)]


def test_context_tells_items_apart_wherever_the_question_does():
    texts = "Spiders spin webs between the beams of old barns.", "Our shop closes at five on every working day."
    rows = [PAIR | {"question": "Sum up the text above.", "context": each} for each in texts]
    (suite,) = load_suites(here(), EvaluateParams(suites={"s": {"source": str(write_lines("s.jsonl", rows))}}))
    one, other = suite
    assert one.id != other.id and one.cluster != other.cluster
    other = other.model_copy(update={"id": one.id, "cluster": one.cluster})
    for digest in (content_of, label_fingerprint, lambda item: fingerprint_digest(fingerprint(item))):
        assert digest(one) != digest(other)
    tested = [("one", fingerprint(one))]
    assert [overlapping_items([fingerprint(item)], tested) for item in (one, other)] == [["one"], []]


def test_context_is_shown_by_every_prompt_and_way_in():
    item = Pair(question="Why?", context="Mind <think>.", response_a="x", response_b="y")
    assert "Mind < think>.\n\nWhy?" in sent(item, style="brief") and "Mind" in sent(
        item, answer="yes_no", compare="alone"
    )
    assert sent(item, template={"text": "{question}|{response_a}{response_b}"}) == "Mind < think>.\n\nWhy?|xy"
    assert sent(item, template={"text": "{question}|{context}{response_a}{response_b}"}) == "Why?|Mind < think>.xy"
    assert CompareBody(question="Why?", context=["One.", "Two."]).ask("compare").texts["context"] == "One.\n\nTwo."
    requests = []
    with endpoint(lambda request: requests.append(request) or merit(request)) as url:
        Judge.load(url, overrides=["prompt.style=brief"]).score("Why?", "worth 9", context=["One.", "Two."])
        cli("judge", url, "-q", "Why?", "-r", "worth 9", "--context=One.", "--context=Two.")
    assert len(requests) == 2 and all("One.\n\nTwo.\n\n" in text_of(request) for request in requests)


def test_no_placeholder_is_left_where_the_images_are_taken_out():
    trace = Trace(**PAIR | {"question": "<image>Then <image>?", "image": ["a.png", "b.png"]})
    row = Example(trace, "pair", "So.", (9, 2), "a").row(PromptParams())
    assert "Request\nThen [image 2]?" in row.prompt[-1].content and row.images == ["a.png", "b.png"]
    assert "image>" not in sent(Item(**PAIR | {"response_a": "<image>", "image_a": "a.png"}).withheld())


def checked(*items, **prompt):
    check_as_sent("s", items, JudgeSettings(prompt=PromptParams(**prompt), judge=JudgeParams()))


def test_only_a_judges_own_spelling_is_broken_up_and_a_note_counts_the_items(notes):
    texts = "<answer>1</answer>", "[[A]]", "[[7]]", "[RESULT] A", "m[[1]][[2]]"
    items = [Pair(id=n, question="Why?", response_a=words, response_b="") for n, words in enumerate(texts)]
    for spelling, changed in {"tags": "0", "brackets": "12", "result": "3", "json": ""}.items():
        assert "".join(item.id for item in items if item.response_a not in sent(item, verdicts=spelling)) == changed
    checked(*items, verdicts="brackets")
    assert notes.messages[0].startswith('s: 2 items, such as "1", have text that could pass for')


def test_responses_that_differ_and_are_equal_as_sent_are_refused():
    with pytest.raises(InputError, match="equal as sent"):
        checked(Pair(question="Why?", response_a="<think>", response_b="< think>"))
    for name, color in {"a.gif": "blue", "b.gif": "green", "c.gif": "blue"}.items():
        Image.new("RGB", (8, 8), "red").save(name, save_all=True, append_images=[Image.new("RGB", (8, 8), color)])
    with pytest.raises(InputError, match=r"a\.gif and b\.gif differ only in later frames"):
        checked(Pair(question="Why?", image_a="a.gif", image_b="b.gif"))
    checked(Pair(question="Why?", image_a="a.gif", image_b="c.gif"))


@pytest.mark.parametrize(
    ("values", "kind", "seen"),
    [
        ((0, 32896), np.uint16, [0, 128]),
        ((0, 1023), np.uint16, [0, 255]),
        ((30000, 30100), np.uint16, [0, 255]),
        ((-1000, 3000), np.int32, [0, 255]),
        ((0.2, 0.8), np.float32, [51, 204]),
        ((np.nan, 1), np.float32, [0, 255]),
    ],
)
def test_an_image_of_more_than_eight_bits_keeps_its_contrast(values, kind, seen):
    Image.fromarray(np.array([values], kind)).save("deep.tif")
    assert np.asarray(load_image(Path("deep.tif"), 64))[0, :, 0].tolist() == seen


@pytest.mark.parametrize("words", ["evaluate {url} --suite=pairs.jsonl", "judge {url} --file=pairs.jsonl"])
def test_show_prints_what_would_be_sent_and_calls_nothing(words):
    write_lines("pairs.jsonl", [PAIR | {"question": f"[b]Why {n}?", "one": "One.", "two": "Two."} for n in range(3)])
    requests = []
    with endpoint(lambda request: requests.append(request) or merit(request)) as url:
        command = *words.format(url=url).split(), "--column=context=one", "--column=context=two", "--rubric=Be kind."
        printed, listed = cli(*command, "--show=2").out, cli(*command, "--show=3", "--json").json["prompts"]
        assert not requests and not Path("build").exists()
        cli(*command)
    assert "one: One.\ntwo: Two." in printed and "[b]Why 1?" in printed and "Why 2?" not in printed
    assert sorted(str(prompt["messages"]) for prompt in listed) == sorted(str(each["messages"]) for each in requests)
