"""The routes that judge."""

import errno
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flexjudge import Judge, progress
from flexjudge.errors import ServiceError
from flexjudge.judge.asks import NoSpaceError
from flexjudge.judge.remote import VerdictClient
from flexjudge.params.judge import PromptParams
from flexjudge.records.items import Item
from flexjudge.release.followers.kserve.smoke import smoke_failure
from tests.support.endpoint import completion, merit
from tests.support.services import eventually
from tests.support.tiny import SETTINGS
from tests.support.verdict_server import WEIGHTS, Merit, data_url, engine_answering, metric, picture, verdict_server

PAIR = {"question": "Which?", "response_a": "worth 3", "response_b": "worth 8"}


def test_a_verdict_names_the_version_and_weights_that_gave_it():
    model = Merit()
    with verdict_server(model) as client:
        guided = {"rubric": "Be terse.", "reference": "Eight.", "image": data_url(picture()), "votes": 2}
        reply = client.post("/v1/compare", json=PAIR | guided).json()
        scored = client.post("/v1/score", json={"question": "q", "response": "worth 40", "scale": [0, 50]}).json()
        ranked = client.post("/v1/rank", json={"question": "q", "responses": ["worth 5", "worth 2", "worth 9"]}).json()
    assert (reply["verdict"], reply["scores"], reply["orders_agree"], reply["replies"]) == ("b", [3, 8], True, 4)
    assert "Be terse." in model.prompts[0] and "Eight." in model.prompts[0] and model.media[0] == [picture()]
    assert scored["score"] == 40 and ranked["ranking"] == [2, 0, 1]
    assert all((found["version"], found["weights"]) == ("v3", WEIGHTS) for found in (reply, scored, ranked))


def test_a_verdict_and_the_health_route_name_the_engine():
    with verdict_server() as client:
        assert client.post("/v1/compare", json=PAIR).json()["engine"] == "transformers"
    with engine_answering(lambda _, body: merit(body)) as engine:
        on_vllm = verdict_server(engine=engine, settings=SETTINGS.changed("vllm"))
        with on_vllm as client:
            assert client.post("/v1/compare", json=PAIR).json()["engine"] == "vllm"
            health = client.get("/health").json()
    assert health == {"status": "ok", "version": "v3", "weights": WEIGHTS, "engine": "vllm", "problem": None}


def test_what_vllm_writes_after_a_verdict_changes_nothing():
    def going_on(_, body):
        verdict = merit(body)[1]["choices"][0]["message"]["content"]
        return completion(f"{verdict}\nOr <answer>1</answer><answer>1</answer>", finish="length")

    with (
        engine_answering(going_on) as engine,
        verdict_server(engine=engine, settings=SETTINGS.changed("vllm")) as client,
    ):
        assert client.post("/v1/compare", json=PAIR).json()["scores"] == [3, 8]


def test_one_bad_item_in_a_batch_fails_alone():
    items = [
        PAIR,
        {"question": "q", "response_a": "only one"},
        PAIR | {"image": data_url(picture()[:60])},
        {"question": "q", "response": "worth 7"},
        PAIR | {"question": "endless"},
        PAIR | {"audio": data_url(b"", "audio/wav")},
        PAIR | {"imgae": "misspelt"},
        "no object",
        {"question": "q", "response": "worth 7", "scale": [5, 1]},
        {"question": "q", "responses": ["worth 1", "worth 2"]},
        PAIR,
    ]
    with verdict_server() as client:
        results = client.post("/v1/batch", json={"items": items}).json()["results"]
    assert [result.get("status") for result in results] == [None, 422, 422, None, 413, 422, 422, 422, 422, None, None]
    assert (results[0]["verdict"], results[3]["score"], results[9]["ranking"]) == ("b", 7, [1, 0])
    assert "response_b is missing" in results[1]["error"] and "imgae" in results[6]["error"]
    assert results[2]["error"].startswith("image cannot be read") and results[10] == results[0]


