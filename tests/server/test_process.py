"""`flexjudge serve` as a process of its own, with the tiny model."""

import json
import os
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy
import openai
import psutil
import pytest

from flexjudge import Judge
from flexjudge.params.judge import JudgeParams
from flexjudge.serving.pyfunc import _load_pyfunc
from flexjudge.sources.media import wav_bytes
from flexjudge.training.export import seal
from tests.server.test_engine import ports_of
from tests.support import tiny as tiny_model
from tests.support.commands import cli, read_lines, shell
from tests.support.services import answers, eventually, free_port, is_alive, program, running
from tests.support.tiny import QUESTION
from tests.support.verdict_server import data_url, metric

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("verdict-server")]

# There is no GPU here, so `transformers serve` takes vLLM's place as the engine that verdicts go through.
AS_ON_A_GPU = """
import sys
from flexjudge.cli import main
from flexjudge.models import endpoint
from flexjudge.server import engine, loading, served
endpoint.AS_WRITTEN = {}  # It refuses these options of vLLM's.
served.runnable = lambda _, settings: settings.changed("vllm")
loading.vllm_engine = lambda folder, name, _: ENGINE
main()
"""
ON_TRANSFORMERS_SERVE = AS_ON_A_GPU.replace("ENGINE", "engine.transformers_engine(folder, name)")


@pytest.fixture(scope="module")
def checkpoint(tiny, tmp_path_factory):
    folder = shutil.copytree(tiny / "base", tmp_path_factory.mktemp("served") / "checkpoint")
    seal(folder, tiny_model.SETTINGS.model_copy(update={"judge": JudgeParams(**tiny_model.PROFILE["judge"])}))
    return folder


@contextmanager
def serving(checkpoint, folder, how=("-m", "flexjudge")):
    port = free_port()
    words = [sys.executable, *how, "serve", checkpoint, "--port", port, "--version=4"]
    with (
        # A short path, since the engine puts sockets there.
        tempfile.TemporaryDirectory() as temporary,
        running(words, folder, os.environ | {"TMPDIR": temporary}) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
    ):
        eventually(lambda: process.poll() is not None or answers(f"{client.base_url}/health"), 240)
        assert process.poll() is None, log_in(folder)
        yield process, client


def log_in(folder):
    return next(Path(folder).glob("*.log")).read_text()


@pytest.fixture(scope="module")
def server(checkpoint):
    with serving(checkpoint, checkpoint.parent) as (_, client):
        yield client


def pairs(tiny):
    rows = read_lines(tiny / "data/suites/colors.jsonl")
    for row in rows:
        del row["label"]
        row["image"] = data_url((tiny / "data/suites" / row["image"]).read_bytes())
    return rows


def test_concurrent_clients_get_what_the_judge_command_gives(server, checkpoint, tiny):
    expected = cli("judge", checkpoint, "--file", tiny / "data/suites/colors.jsonl", "--json").json["results"]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda row: server.post("/v1/compare", json=row).json(), pairs(tiny)))
    assert [{field: reply[field] for field in expected[0]} for reply in replies] == expected
    assert {reply["verdict"] for reply in replies} == {"a", "b"} and replies[0]["version"] == "v4"
    assert Judge.load(str(server.base_url)).batch(pairs(tiny)) == Judge.load(checkpoint).batch(pairs(tiny))


def test_an_item_that_is_too_long_for_the_model_fails_alone(server, tiny):
    good = pairs(tiny)[0]
    results = server.post(
        "/v1/batch", json={"items": [good, good | {"id": "long", "question": "long " * 30_000}]}
    ).json()["results"]
    assert results[0]["verdict"] == "b" and results[1]["status"] == 413


def test_openai_clients_still_chat_and_stream_and_no_content_is_logged(server, checkpoint, tiny):
    image = {"type": "image_url", "image_url": {"url": pairs(tiny)[0]["image"]}}
    messages = [{"role": "user", "content": [image, {"type": "text", "text": QUESTION}]}]
    client = openai.OpenAI(base_url=f"{server.base_url}/v1", api_key="none")
    asked = {"model": "flexjudge", "messages": messages, "temperature": 0, "max_tokens": 8}
    said = client.chat.completions.create(**asked).choices[0].message.content
    streamed = client.chat.completions.create(**asked, stream=True)
    assert "red" in said and said.strip() == "".join(c.choices[0].delta.content or "" for c in streamed).strip()
    assert client.completions.create(model="flexjudge", prompt=QUESTION, max_tokens=2).usage.completion_tokens
    assert client.responses.create(model="flexjudge", input=QUESTION, max_output_tokens=2).output
    server.post(f"/v1/compare?{QUESTION}", json={"question": QUESTION})
    assert "color" not in log_in(checkpoint.parent)


