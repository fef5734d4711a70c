"""What a server keeps, and that its callers never pay for it."""

import os
import threading
from datetime import timedelta
from pathlib import Path

import pytest

from flexjudge.errors import InputError
from flexjudge.monitoring import recording
from flexjudge.monitoring.traffic import now
from flexjudge.params.serving import ServingParams
from flexjudge.release.followers.kserve.resources import inference_service
from flexjudge.server import address, run, served
from flexjudge.store.folder import FolderStore
from tests.release.test_kserve import RUNTIME
from tests.support import knative
from tests.support.commands import cli, read_lines
from tests.support.here import here
from tests.support.services import eventually, needs_services
from tests.support.traffic import answered, pair, questions, record, recorded, recording_server
from tests.support.verdict_server import WEIGHTS, data_url, metric, picture


def test_a_request_is_kept_with_its_media_and_verdict_under_the_id_in_its_reply():
    with recording_server() as client:
        reply = client.post("/v1/compare", json=pair(1, image=data_url(picture()), rubric="Be fair.")).json()
    (kept,) = recorded()
    assert (kept.verdict.id, kept.verdict.outcome, kept.version, kept.weights) == (reply["id"], "a", "v3", WEIGHTS)
    assert kept.texts == pair(1, rubric="Be fair.") and kept.result["scores"] == reply["scores"]
    assert picture() in [path.read_bytes() for path in here().store.path("traffic/flexjudge").iterdir()]


def test_every_task_of_a_batch_is_kept_but_no_item_that_failed():
    items = [
        pair(1),
        {"question": "One?", "response": "worth 2"},
        {"question": "All?", "responses": ["worth 1", "worth 2", "worth 3"]},
        {"question": "Unread?", "response_a": "x", "response_b": "y"},
        pair("endless"),
    ]
    with recording_server() as client:
        client.post("/v1/batch", json={"items": items})
    found = [(kept.verdict.task, kept.verdict.outcome) for kept in recorded()]
    assert found == [("compare", "a"), ("score", "fail"), ("rank", "ranked"), ("compare", None)]


def test_nothing_is_kept_by_default():
    with recording_server(record=ServingParams().record) as client:
        assert client.post("/v1/compare", json=pair(1)).status_code == 200
    assert not Path(".flexjudge").exists()


def test_the_share_is_kept_and_each_replica_draws_the_same_whatever_the_verdict():
    for name, verdict in (("one", "a"), ("two", "tie")):
        record((answered(pair(n), verdict) for n in range(1000)), name, record=0.05)
    assert 35 <= len(questions("one")) <= 65 and sorted(questions("one")) == sorted(questions("two"))


def test_a_request_that_comes_again_is_kept_once_also_after_a_restart():
    assert record([answered(pair(1))] * 2)["repeated"] == record([answered(pair(1))])["repeated"] == 1
    assert len(recorded()) == 1


def test_a_callers_id_is_in_no_name_and_no_record_and_does_not_change_the_items():
    record([answered(pair(1, id="../ann@example.org")), answered(pair(1)), answered(pair(2, id="../ann@example.org"))])
    first, second, third = (kept.verdict.id for kept in recorded())
    assert first == second != third
    assert not any("ann@" in f"{path}{path.read_text()}" for path in Path(".flexjudge").rglob("*.json"))


def test_the_oldest_make_room_at_either_cap():
    record((answered(pair(n)) for n in range(5)), record_requests=3)
    assert questions() == ["Question 2?", "Question 3?", "Question 4?"]
    large = [answered(pair(n, audio=bytes([n]) * 400_000)) for n in range(5, 8)]
    fates = record([*large, answered(pair(8, audio=bytes(1_000_001)))], record_megabytes=1)
    assert questions() == ["Question 6?", "Question 7?"] and fates["dropped"] == 1
    assert sum(here().store.sizes("traffic").values()) <= 10**6


@pytest.mark.parametrize(("first", "then"), [(2, 30), (30, 2)])
def test_a_server_removes_what_has_expired_by_its_own_days_or_the_writers(first, then):
    ages = [answered(pair(days, image=picture()), time=now() - timedelta(days=days)) for days in (3, 1)]
    record(ages, record_days=first)
    record([], record_days=then)
    assert questions() == ["Question 1?"] and len(here().store.sizes("traffic")) == 2


def test_an_idle_server_goes_on_removing_what_expires(monkeypatch):
    monkeypatch.setattr(recording, "_SWEEP_SECONDS", 0.02)
    with recording_server(record_days=0.2 / 86400) as client:
        client.post("/v1/compare", json=pair(1))
        eventually(lambda: metric(client, "flexjudge_sampled_total", fate="kept") and not recorded(), 10)


def test_the_draft_of_a_killed_server_is_removed():
    record([answered(pair(1))])
    old, new = (here().store.path(f"traffic/flexjudge/.{name}.partial") for name in ("old", "new"))
    old.touch(), new.touch(), os.utime(old, (0, 0))
    record([])
    assert new.exists() and not old.exists()


