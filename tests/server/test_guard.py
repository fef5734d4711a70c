"""Who may call the server, and what it refuses."""

import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from random import Random
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from PIL import Image

from flexjudge.judge import limits
from tests.server.test_verdicts import PAIR
from tests.support.commands import cli
from tests.support.endpoint import http_server
from tests.support.services import eventually, free_port
from tests.support.verdict_server import Merit, data_url, picture, verdict_server

JSON = {"Content-Type": "application/json"}


def test_every_route_but_health_needs_the_token():
    with verdict_server(token="sesame") as client:
        right = {"Authorization": "Bearer sesame"}
        paths = client.get("/openapi.json", headers=right).json()["paths"]
        routes = [(method, path) for path in paths for method in paths[path]] + [("get", "/openapi.json")]
        for wrong in ("", "Bearer", "Bearer sesam", "Basic sesame", "sesame", b"Bearer \xe9"):
            replies = {path: client.request(way, path, headers={"Authorization": wrong}) for way, path in routes}
            assert [path for path, reply in replies.items() if reply.status_code != 401] == ["/health"]
        assert client.post("/v1/compare", json=PAIR, headers=right).json()["verdict"] == "b"
        proxied = ({limits.PROXIED_AUTHORIZATION: f"Bearer {token}"} for token in ("sesame", "other"))
        assert [client.get("/v1/models", headers=headers).status_code for headers in proxied] == [200, 401]


def test_off_loopback_it_starts_only_where_callers_are_checked(monkeypatch):
    def refusal(*words):
        return cli("serve", "absent", "--port", free_port(), *words, code=2).err

    assert "Set FLEXJUDGE_SERVE_TOKEN" in refusal("--host=0.0.0.0")
    assert "neither a version" in refusal("--host=0.0.0.0", "--behind-gateway")
    assert "neither a version" in refusal("--host=localhost")
    monkeypatch.setenv("FLEXJUDGE_SERVE_TOKEN", " ")
    assert "Set FLEXJUDGE_SERVE_TOKEN" in refusal("--host=0.0.0.0")
    monkeypatch.setenv("FLEXJUDGE_SERVE_TOKEN", "sesame")
    assert "neither a version" in refusal("--host=0.0.0.0")


def test_a_taken_port_and_a_hosted_judge_are_refused_plainly():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in cli("serve", "--port", taken.getsockname()[1], code=2).err
    Path("hosted").mkdir()
    Path("hosted/flexjudge.json").write_text("{}")
    assert "no weights to serve" in cli("serve", "hosted", "--port", free_port(), code=2).err


def test_a_request_cannot_make_it_read_a_file_or_fetch_a_url():
    file, fetched, model = Path("red.png").absolute(), [], Merit()
    file.write_bytes(picture())
    with http_server(lambda *call: fetched.append(call) or (200, picture())) as site, verdict_server(model) as client:
        for place in (str(file), file.name, file.as_uri(), f"{site}/red.png", f"data:;base64,{file}"):
            for field in ("image", "image_a", "video", "audio_b"):
                assert client.post("/v1/compare", json=PAIR | {field: place}).status_code == 422
                batch = client.post("/v1/batch", json={"items": [PAIR | {field: [place]}]})
                assert batch.json()["results"][0]["status"] == 422
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{site}/clip.ts\n#EXT-X-ENDLIST\n".encode()
        assert client.post("/v1/compare", json=PAIR | {"video": data_url(playlist, "video/mp4")}).status_code == 422
    assert not fetched and not model.batches


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"votes": limits.VOTES + 1}, 422, "votes"),
        ({"response_a": "x" * (limits.TEXT_CHARACTERS + 1)}, 413, "response_a is over the limit"),
        ({"image": [data_url(picture())] * (limits.MEDIA_PER_ITEM + 1)}, 422, "at most 16 media"),
        ({"image": data_url(picture(1, (8000, 8000), mode="1"))}, 413, "pixels"),
        ({"image": data_url(picture(kind="EPS"))}, 422, "not an image in one of JPEG"),
        ({"question": "half a pair \ud83d"}, 422, "question"),
        ({"\ud83d": float("nan")}, 422, ""),
        ({"smiles": "C1CC"}, 422, "not a valid molecule"),
    ],
)
def test_what_is_past_a_limit_is_refused_without_the_model(change, status, cause):
    model = Merit()
    with verdict_server(model) as client:
        reply = client.post("/v1/compare", content=json.dumps(PAIR | change), headers=JSON)
    assert reply.status_code == status and cause in reply.json()["error"] and len(reply.text) < 300
    assert not model.batches


def test_a_body_that_is_not_json_is_told_so():
    with verdict_server() as client:
        as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
        assert "Content-Type" in client.post("/v1/compare", content=json.dumps(PAIR), headers=as_curl_sends_it).text
        assert "not valid JSON" in client.post("/v1/compare", content="{", headers=JSON).text
        assert client.post("/v1/batch", content="[" * 100_000, headers=JSON).is_client_error