def test_no_reply_names_a_local_path(server, checkpoint):
    hello = {"model": str(checkpoint), "messages": [{"role": "user", "content": QUESTION}], "max_tokens": 2}
    sound = data_url(wav_bytes(numpy.zeros(1600, "float32")), "audio/wav")
    replies = [
        *(server.get(route) for route in ("/v1/models", "/health", "/metrics", "/openapi.json")),
        *(server.post("/v1/chat/completions", json=hello | {"stream": stream}) for stream in (False, True)),
        server.post("/v1/completions", json={"prompt": QUESTION, "max_tokens": 2}),
        server.post("/v1/responses", json={"input": QUESTION, "max_output_tokens": 2}),
        server.post("/v1/score", json={"question": QUESTION, "response": "red", "audio": sound}),
    ]
    assert [reply.status_code for reply in replies] == [200] * 8 + [422] and "v4 does not take" in replies[-1].text
    assert not [reply.text for reply in replies if str(checkpoint.parent) in reply.text or "/tmp" in reply.text]


def test_the_pyfunc_gives_what_the_server_gives(server, checkpoint, tiny, monkeypatch):
    monkeypatch.chdir(tiny / "data/suites")
    rows = [row | {"id": None} for row in read_lines("colors.jsonl")[:4]]
    served = server.post("/v1/batch", json={"items": [pair | {"id": None} for pair in pairs(tiny)[:4]]})
    predicted = json.loads(_load_pyfunc(str(checkpoint)).predict(rows).to_json(orient="records"))
    assert predicted == [{field: result[field] for field in predicted[0]} for result in served.json()["results"]]


def test_schemathesis_finds_no_server_error(server):
    checks = "--checks=not_a_server_error,response_schema_conformance,status_code_conformance"
    words = "run", f"{server.base_url}/openapi.json", checks, "--seed=0", "--max-examples=10", "--request-timeout=120"
    before = metric(server, "flexjudge_verdicts_total")
    shell(program("schemathesis"), *words, "--phases=examples,fuzzing")
    assert metric(server, "flexjudge_verdicts_total") > before


def test_on_sigterm_it_finishes_what_it_accepted_and_leaves_nothing(checkpoint, tiny):
    rows = pairs(tiny)
    with (
        serving(checkpoint, Path(), how=("-c", ON_TRANSFORMERS_SERVE)) as (process, client),
        ThreadPoolExecutor() as pool,
    ):
        children = psutil.Process(process.pid).children(recursive=True)
        temporary = Path(psutil.Process(process.pid).environ()["TMPDIR"])
        assert not [port for child in children for port in ports_of(child)]
        accepted = pool.submit(client.post, "/v1/batch", json={"items": rows})
        eventually(lambda: metric(client, "flexjudge_queue_items") == len(rows))
        process.send_signal(signal.SIGTERM)
        verdicts = [result["verdict"] for result in accepted.result().json()["results"]]
        assert verdicts == [row["label"] for row in read_lines(tiny / "data/suites/colors.jsonl")]
        assert process.wait(60) == 0
        assert children and not any(map(is_alive, children)) and not list(temporary.glob("flexjudge-*"))


# Answers once 32 requests are in flight together, and then refuses each in words that quote it.
QUOTING_ENGINE = """
import json, sys, threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

together = threading.Barrier(32, timeout=20)

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        together.wait()
        self.send_response(400)
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": "The prompt is too long: " + body}}).encode())

Handler.log_message = lambda *_: None
ThreadingUnixStreamServer.request_queue_size = 64
ThreadingUnixStreamServer(sys.argv[1], Handler).serve_forever()
"""


def test_an_engine_gets_a_whole_batch_at_once_is_not_quoted_and_takes_the_server_with_it(checkpoint):
    Path("engine.py").write_text(QUOTING_ENGINE)
    command = [sys.executable, str(Path("engine.py").absolute())]
    how = AS_ON_A_GPU.replace("ENGINE", f"engine.EngineProcess([*{command}, engine.SOCKET], folder, name)")
    with serving(checkpoint, Path(), how=("-c", how)) as (process, client):
        items = [{"question": f"private {n}", "response_a": "a", "response_b": "b"} for n in range(16)]
        results = client.post("/v1/batch", json={"items": items}).json()["results"]
        assert [result["failures"] for result in results] == [{"too long": 2}] * 16
        next(child for child in psutil.Process(process.pid).children() if command[1] in child.cmdline()).kill()
        assert process.wait(60) == 1
    assert "error: The model's engine exited with -9" in log_in(Path()) and "private" not in log_in(Path())