def test_concurrent_requests_share_a_batch_and_one_that_crashes_it_fails_alone(monkeypatch):
    logged = []
    monkeypatch.setattr(progress.log, "error", logged.append)
    model = Merit()
    model.open.clear()
    bodies = [PAIR | {"response_a": f"worth {n}"} for n in range(1, 8)] + [PAIR | {"question": "private crash"}]
    with verdict_server(model) as client, ThreadPoolExecutor(9) as pool:
        pool.submit(client.post, "/v1/compare", json=PAIR)
        eventually(lambda: model.batches)
        replies = [pool.submit(client.post, "/v1/compare", json=body) for body in bodies]
        eventually(lambda: metric(client, "flexjudge_queue_items") == 9)
        model.open.set()
        assert [reply.result().json()["scores"][0] for reply in replies[:-1]] == list(range(1, 8))
        assert replies[-1].result().status_code == 500
    assert max(model.batches) >= 8
    assert "RuntimeError" in logged[0] and "private" not in logged[0] + replies[-1].result().text


def test_the_metrics_count_the_gates_health_figures_by_version():
    bodies = [PAIR, PAIR | {"question": "biased"}, PAIR | {"response_b": "worth 3"}, PAIR | {"question": "rambling"}]
    with verdict_server() as client:
        for body in [*bodies, PAIR | {"votes": 0}]:
            client.post("/v1/compare", json=body)
        client.post("/private-path", json={})
        names = "verdicts", "replies", "unreadable_replies", "cut_off_replies", "ties", "order_disagreements"
        counts = [metric(client, f"flexjudge_{name}_total", version="v3", task="compare") for name in names]
        assert counts == [4, 8, 2, 2, 2, 2]
        assert metric(client, "flexjudge_request_seconds_count", version="v3", route="/v1/compare") == 4
        assert metric(client, "flexjudge_requests_total", status="422") == 1
        assert "private" not in client.get("/metrics").text


def test_nothing_that_was_judged_stays_on_disk(monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").absolute()))
    model = Merit()
    with verdict_server(model) as client:
        for question in ("Which?", "endless"):
            client.post("/v1/compare", json=PAIR | {"question": question, "image": data_url(picture())})
        client.post("/v1/compare", json=PAIR | {"image": data_url(picture()[:60])})
        assert client.post("/v1/compare", json=PAIR | {"smiles": "CCO"}).is_success and model.media[-1]
        assert list(Path().rglob("*")) == [Path("temporary")]


def test_an_image_that_cannot_be_written_fails_alone_and_leaves_nothing(monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").absolute()))
    large, write = picture(size=(900, 900)), Path.write_bytes

    def until_full(path, content):
        write(path, content[:1000])
        if len(content) > 1000:
            raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(Path, "write_bytes", until_full)
    model, small = Merit(), PAIR | {"image": data_url(picture())}
    model.open.clear()
    with verdict_server(model) as client, ThreadPoolExecutor() as pool:
        other = pool.submit(client.post, "/v1/compare", json=small)
        eventually(lambda: model.batches)
        refused = client.post("/v1/compare", json=PAIR | {"image": data_url(large)})
        assert refused.status_code == 507 and "No space left" in refused.text and str(Path.cwd()) not in refused.text
        assert len(list(Path("temporary").glob("*/*"))) == 1
        model.open.set()
        assert other.result().json()["verdict"] == "b"
        items = [PAIR | {"image": data_url(large)}, small]
        failed, judged = Judge.load(str(client.base_url)).batch(items, return_errors=True)
        assert isinstance(failed, NoSpaceError) and judged.verdict == "b"
    assert not list(Path("temporary").iterdir())


def test_a_ranking_by_pairs_is_refused_where_it_would_hold_the_model_for_too_long():
    by_pairs = SETTINGS.model_copy(update={"prompt": PromptParams(style="brief", rank="pairs")})
    body = {"question": "q", "responses": [f"worth {n}" for n in range(10)]}
    with verdict_server(settings=by_pairs) as client:
        assert client.post("/v1/rank", json=body).json()["ranking"][0] == 9
        refused = client.post("/v1/rank", json=body | {"votes": 16})
    assert refused.status_code == 422 and "1,440 replies" in refused.text


def test_the_smoke_test_needs_the_right_verdict_from_the_right_weights():
    Path("red.png").write_bytes(picture())
    known, model = Item(**PAIR, image="red.png", label="b"), Merit()
    with verdict_server(model) as client:
        url = f"{client.base_url}/v1"
        assert smoke_failure(VerdictClient(url), WEIGHTS, SETTINGS, known) is None
        assert model.media == [[picture()]] * 18
        assert "misjudged" in smoke_failure(
            VerdictClient(url), WEIGHTS, SETTINGS, known.model_copy(update={"label": "a"})
        )
        with pytest.raises(ServiceError, match="other weights"):
            smoke_failure(VerdictClient(url), "cd" * 32, SETTINGS, known)
