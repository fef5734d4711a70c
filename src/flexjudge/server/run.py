"""Load the model, serve until told to stop, and finish what was accepted."""

import logging
import signal
import socket
import sys
import threading

import uvicorn

from flexjudge import progress
from flexjudge.errors import ServiceError
from flexjudge.server.address import Access
from flexjudge.server.app import create_app
from flexjudge.server.engine import EngineProcess
from flexjudge.server.loading import load
from flexjudge.server.served import Served


def serve(served: Served, listener: socket.socket, access: Access, queue_pairs: int, batch_size: int) -> None:
    # uvicorn drains its requests and then raises the signal again. Ending by exception lets the engine be stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    loaded = load(served, batch_size)
    try:
        app = create_app(loaded, access, queue_pairs)
        # No access log, since a caller can put anything in a path.
        http = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))
        engine_ended = _stop_with(loaded.engine, http) if served.engine == "vllm" else threading.Event()
        progress.note(f"Serving {served.version or served.folder} on {served.engine} at {_url_of(listener)}")
        # The back ends' notes quote an engine's errors, which may quote what was judged.
        progress.log.setLevel(logging.ERROR)
        http.run([listener])
        if engine_ended.is_set():
            raise ServiceError(f"The model's engine exited with {loaded.engine.wait()}. Its log is above.")
    finally:
        loaded.engine.stop()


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
