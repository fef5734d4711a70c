"""The model's own OpenAI-compatible server, as a child that only this server can reach, and that ends with it.

Such a server asks for no token, and reads any path or URL that a request names. So it listens on no port, but on a
Unix socket in a folder that only our account can enter.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx2

from flexjudge.errors import ServiceError
from flexjudge.judge.batching import Caller
from flexjudge.models.finding import modalities_of
from flexjudge.models.vllm_options import engine_options
from flexjudge.models.vllm_processes import private_folder, private_variables
from flexjudge.params.judge import JudgeSettings

ROOT_URL = "http://localhost"
"""What requests to the socket are addressed to."""
SOCKET = "engine.sock"
TIMEOUT = 600

_STOP_SECONDS = 20
# Each takes a thread and a file descriptor.
_MOST_IN_FLIGHT = 1024

# Its input closes when the server ends, however that ends. It then kills its process group, which the engine and
# the engine's own workers are in. Linux's signal on a parent's death would reach none of those workers.
_WATCHER = ["/bin/sh", "-c", 'trap "" HUP INT TERM; read -r _; rm -rf -- "$FOLDER"; kill -s KILL 0']


class EngineProcess:
    def __init__(self, command: list[str], checkpoint: Path, model_name: str, lacks: Collection[str] = ()) -> None:
        """`command` finds the checkpoint as `model_name`, and listens on `SOCKET`, both in its working folder.

        So it never learns a path that it could put in a reply. `lacks` names request fields that it fails on.
        """
        self.model_name, self.lacks = model_name, lacks
        self._command, self._checkpoint = command, checkpoint
        self._process: subprocess.Popen[bytes] | None = None
        self._watcher: subprocess.Popen[bytes] | None = None
        self._socket = ""
        self._is_stopped = False
        self._starting, self._changing = threading.Lock(), threading.Lock()
        self._slots = threading.Semaphore(_MOST_IN_FLIGHT)

    def started(self) -> str:
        """The path of its socket, once it answers."""
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                self._await_health(self._spawned())
            return self._socket

    def exit_code(self) -> int | None:
        """None while it runs, or has not been started."""
        return self._process.poll() if self._process else None

    def metrics(self) -> bytes:
        """Its own Prometheus text, where it is running and has any."""
        with suppress(httpx2.TransportError), self._client(2) as client:
            if self._socket and (reply := client.get("/metrics")).is_success:
                return reply.content
        return b""

    def send(self, route: str, body: dict[str, Any] | None, caller: Caller) -> httpx2.Response:
        """Hangs up if the caller leaves, at which vLLM stops writing the reply."""
        with self._slots, self._client(TIMEOUT) as client, ExitStack() as watching:

            def trace(event: str, details: dict[str, Any]) -> None:
                if event == "connection.connect_unix_socket.complete":
                    connection = details["return_value"].get_extra_info("socket")
                    watching.enter_context(caller.interrupting(partial(_hang_up, connection)))

            caller.require_present()
            try:
                return client.request("POST" if body else "GET", f"/v1/{route}", json=body, extensions={"trace": trace})
            finally:
                caller.require_present()

    def stop(self) -> None:
        with self._changing:
            self._is_stopped = True
            if self._process is not None:
                self._process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_STOP_SECONDS)
            self._clear_away()

    def _spawned(self) -> "subprocess.Popen[bytes]":
        with self._changing:
            if self._is_stopped:
                raise ServiceError("The model's engine has been stopped.")
            self._clear_away()
            folder = private_folder()
            self._watcher = subprocess.Popen(
                _WATCHER, stdin=subprocess.PIPE, env={"FOLDER": folder, "PATH": os.defpath}, process_group=0
            )
            Path(folder, self.model_name).symlink_to(self._checkpoint.absolute())
            self._socket = str(Path(folder, SOCKET))
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                cwd=folder,
                env=os.environ | private_variables(folder),
                process_group=self._watcher.pid,
            )
            return self._process

    def _clear_away(self) -> None:
        """Kill what is left of the last start, and remove its folder."""
        if self._watcher is not None:
            self._watcher.communicate()
            self._watcher = None
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def _await_health(self, process: "subprocess.Popen[bytes]") -> None:
        # A large model takes many minutes, and whoever started the server has a deadline of their own.
        with self._client(5) as client:
            while process.poll() is None:
                with suppress(httpx2.TransportError):
                    if client.get("/health").is_success:
                        return
                time.sleep(0.2)
        raise ServiceError(f"The model's engine did not start, and exited with {process.returncode}. Its log is above.")

    def _client(self, timeout: float) -> httpx2.Client:
        # There is no TLS on the socket, and loading the certificates would take longer than the call.
        transport = httpx2.HTTPTransport(uds=self._socket, verify=False)
        return httpx2.Client(base_url=ROOT_URL, transport=transport, timeout=timeout, trust_env=False)


@dataclass(frozen=True)
class EngineConnections:
    """One caller's way to the engine."""

    engine: EngineProcess
    caller: Caller

    def send(self, route: str, body: dict[str, Any] | None) -> httpx2.Response:
        return self.engine.send(route, body, self.caller)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def transformers_engine(checkpoint: Path, name: str) -> EngineProcess:
    # For stop words it takes a multimodal model's processor for a tokenizer, and crashes.
    stop = () if modalities_of(checkpoint) == {"text"} else ("stop",)
    command = [sys.executable, "-m", "flexjudge.server.transformers_server", name, SOCKET]
    return EngineProcess(command, checkpoint, name, (*stop, "media_io_kwargs", "mm_processor_kwargs"))


def vllm_engine(checkpoint: Path, name: str, settings: JudgeSettings) -> EngineProcess:
    import torch

    arguments = vllm_arguments(checkpoint, name, settings, torch.cuda.device_count())
    return EngineProcess([sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", *arguments], checkpoint, name)


def vllm_arguments(checkpoint: Path, name: str, settings: JudgeSettings, gpus: int) -> list[str]:
    return [
        name,
        f"--uds={SOCKET}",
        # vLLM would otherwise start one for each engine.
        "--api-server-count=1",
        *(_flag(option, value) for option, value in engine_options(checkpoint, settings, gpus).items()),
        # A request that sets no decoding is decoded as the gate decoded.
        f"--override-generation-config={json.dumps(settings.judge.decoding.model_dump())}",
        # vLLM would otherwise fetch any URL in a request. This name is reserved, and never resolves.
        "--allowed-media-domains=none.invalid",
        # A clip's frame rate comes with its request. The verdict server passes no other such option on.
        *(["--trust-request-mm-kwargs"] if "video" in modalities_of(checkpoint) else []),
        # Each reply then names the weights, so a client that evaluates them notices a change of champion.
        f"--served-model-name={name}",
    ]


def _flag(name: str, value: object) -> str:
    return f"--{name.replace('_', '-')}={json.dumps(value) if isinstance(value, dict) else value}"
