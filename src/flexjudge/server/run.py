"""Load the model, serve until told to stop, and finish what was accepted."""

import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

import uvicorn

from flexjudge import progress
from flexjudge.errors import ServiceError
from flexjudge.registry.versions import Registry
from flexjudge.server.address import Access
from flexjudge.server.app import create_app
from flexjudge.server.champion import ChampionWatch
from flexjudge.server.loading import load
from flexjudge.server.served import Served
from flexjudge.server.switch import Switch

_LOOK_SECONDS = 1


def serve(
    find: Callable[[], Served],
    followed: Registry | None,
    listener: socket.socket,
    access: Access,
    queue_pairs: int,
    batch_size: int,
) -> None:
    """`find` is called again whenever the champion of `followed` changes."""
    # uvicorn drains its requests and then raises the signal again. Ending by exception lets the engine be stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    switch = Switch(find(), partial(load, batch_size=batch_size))
    try:
        app = create_app(switch, access, queue_pairs)
        # No access log, since a caller can put anything in a path.
        http = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))
        served = switch.current.served
        progress.note(f"Serving {served.version or served.folder} on {served.engine} at {_url_of(listener)}")
        watch = ChampionWatch(switch, followed.log, find) if followed else None
        keeper = _Keeper(switch, watch, http)
        keeper.start()
        # The back ends' notes quote an engine's errors, which may quote what was judged.
        progress.log.addFilter(lambda record: record.levelno >= logging.ERROR or record.thread == keeper.ident)
        http.run([listener])
        if keeper.failure:
            raise ServiceError(keeper.failure)
    finally:
        switch.current.engine.stop()


class _Keeper(threading.Thread):
    """Follows the champion. It ends a server that has lost its engine, since that gets a container restarted."""

    def __init__(self, switch: Switch, watch: ChampionWatch | None, http: uvicorn.Server) -> None:
        super().__init__(daemon=True)
        self._switch, self._watch, self._http = switch, watch, http
        self.failure: str | None = None

    def run(self) -> None:
        while not self._http.should_exit:
            self.failure = self._switch.failure()
            if self.failure:
                self._http.should_exit = True
                return
            if self._watch:
                self._watch.look()
            time.sleep(_LOOK_SECONDS)


def _url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
