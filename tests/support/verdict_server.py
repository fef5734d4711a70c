"""The real verdict server on a thread of this process, with a model whose replies a test chooses."""

import base64
import io
import json
import re
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

import httpx2
import uvicorn
from PIL import Image

from flexjudge.errors import InputError
from flexjudge.judge.local import LocalJudge
from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Model, Reply
from flexjudge.server import address
from flexjudge.server.app import create_app
from flexjudge.server.engine import EngineProcess
from flexjudge.server.loading import Loaded, judge_in_front_of
from flexjudge.server.served import Served
from flexjudge.server.switch import Switch
from tests.support.tiny import SETTINGS

WEIGHTS = "ab" * 32
BATCH_SIZE = 32


class Merit:
    """Scores each response by the number after "worth" in it, and keeps what it was shown."""

    def __init__(self):
        self.batches, self.prompts, self.media = [], [], []
        self.open = threading.Event()
        """Clear it to hold every batch back."""
        self.open.set()

    def generate(self, requests):
        self.batches.append(len(requests))
        assert self.open.wait(60)
        return [self._reply(request) for request in requests]

    def _reply(self, request):
        text = "".join(part for part in request.prompt.parts if isinstance(part, str))
        if "endless" in text:
            raise InputError("The item takes more tokens than the model reads.")
        if "crash" in text:
            raise RuntimeError(text)
        self.prompts.append(text)
        self.media.append([media.path.read_bytes() for media in request.prompt.media])
        if "biased" in text:
            return Reply(write_reply("First.", "9", "2"))
        return Reply(write_reply("Counted.", *re.findall(r"worth (\d+)", text)), cut_off="rambling" in text)


class StandInEngine(EngineProcess):
    """An engine's server that is running already, on a thread of this process."""

    def __init__(self, socket):
        super().__init__([], Path(), "engine's name")
        self._socket = socket

    def started(self):
        return self._socket


@contextmanager
def engine_answering(respond):
    """Yields an engine whose socket is served by `respond(handler, body)`, which gives a status and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, reply = respond(self, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))[:2]
            with suppress(OSError):
                self.send_response_only(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingUnixStreamServer):
        daemon_threads, request_queue_size = True, 1024

    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/socket", Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield StandInEngine(server.server_address)
        finally:
            server.shutdown()


def model_of(backend):
    return Model("merit", lambda _: backend, WEIGHTS, modalities=frozenset({"text", "image", "video"}))


def judge_of(backend, settings=SETTINGS):
    return LocalJudge.loading_on_demand(model_of(backend), settings, BATCH_SIZE)


def loader_of(backend=None, engine=None):
    """With `engine: vllm` in a version's settings, verdicts go through `engine`."""

    def load(served):
        child = engine or StandInEngine("")
        if served.engine == "vllm":
            return Loaded(served, judge_in_front_of(child, served, BATCH_SIZE, None), child)
        return Loaded(served, judge_of(backend or Merit(), served.settings), child)

    return load


def served_of(settings=SETTINGS, version="v3", weights=WEIGHTS):
    return Served(Path("/models/judge"), model_of(None), settings, weights, "my-judge", version)


@contextmanager
def verdict_server(backend=None, token=None, queue=128, engine=None, settings=SETTINGS, behind_gateway=False):
    """Yields a client whose `base_url` is the server's root."""
    switch = Switch(served_of(settings), loader_of(backend, engine))
    with server_of(switch, address.Access("127.0.0.1", token, behind_gateway), queue) as client:
        yield client


@contextmanager
def server_of(switch, access=None, queue=128, recorder=None):
    access = access or address.Access("127.0.0.1")
    app = create_app(switch, access, queue, recorder)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with address.bound(access, 0) as listener:
        listener.listen()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def picture(color="red", size=(32, 32), kind="PNG", mode="RGB"):
    buffer = io.BytesIO()
    Image.new(mode, size, color).save(buffer, kind)
    return buffer.getvalue()


def data_url(content, kind="image/png"):
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def metric(client, name, **labels):
    """The sum of the samples that have these labels."""
    from prometheus_client.parser import text_string_to_metric_families

    samples = [s for family in text_string_to_metric_families(client.get("/metrics").text) for s in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
