"""Endpoints and recorded replies as teachers and judges."""

from pathlib import Path

import pytest

from flexjudge.records.items import Trace
from flexjudge.sources.files import read_items
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.here import here
from tests.support.services import free_port

FIRST = "<think>x</think><answer>9</answer><answer>2</answer>"
PAIR = {"id": "secret-id", "question": "q", "response_a": "good", "response_b": "bad", "label": "a", "scores": [9, 2]}


def evaluate(model, source="generated:images", code=0, limit=4):
    suites = f"evaluate.suites={{s: {{source: '{source}', limit: {limit}}}}}"
    return cli("evaluate", model, "--set", suites, "--json", code=code)


def distill(teacher, code=0):
    write_lines("prompts.jsonl", [PAIR])
    return cli(
        "distill", "--set", f"teacher.model={teacher}", "--set", "distill.prompts.source=prompts.jsonl", code=code
    )


def test_an_endpoint_is_asked_in_both_orders_and_sees_no_id():
    seen = []
    with endpoint(lambda request: seen.append(request) or completion(FIRST)) as url:
        distill(url)
    assert sorted(text_of(request).split("\n")[1] for request in seen) == ["A: bad", "A: good"]
    assert "secret-id" not in str(seen)
    shown = [
        (trace["response_a"], trace["label"], trace["scores"]) for trace in read_lines("build/distill/traces.jsonl")
    ]
    assert shown == [("good", "a", [9, 2]), ("bad", "b", [2, 9])]


@pytest.mark.parametrize(
    ("source", "part"), [("images", "image_url"), ("videos", "video_url"), ("sounds", "input_audio")]
)
def test_media_reaches_an_endpoint_without_its_file_name(source, part):
    seen = []
    with endpoint(lambda request: seen.append(request) or completion(FIRST)) as url:
        found = evaluate(url, f"generated:{source}").json["suites"]["s"]
    assert (found["accuracy"], found["order_consistency"]) == (0.5, 0)
    assert {request["messages"][-1]["content"][0]["type"] for request in seen} == {part}
    assert ".flexjudge" not in str(seen)


@pytest.mark.parametrize("kind", ["image", "video", "audio"])
def test_a_file_that_is_not_media_is_never_sent(kind):
    Path("notes.txt").write_text("private " * 100)
    seen = []
    with endpoint(lambda request: seen.append(request) or completion(FIRST)) as url:
        assert (
            "notes.txt cannot be read"
            in evaluate(url, write_lines("s.jsonl", [PAIR | {kind: "notes.txt"}]), code=2).err
        )
    assert not seen


def test_a_reply_that_was_cut_off_gives_no_verdict():
    with endpoint(lambda _: completion(FIRST, finish="length")) as url:
        found = evaluate(url).json["suites"]["s"]
    assert (found["cut_off"], found["unreadable"]) == (1, 1)


def test_an_endpoint_that_misbehaves_is_named(monkeypatch):
    monkeypatch.setattr("flexjudge.models.endpoint.retry.FIRST_WAIT", 0.001)
    with endpoint(lambda _: completion()) as url:
        assert "gave 0 choices" in distill(url, code=1).err
    url = f"http://127.0.0.1:{free_port()}/v1"
    assert f"The endpoint {url} failed" in distill(url, code=1).err
    assert not Path("build/distill/traces.jsonl").exists()


def test_an_empty_response_survives_the_traces_file():
    write_lines("empty.jsonl", [PAIR | {"response_b": ""}])
    cli("distill", "--set=distill.prompts.source=empty.jsonl")
    assert [t.response_b for t in read_items(here(), Path("build/distill/traces.jsonl"), Trace)] == ["", "good"]


def test_recorded_replies_teach_and_judge():
    recorded = write_lines("replies.jsonl", [{"id": "secret-id", "reply": FIRST}])
    distill(recorded)
    assert [trace["reply"] for trace in read_lines("build/distill/traces.jsonl")] == [FIRST]
    assert evaluate(recorded, "prompts.jsonl").json["suites"]["s"]["accuracy"] == 1
    assert "none of the prompts" in distill(write_lines("other.jsonl", [{"id": 7, "reply": FIRST}]), code=2).err
