"""The model's own OpenAI-compatible server, as a child process on loopback."""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import httpx2

from flexjudge.errors import ServiceError

HOST = "127.0.0.1"
_STOP_SECONDS = 20


class EngineProcess:
    def __init__(self, command: Callable[[int], list[str]], model_name: str, lacks: Collection[str] = ()) -> None:
        """`command` gives the words that start it on a port. `lacks` names request fields that it fails on."""
        self.model_name, self.lacks = model_name, lacks
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None
        self._url = ""
        self._starting = threading.Lock()

    def started(self) -> str:
        """Its root URL, once it answers."""
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                port = _free_port()
                self._url = f"http://{HOST}:{port}"
                self._process = subprocess.Popen(self._command(port), stdin=subprocess.DEVNULL, stdout=sys.__stderr__)
                self._await_health(self._process)
            return self._url

    def wait(self) -> int:
        """Until it ends, and then its exit code."""
        assert self._process
        return self._process.wait()

    def metrics(self) -> bytes:
        """Its own Prometheus text, where it is running and has any."""
        with suppress(httpx2.TransportError):
            if self._url and (reply := httpx2.get(f"{self._url}/metrics", timeout=2, trust_env=False)).is_success:
                return reply.content
        return b""

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)
            self._process.kill()
            self._process.wait()

    def _await_health(self, process: "subprocess.Popen[bytes]") -> None:
        # A large model takes many minutes, and whoever started the server has a deadline of their own.
        with httpx2.Client(trust_env=False) as client:
            while process.poll() is None:
                with suppress(httpx2.TransportError):
                    if client.get(f"{self._url}/health").is_success:
                        return
                time.sleep(0.2)
        raise ServiceError(f"The model's engine did not start, and exited with {process.returncode}. Its log is above.")


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])