def test_a_store_that_hangs_delays_no_verdict_and_holds_only_so_much(monkeypatch):
    freed = threading.Event()
    monkeypatch.setattr(FolderStore, "sizes", lambda *_: freed.wait(60) and {})
    monkeypatch.setattr(recording, "_WAITING_REQUESTS", 2)
    with recording_server() as client:
        assert [client.post("/v1/compare", json=pair(n), timeout=5).json()["verdict"] for n in range(5)] == ["a"] * 5
        assert metric(client, "flexjudge_sampled_total", fate="dropped") == 3
        freed.set()
        eventually(lambda: metric(client, "flexjudge_sampled_total", fate="kept") == 2, 10)


def test_a_store_that_hangs_does_not_keep_the_server_from_ending(monkeypatch):
    freed, listed = threading.Event(), []
    monkeypatch.setattr(FolderStore, "sizes", lambda *_: listed.append(freed.wait(30)) or {})
    monkeypatch.setattr(recording, "_CLOSING_SECONDS", 0.05)
    monkeypatch.setenv("FLEXJUDGE_STORE", "store")
    with run.recording(here(), "flexjudge", ServingParams(record=1)):
        pass
    assert not listed
    freed.set()


def test_a_broken_store_fails_no_verdict_is_logged_once_and_is_used_when_mended(monkeypatch):
    logged = []
    monkeypatch.setattr(recording.progress.log, "error", logged.append)
    monkeypatch.setenv("FLEXJUDGE_STORE", "store")
    Path("store").touch()
    with recording_server() as client:
        assert [client.post("/v1/compare", json=pair(n)).json()["verdict"] for n in range(3)] == ["a"] * 3
        eventually(lambda: metric(client, "flexjudge_sampled_total", fate="failed") == 3, 10)
        Path("store").unlink()
        client.post("/v1/compare", json=pair(3))
    assert questions() == ["Question 3?"]
    assert len(logged) == 1 and "not being recorded" in logged[0] and "Question" not in logged[0]


@needs_services
def test_requests_are_kept_capped_written_out_and_erased_on_s3(s3):
    record((answered(pair(n, image=picture(), id=f"ticket-{n}")) for n in range(4)), record_requests=3)
    cli("erase", "ticket-3", "--reason=request 41")
    cli("traffic", "--out=traffic.jsonl")
    rows = read_lines("traffic.jsonl")
    assert sorted(row["question"] for row in rows) == ["Question 1?", "Question 2?"]
    assert Path(rows[0]["image"][0]).read_bytes() == picture()


@pytest.fixture
def serve(monkeypatch):
    """Runs `flexjudge serve` on a server that answers one request and ends."""
    on_loopback = address.bound(address.Access("127.0.0.1"), 0)
    monkeypatch.setattr(address, "bound", lambda *_: on_loopback)
    monkeypatch.setattr(served, "find_served", lambda *_: None)
    monkeypatch.setattr(run, "serve", lambda *given: given[-1] and given[-1].offer(answered(pair(1))))
    return cli


@pytest.mark.parametrize(
    ("words", "kept"),
    [([], 0), (["--record=1"], 1), (["--set=serving.record=1"], 1), (["--set=serving.record=1", "--record=0"], 0)],
)
def test_the_option_or_the_profile_turns_it_on_and_the_server_says_so(serve, words, kept):
    assert ("Recording 100% of the requests for 30 days" in serve("serve", *words).err) == bool(kept)
    assert len(recorded()) == kept


@pytest.mark.parametrize("share", ["5", "-0.1", "nan"])
def test_a_share_out_of_range_is_refused(share):
    assert "from 0 to 1" in cli("serve", f"--record={share}", code=2).err


def test_a_tiny_share_is_read_as_a_number(serve):
    assert "Recording 0.001%" in serve("serve", "--record=0.00001").err


def pod(uri="s3://judges/store/checkpoints/ab", **settings):
    return knative.pod_of(RUNTIME, inference_service(ServingParams(**settings), 1, "ab", uri, None, "judge"))


def test_a_pod_on_kserve_is_told_the_store_and_the_profiles_caps(serve):
    made = pod(record=1, record_days=7, record_requests=9)
    (container,) = made["containers"]
    assert {"name": "FLEXJUDGE_STORE", "value": "s3://judges/store"} in container["env"] and not knative.refused(made)
    assert container["envFrom"] == [{"secretRef": {"name": "flexjudge-recorder", "optional": True}}]
    assert "for 7 days, up to 9 of them" in serve(*container["command"][1:], *container["args"]).err
    assert len(recorded("judge")) == 1


def test_a_pod_that_does_not_record_gets_no_way_to_the_store():
    assert "FLEXJUDGE_STORE" not in str(pod()) and "envFrom" not in str(pod())


def test_a_store_on_a_volume_is_refused_for_recording_on_kserve():
    with pytest.raises(InputError, match="needs a store in a bucket"):
        pod("pvc://judges/store/checkpoints/ab", record=0.1)