def test_a_large_body_is_refused_however_it_is_sent():
    megabytes = [b" " * 2**20] * (limits.BODY_BYTES // 2**20 + 1)
    with verdict_server() as client:
        assert client.post("/v1/compare", content=iter(megabytes), headers=JSON).status_code == 413
        # This client sends its whole body before it reads, and asks for the connection to be closed.
        with pytest.raises(HTTPError, match="413"):
            urlopen(Request(f"{client.base_url}/v1/compare", b"".join(megabytes), JSON))
        with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=3) as connection:
            connection.sendall(b"POST /v1/compare HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
            assert b" 413 " in connection.recv(100)


def test_stalled_uploads_take_no_place_in_the_queue_and_time_out(monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_SECONDS", 1)
    with verdict_server(queue=1) as client, ExitStack() as held:
        stalled = [held.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port))) for _ in range(4)]
        for connection in stalled:
            connection.sendall(b"POST /v1/compare HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n{")
        assert client.get("/health").is_success and client.post("/v1/compare", json=PAIR).is_success
        assert all(b" 408 " in connection.recv(100) for connection in stalled)


def test_with_no_token_it_answers_only_to_the_names_of_this_machine():
    model = Merit()
    with verdict_server(model) as client:
        for host in ("judge.example", "localhost.example:8000", "127.0.0.1.example", "192.0.2.1", "[", ""):
            replies = [client.get(route, headers={"Host": host}) for route in ("/v1/models", "/metrics", "/health")]
            replies.append(client.post("/v1/compare", json=PAIR, headers={"Host": host}))
            assert {reply.status_code for reply in replies} == {421} and "--behind-gateway" in replies[0].text
        assert not model.batches
        for host in ("localhost", "LOCALHOST:9000", "judge.localhost", "127.0.0.1:1", "[::1]:8000"):
            assert client.post("/v1/compare", json=PAIR, headers={"Host": host}).is_success


@pytest.mark.parametrize("checked", [{"token": "sesame"}, {"behind_gateway": True}])
def test_where_callers_are_checked_it_answers_to_any_name(checked):
    with verdict_server(**checked) as client:
        assert client.get("/health", headers={"Host": "192.0.2.1:8080"}).is_success
        headers = {"Host": "flexjudge.team.example", "Authorization": "Bearer sesame"}
        assert client.post("/v1/compare", json=PAIR, headers=headers).is_success


@pytest.mark.parametrize("override", ["judge.engine=vllm", "Prompt.style=full", " judge={max_model_len: 9}"])
def test_a_versions_own_settings_cannot_be_overridden(override):
    assert "settings that it was gated with" in cli("serve", "absent", "--set", override, code=2).err
    assert (
        "neither a version" in cli("serve", "absent", "--port", free_port(), "--set=evaluate.batch_size=4", code=2).err
    )


def test_at_ten_times_its_queue_it_refuses_the_excess_at_once_and_recovers():
    model = Merit()
    model.open.clear()
    with verdict_server(model, queue=4) as client, ThreadPoolExecutor(40) as pool:
        replies = [pool.submit(client.post, "/v1/compare", json=PAIR) for _ in range(40)]
        eventually(lambda: sum(reply.done() for reply in replies) == 36)
        assert client.get("/health").is_success
        model.open.set()
        assert sorted(reply.result().status_code for reply in replies) == [200] * 4 + [429] * 36
        assert all(reply.result().headers["Retry-After"] for reply in replies if not reply.result().is_success)
        assert client.post("/v1/batch", json={"items": [PAIR] * 4}).is_success
        assert client.post("/v1/batch", json={"items": [PAIR] * 5}).status_code == 413


def test_bodies_share_a_budget(monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_BYTES", 3000)
    model = Merit()
    model.open.clear()
    with verdict_server(model) as client, ThreadPoolExecutor() as pool:
        held = pool.submit(client.post, "/v1/batch", json={"items": [PAIR | {"rubric": "x" * 600}] * 3})
        eventually(lambda: model.batches)
        assert client.post("/v1/compare", json=PAIR | {"rubric": "x" * 1500}).status_code == 429
        model.open.set()
        assert held.result().is_success
        assert client.post("/v1/compare", json=PAIR | {"rubric": "x" * 1500}).is_success


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_image_is_judged_or_refused_and_never_fails_its_batch(kind):
    rng, whole, sideways = Random(0), io.BytesIO(), Image.Exif()
    sideways[0x0112] = 6
    Image.linear_gradient("L").resize((24, 24)).convert("RGB").save(whole, kind, exif=sideways)
    items = []
    for _ in range(limits.BATCH_ITEMS):
        damaged = bytearray(whole.getvalue())
        for _ in range(2):
            damaged[rng.randrange(min(200, len(damaged)))] = rng.randrange(256)
        items.append(PAIR | {"image": data_url(damaged)})
    with verdict_server() as client:
        results = client.post("/v1/batch", json={"items": items}).json()["results"]
    assert {result.get("status") for result in results} <= {None, 413, 422}


def test_a_photo_whose_tags_are_mistyped_is_judged():
    tags, photo = Image.Exif(), io.BytesIO()
    tags[0x0112], tags[0x010F] = 6, "maker"
    Image.new("RGB", (8, 8)).save(photo, "JPEG", exif=tags)
    # The maker's tag becomes that of the image's width, which must be a number.
    damaged = photo.getvalue().replace(b"\x01\x0f\x00\x02", b"\x01\x00\x00\x02")
    with verdict_server() as client:
        reply = client.post("/v1/batch", json={"items": [PAIR | {"image": data_url(damaged)}, PAIR]})
    assert [result["verdict"] for result in reply.json()["results"]] == ["b", "b"]
