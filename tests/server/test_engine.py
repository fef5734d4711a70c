"""The engine's child: who can reach it, and when it ends."""

import json
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from flexjudge.errors import ServiceError
from flexjudge.server.engine import SOCKET, EngineProcess
from tests.support.services import eventually, is_alive

# Like vLLM, it has a worker of its own. That one ignores a polite signal.
ENGINE = """
import subprocess, sys
from http.server import BaseHTTPRequestHandler
from socketserver import UnixStreamServer

subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"])

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.end_headers()

UnixStreamServer(sys.argv[1], Handler).serve_forever()
"""
COMMAND = [sys.executable, "-c", ENGINE, SOCKET]

SERVER = """
import json, sys, time
from pathlib import Path
from flexjudge.server.engine import EngineProcess
engine = EngineProcess(json.loads(sys.argv[1]), Path("checkpoint"), "model")
print(engine.started(), flush=True)
time.sleep(600)
"""


def ports_of(process):
    return [connection.laddr for connection in process.net_connections("inet")]


@pytest.fixture(autouse=True)
def checkpoint(workspace):
    Path("checkpoint").mkdir()
    Path("checkpoint/weights").touch()


def test_the_engine_and_its_workers_end_with_a_server_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", SERVER, json.dumps(COMMAND)], stdout=subprocess.PIPE) as server:
        try:
            folder = Path(server.stdout.readline().decode().strip()).parent
            family = psutil.Process(server.pid).children(recursive=True)
            assert len(family) == 3 and stat.S_IMODE(folder.stat().st_mode) == 0o700
        finally:
            server.kill()
    eventually(lambda: not any(map(is_alive, family)))
    assert not folder.exists() and Path("checkpoint/weights").exists()


def test_an_engine_that_died_is_started_afresh_and_a_stopped_one_is_not(monkeypatch):
    deep = Path("x" * 120).absolute()
    deep.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    engine, before = EngineProcess(COMMAND, Path("checkpoint"), "model"), set(psutil.Process().children(True))
    try:
        first = engine.started()
        family = set(psutil.Process().children(True)) - before
        next(process for process in family if SOCKET in process.cmdline()).kill()
        eventually(lambda: engine.exit_code() == -9)
        second = engine.started()
        assert Path(second).is_socket() and not Path(first).parent.exists()
        eventually(lambda: not any(map(is_alive, family)))
        family = set(psutil.Process().children(True)) - before
    finally:
        engine.stop()
    eventually(lambda: not any(map(is_alive, family)))
    assert not Path(second).parent.exists()
    with pytest.raises(ServiceError, match="stopped"):
        engine.started()
