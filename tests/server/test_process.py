"""`flexjudge serve` as a process of its own, with the tiny model."""

import os
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai
import psutil
import pytest

from flexjudge import Judge
from flexjudge.params.judge import JudgeParams
from flexjudge.training.export import seal
from tests.support import tiny as tiny_model
from tests.support.commands import cli, read_lines, shell
from tests.support.services import answers, eventually, free_port, program, running
from tests.support.tiny import QUESTION
from tests.support.verdict_server import data_url, metric

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("verdict-server")]

# There is no GPU here, so `transformers serve` takes vLLM's place as the engine that verdicts go through.
AS_ON_A_GPU = """
import sys
from flexjudge.cli import main
from flexjudge.server import run
run.server.gpus_for_vllm = lambda: 1
run.server.vllm_command = lambda folder, _, __, host, port, gpus: run.server.transformers_command(folder, host, port)
run.OWNER = sys.argv[2]
main()
"""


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


def test_schemathesis_finds_no_server_error(server):
    checks = "--checks=not_a_server_error,response_schema_conformance,status_code_conformance"
    words = "run", f"{server.base_url}/openapi.json", checks, "--seed=0", "--max-examples=10", "--request-timeout=120"
    before = metric(server, "flexjudge_verdicts_total")
    shell(program("schemathesis"), *words, "--phases=examples,fuzzing")
    assert metric(server, "flexjudge_verdicts_total") > before


def test_on_sigterm_it_finishes_what_it_accepted_and_leaves_nothing(checkpoint, tiny):
    rows = pairs(tiny)
    with serving(checkpoint, Path(), how=("-c", AS_ON_A_GPU)) as (process, client), ThreadPoolExecutor() as pool:
        children = psutil.Process(process.pid).children(recursive=True)
        temporary = Path(psutil.Process(process.pid).environ()["TMPDIR"])
        accepted = pool.submit(client.post, "/v1/batch", json={"items": rows})
        eventually(lambda: metric(client, "flexjudge_queue_items") == len(rows))
        process.send_signal(signal.SIGTERM)
        verdicts = [result["verdict"] for result in accepted.result().json()["results"]]
        assert verdicts == [row["label"] for row in read_lines(tiny / "data/suites/colors.jsonl")]
        assert process.wait(60) == 0
        assert children and not children[0].is_running() and not list(temporary.glob("flexjudge-*"))


# Answers once 32 requests are in flight together, and then refuses each in words that quote it.
QUOTING_ENGINE = """
import json, sys, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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

ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def test_an_engine_gets_a_whole_batch_at_once_is_not_quoted_and_takes_the_server_with_it(checkpoint):
    Path("engine.py").write_text(QUOTING_ENGINE)
    how = AS_ON_A_GPU.replace(
        "run.server.transformers_command(folder, host, port)", "[sys.executable, 'engine.py', str(port)]"
    )
    with serving(checkpoint, Path(), how=("-c", how)) as (process, client):
        items = [{"question": f"private {n}", "response_a": "a", "response_b": "b"} for n in range(16)]
        results = client.post("/v1/batch", json={"items": items}).json()["results"]
        assert [result["failures"] for result in results] == [{"too long": 2}] * 16
        psutil.Process(process.pid).children()[0].kill()
        assert process.wait(60) == 1
    assert "error: The model's engine exited with -9" in log_in(Path()) and "private" not in log_in(Path())
