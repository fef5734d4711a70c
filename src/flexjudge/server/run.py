"""Load the model, serve until told to stop, and finish what was accepted."""

import logging
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import uvicorn

from flexjudge import progress
from flexjudge.errors import ServiceError
from flexjudge.judge.asks import AnyResult
from flexjudge.judge.batching import Batcher
from flexjudge.judge.limits import OWNER
from flexjudge.judge.local import Job, LocalJudge, Run
from flexjudge.models.api_keys import own_key
from flexjudge.models.endpoint import EndpointBackend
from flexjudge.models.pretrained import load_processor, tokenizer_of
from flexjudge.models.special_tokens import SpecialTokens
from flexjudge.models.vllm_options import IF_OUT_OF_MEMORY
from flexjudge.server import commands
from flexjudge.server.app import create_app
from flexjudge.server.engine import HOST, EngineProcess
from flexjudge.server.served import Served

# Long enough for requests that were sent together to be decoded and to join one batch.
_PAUSE_SECONDS = 0.03

# The usual figure is polite to a stranger's endpoint. Here it would starve the GPU, and vLLM has its own queue.
_AT_ONCE_IN_VLLM = 1024


def serve(served: Served, listener: socket.socket, token: str | None, queue_items: int, batch_size: int) -> None:
    # uvicorn drains its requests and then raises the signal again. Ending by exception lets the engine be stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    gpus = commands.gpus_for_vllm()
    engine = _vllm(served, gpus) if gpus else _transformers(served)
    try:
        judge = _in_front_of(engine, served, batch_size) if gpus else _in_this_process(served, batch_size)
        judge.load()
        app = create_app(served, judge.judge, engine, token, queue_items)
        # No access log, since a caller can put anything in a path.
        http = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))
        engine_ended = _stop_with(engine, http) if gpus else threading.Event()
        progress.note(f"Serving {served.version or served.folder} at {_url_of(listener)}")
        # The back ends' notes quote an engine's errors, which may quote what was judged.
        progress.log.setLevel(logging.ERROR)
        http.run([listener])
        if engine_ended.is_set():
            raise ServiceError(f"The model's engine exited with {engine.wait()}. Its log is above.")
    finally:
        engine.stop()


def _vllm(served: Served, gpus: int) -> EngineProcess:
    return EngineProcess(
        partial(commands.vllm_command, served.folder, served.weights, served.settings, HOST, gpus=gpus), OWNER
    )


def _transformers(served: Served) -> EngineProcess:
    """Verdicts do not need this one, so it starts with the first chat request."""
    # For stop words it takes a multimodal model's processor for a tokenizer, and crashes.
    stop = () if served.model.modalities == frozenset(["text"]) else ("stop",)
    lacks = (*stop, "media_io_kwargs", "mm_processor_kwargs")
    return EngineProcess(partial(commands.transformers_command, served.folder, HOST), str(served.folder), lacks)


def _in_this_process(served: Served, batch_size: int) -> LocalJudge:
    # Each thread that runs torch keeps a pool of workers and memory of its own, so one thread runs every batch.
    thread = ThreadPoolExecutor(1)

    def schedule(run: Run) -> Run:
        def on_that_thread(jobs: list[Job]) -> list[AnyResult | Exception]:
            return thread.submit(run, jobs).result()

        # A pair is two requests to the model.
        return Batcher(on_that_thread, max(batch_size // 2, 1), _PAUSE_SECONDS)

    return LocalJudge(served.model, served.settings.changed("transformers"), batch_size, schedule)


def _in_front_of(engine: EngineProcess, served: Served, batch_size: int) -> LocalJudge:
    """vLLM batches whatever is in flight, so each request goes to it at once."""
    try:
        url = f"{engine.started()}/v1#{engine.model_name}"
    except ServiceError as error:
        raise ServiceError(f"{error} {IF_OUT_OF_MEMORY}") from None
    # What is judged must not travel through a proxy that the environment names.
    os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), HOST]))
    special = SpecialTokens(tokenizer_of(load_processor(served.folder, served.settings.judge.media)))
    backend = EndpointBackend(url, served.settings, key=own_key(url), concurrency=_AT_ONCE_IN_VLLM, special=special)
    return LocalJudge(replace(served.model, open=lambda _: backend), served.settings, batch_size, lambda run: run)


def _stop_with(engine: EngineProcess, http: uvicorn.Server) -> threading.Event:
    """Without its engine the server is useless, and exiting is what gets a container restarted."""
    ended = threading.Event()

    def watch() -> None:
        engine.wait()
        if not http.should_exit:
            ended.set()
            http.should_exit = True

    threading.Thread(target=watch, daemon=True).start()
    return ended


def _url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
