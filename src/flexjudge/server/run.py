"""Load the model, serve until told to stop, and finish what was accepted."""

import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import uvicorn

from flexjudge import progress
from flexjudge.errors import ServiceError
from flexjudge.monitoring.recording import Recorder
from flexjudge.monitoring.traffic import Traffic
from flexjudge.params.serving import ServingParams
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.versions import Registry
from flexjudge.server.address import Access
from flexjudge.server.app import create_app
from flexjudge.server.champion import ChampionWatch
from flexjudge.server.loading import load
from flexjudge.server.served import Served
from flexjudge.server.switch import Switch
from flexjudge.store.workspace import Workspace

_LOOK_SECONDS = 1


def serve(
    find: Callable[[], Served],
    followed: Registry | None,
    listener: socket.socket,
    access: Access,
    queue_pairs: int,
    batch_size: int,
    recorder: Recorder | None,
) -> None:
    """`find` is called again whenever the champion of `followed` changes."""
    # uvicorn drains its requests and then raises the signal again. Ending by exception lets the engine be stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    switch = Switch(find(), partial(load, batch_size=batch_size))
    try:
        app = create_app(switch, access, queue_pairs, recorder)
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


@contextmanager
def recording(workspace: Workspace, name: str, params: ServingParams) -> Iterator[Recorder | None]:
    """The store is not opened here, so a server starts while that is down."""
    if not params.record:
        yield None
        return
    progress.note(
        f"Recording {100 * params.record:g}% of the requests for {params.record_days:g} days, "
        f"up to {params.record_requests:,} of them and {params.record_megabytes:,} MB"
    )
    recorder = Recorder(params, lambda: Traffic(workspace.store, name), lambda: ErasureLog.read(workspace).ids)
    with closing(recorder):
        yield recorder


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
