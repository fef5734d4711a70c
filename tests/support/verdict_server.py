"""The real verdict server on a thread of this process, with a model whose replies a test chooses."""

import base64
import io
import re
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx2
import uvicorn
from PIL import Image

from flexjudge.errors import InputError
from flexjudge.judge.batching import Batcher
from flexjudge.judge.local import LocalJudge
from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Model, Reply
from flexjudge.server import address
from flexjudge.server.app import create_app
from flexjudge.server.engine import EngineProcess
from flexjudge.server.served import Served
from tests.support.tiny import SETTINGS

WEIGHTS = "ab" * 32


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


class Elsewhere(EngineProcess):
    """An engine that is running already."""

    def __init__(self, url):
        super().__init__(None, "engine's name")
        self._root = url

    def started(self):
        return self._root


def judge_of(backend, settings=SETTINGS):
    model = Model("merit", lambda _: backend, modalities=frozenset({"text", "image", "video"}))
    return LocalJudge(model, settings, 64, partial(Batcher, size=32))


@contextmanager
def verdict_server(backend=None, token=None, queue=128, engine_url=None, settings=SETTINGS):
    """Yields a client whose `base_url` is the server's root."""
    served = Served(Path("/models/judge"), None, settings, WEIGHTS, "my-judge", "v3")
    app = create_app(served, judge_of(backend or Merit(), settings).judge, Elsewhere(engine_url), token, queue)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with address.bound("127.0.0.1", 0, callers_are_checked=False) as listener:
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
