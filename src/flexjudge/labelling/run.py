"""Serve the page on loopback until the person stops it."""

import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from flexjudge.labelling.app import create_app
from flexjudge.sockets import bound_to
from flexjudge.uses.labels.batch import LabelBatch
from flexjudge.uses.labels.worklist import Worklist

_HOST = "127.0.0.1"


def serve_page(batch: LabelBatch, annotator: str, port: int | None, announce: Callable[[str], None]) -> None:
    """`announce` gets the page's address. This returns on Ctrl-C or SIGTERM."""
    with bound_to(socket.AF_INET, (_HOST, port or 0)) as listener:
        listener.listen()
        secret = secrets.token_urlsafe(16)
        app = create_app(Worklist(batch, annotator), secret)
        # A browser holds on to a video's connection, which would keep the command from ending.
        config = uvicorn.Config(app, log_level="critical", access_log=False, ws="none", timeout_graceful_shutdown=1)
        # uvicorn finishes its requests, and then raises the signal again.
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            announce(f"http://{_HOST}:{listener.getsockname()[1]}/{secret}/")
            uvicorn.Server(config).run([listener])
        signal.signal(signal.SIGTERM, earlier)
