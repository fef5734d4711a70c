"""`flexjudge traffic`, and what `erase` does to it."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from flexjudge.monitoring.traffic import now
from flexjudge.records.items import Candidates, Pair, Single
from flexjudge.sources.files import read_items
from tests.curation.test_unlabelled import prompts, teacher
from tests.support.commands import cli, read_lines
from tests.support.endpoint import endpoint
from tests.support.here import here
from tests.support.state import contents
from tests.support.traffic import answered, pair, questions, record, recorded, recording_server
from tests.support.verdict_server import data_url, picture

BECAUSE = "--reason=request 41"


def test_the_file_has_what_was_sent_and_no_verdict_and_moves_with_its_media():
    sent = pair(1, question='<b>"Größe"</b>\u2028\n=1+1', response_a="", reference="worth")
    record([answered(sent | {"image": [picture(), picture("blue")], "audio_b": b"sound"})])
    assert "1 item in 1 cluster" in cli("traffic", "--out=out/traffic.jsonl").out
    shutil.move("out", "moved")
    (item,) = read_items(here(), Path("moved/traffic.jsonl"), Pair)
    assert item.model_dump(include=set(sent)) == sent and item.id == recorded()[0].verdict.id
    assert [media.path.read_bytes() for media in item.all_media()] == [picture(), picture("blue"), b"sound"]
    assert not {"label", "verdict", "scores", "reasoning"} & set(Path("moved/traffic.jsonl").read_text().split('"'))


def test_a_file_holds_one_task_and_the_others_are_named():
    items = [pair(1), {"question": "One?", "response": "worth 2"}, {"question": "All?", "responses": ["a|b", "c"]}]
    with recording_server() as client:
        client.post("/v1/batch", json={"items": items})
    assert "1 item to score, which --task score writes" in cli("traffic", "--out=pairs.jsonl").out
    for task, kind, sent in (("score", Single, ["worth 2"]), ("rank", Candidates, ["a|b", "c"])):
        cli("traffic", "--out=items.jsonl", f"--task={task}")
        (item,) = read_items(here(), Path("items.jsonl"), kind)
        assert [response.text for response in item.shown_responses()] == sent
    assert sorted(path.name for path in Path().glob("[!.]*")) == ["items.jsonl", "pairs.jsonl"]


def test_an_item_that_several_versions_or_callers_had_is_written_once():
    record([answered(pair(1)), answered(pair(1), weights="cd" * 32), answered(pair(1, id="x"))])
    assert len(recorded()) == 3 and cli("traffic", "--out=t.jsonl", "--json").json["out"]["items"] == 1


def test_a_cluster_is_on_one_side_of_the_split_and_stays_there_as_traffic_grows():
    def split(numbers):
        worded = (pair(n, question=f"{start} {n}?") for n in numbers for start in ("Question", " question "))
        pictured = (pair(n, question=f"{word}?", image=picture((n, 0, 0))) for n in numbers for word in ("Who", "How"))
        record(map(answered, [*worded, *pictured]))
        cli("traffic", "--out=train.jsonl", "--pool=pool.jsonl", "--pool-share=0.3")
        return [[row["cluster"] for row in read_lines(f"{name}.jsonl")] for name in ("train", "pool")]

    (train, pool), (later_train, later_pool) = split(range(20)), split(range(20, 40))
    assert set(train) < set(later_train) and set(pool) < set(later_pool) and not set(later_train) & set(later_pool)
    assert len(set(later_train + later_pool)) == 80 and 15 <= len(set(later_pool)) <= 33


def test_what_has_expired_is_left_out_and_removed_with_no_server_running():
    ages = [answered(pair(days), time=now() - timedelta(days=days)) for days in (40, 10, 1)]
    record(ages)
    assert cli("traffic", "--out=t.jsonl", "--json").json["out"]["items"] == len(recorded()) == 2
    assert cli("traffic", "--out=t.jsonl", "--days=7", "--json").json["out"]["items"] == 1


def test_a_question_that_no_file_can_hold_is_left_out():
    record([answered(pair(1)), answered(pair(2, question="[{'role': 'user'} {'oops"))])
    record([answered(pair(3, context="scan.png"))])
    assert cli("traffic", "--out=t.jsonl").err.count("looks like a chat") == 2
    assert [item.question for item in read_items(here(), Path("t.jsonl"), Pair)] == ["Question 1?"]


def test_a_callers_text_neither_names_a_medium_nor_spoils_the_file():
    def chat(*parts):
        return json.dumps([{"role": "user", "content": [*parts]}])

    Path("own.png").write_bytes(picture())
    words, places = {"type": "text", "text": "Kept?"}, ("own.png", "../other.png", "http://127.0.0.1/a.png")
    named = [chat({"type": "image", "image": place}, words) for place in (*places, data_url(picture()))]
    sent = [pair(1, question=text) for text in (*named, chat({"type": "text", "text": ""}), chat(words))]
    sent.append(pair(2, response_a=named[0], response_b=chat(words)))
    sent.append(pair(3, response_a="<image>", response_b="<image>!", image=[picture(), picture("blue")]))
    record(map(answered, sent))
    assert cli("traffic", "--out=t.jsonl").err.count("leaving out") == len(sent) - 1
    assert [(item.question, item.all_media()) for item in read_items(here(), Path("t.jsonl"), Pair)] == [("Kept?", ())]


def test_a_damaged_request_is_left_out_and_not_quoted():
    record([answered(pair(1)), answered(pair(2, image=picture())), answered(pair(3))])
    paths = sorted(here().store.path("traffic/flexjudge").iterdir())
    paths[0].write_text('{"verdict": "Private"}')
    next(path for path in paths if path.suffix != ".json").write_text("other bytes")
    done = cli("traffic", "--out=t.jsonl")
    assert [row["question"] for row in read_lines("t.jsonl")] == ["Question 3?"]
    assert "damaged" in done.err and "Private" not in done.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out=t.csv"], "must end in .jsonl"),
        (["--out=t.jsonl", "--pool=./t.jsonl"], "a file of its own"),
        (["--out=t.jsonl", "--pool-share=0.2"], "goes with --pool"),
        (["--out=t.jsonl", "--pool=p.jsonl", "--pool-share=1"], "under 1"),
        (["--out=t.jsonl", "--pool=p.jsonl"], "would be empty"),
        (["--out=t.jsonl", "--days=nan"], "over 0"),
        (["--out=t.jsonl", "--days=1"], "Raise --days"),
        (["--out=t.jsonl", "--task=rank"], "Give --task compare"),
        (["--out=t.jsonl", "--set=registry.name=other"], "--record SHARE"),
        (["--out=own.jsonl"], "own-media holds other files"),
    ],
)
def test_a_bad_request_writes_nothing_and_names_the_way_out(words, message):
    record([answered(pair(1), time=now() - timedelta(days=2))])
    Path("own-media").mkdir(), Path("own-media/photo.jpg").touch()
    assert message in cli("traffic", *words, code=2).err and not list(Path().glob("*.jsonl"))


def holders(trace):
    return [name for name, data in contents(here().home).items() if trace in data]


@pytest.mark.parametrize("by", ["its content's id", "its caller's id"])
def test_erase_reaches_a_recorded_request_and_it_is_not_recorded_again(by):
    sent = pair(1, question="Is Ann ill?", id="ticket-1", image=data_url(picture("green")))
    record([answered(sent), answered(sent | {"id": "retry-1"}), answered(pair(2))])
    record([answered(sent)], "other")
    cli("traffic", "--out=t.jsonl")
    name = "ticket-1" if by == "its caller's id" else recorded()[0].verdict.id
    assert "recorded requests" in cli("erase", name, BECAUSE, "--dry-run").out and len(recorded()) == 3
    assert cli("erase", name, BECAUSE, "--dry-run", "--json").json["requests"] == 3
    assert cli("erase", name, BECAUSE, "--json").json["requests"] == 3
    assert not holders(b"Is Ann ill?") and not holders(picture("green")) and questions() == ["Question 2?"]
    assert record([answered(sent | {"id": "again"})])["dropped"] == 1
    cli("traffic", "--out=t.jsonl")
    assert len(read_lines("t.jsonl")) == 1 and not Path("t-media").exists()
    assert cli("erase", name, BECAUSE, "--json").json["requests"] == 0


@pytest.fixture
def distilled(factory):
    record(map(answered, prompts()), factory.name)
    cli("traffic", "--out=traffic.jsonl")
    with endpoint(teacher) as url:
        factory.configure(teacher={"model": url, "revision": "1"}, distill={"prompts": {"source": "traffic.jsonl"}})
        yield factory


def test_the_file_is_distilled_and_curated_as_it_is_but_for_what_was_erased_since(distilled):
    cli("erase", "p1", BECAUSE)
    done = cli("distill", "--json")
    assert done.json["prompts"]["rows"] == 23 and "ignoring" not in done.err
    assert cli("curate", "--json").json["rows"]["rows"] == 8


def test_a_profile_takes_both_files_of_a_split_and_nothing_in_the_pool_is_trained_on(distilled):
    cli("traffic", "--out=traffic.jsonl", "--pool=pool.jsonl", "--pool-share=0.2")
    pool = "--set=evaluate.pools.live={source: pool.jsonl, labels: disputes.csv}"
    cli("distill", pool)
    summary = cli("curate", pool, "--set=curate.rows=4", "--json").json
    assert "live" in summary["checked_against"] and "overlaps live" not in summary["dropped"]


@pytest.mark.slow
def test_erasing_a_callers_id_reaches_the_version_that_was_trained_on_the_request(distilled, embedded):
    distilled.version()
    trained = {row["id"] for row in read_lines("build/curate/rows.jsonl")}
    question = next(row["question"] for row in read_lines("traffic.jsonl") if row["id"] in trained)
    sent_as = next(row["id"] for row in prompts() if row["question"] == question)
    assert len(holders(question.encode())) > 1
    assert [use["version"] for use in cli("erase", sent_as, BECAUSE, "--json").json["trained_on"]] == [1]
    assert not holders(question.encode())
    cli("audit", "v1")
