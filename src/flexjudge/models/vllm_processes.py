"""Keep vLLM's processes out of the network's reach, and from outliving this one."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# A socket's path has at most 107 bytes, of which our folder and vLLM's names for its own sockets take 56.
_LONGEST_TEMPORARY_PATH = 50

# Its input closes when this process ends, however that ends. A child's sentinel can be read once that child has ended,
# and its id may then be another's.
_WATCHER = """
import contextlib, os, select, shutil, signal, sys
sys.stdin.read()
folder, *children = sys.argv[1:]
for child in children:
    pid, sentinel = map(int, child.split(":"))
    ended = select.poll()
    ended.register(sentinel)
    if not ended.poll(0):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
shutil.rmtree(folder, ignore_errors=True)
"""


def private_folder() -> str:
    """For Unix sockets. Only our account can enter it."""
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_PATH
    return tempfile.mkdtemp(prefix="flexjudge-", dir=None if is_short else "/tmp")


def private_variables(folder: str) -> dict[str, str]:
    """vLLM's processes talk among themselves, by default in the shared /tmp and on the network's address."""
    return {
        "VLLM_RPC_BASE_PATH": folder,
        "VLLM_HOST_IP": "127.0.0.1",
        # Each of torch's process groups listens too, even with one GPU, and asks for no password.
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }


@contextmanager
def confined(until: ExitStack) -> Iterator[None]:
    """For the processes that vLLM starts in the block. Left alone, they hold their GPUs after this one is killed.

    They cannot be put in a process group of their own, as the server's engine is, since vLLM is what starts them.
    """
    folder, earlier = private_folder(), set(multiprocessing.active_children())
    until.callback(shutil.rmtree, folder, ignore_errors=True)
    with _variables_set(private_variables(folder)):
        yield
    started = set(multiprocessing.active_children()) - earlier
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHER, folder, *(f"{child.pid}:{child.sentinel}" for child in started)],
        stdin=subprocess.PIPE,
        pass_fds=[child.sentinel for child in started],
        start_new_session=True,
    )
    until.enter_context(watcher)
    # An engine that is forked later holds its input open too.
    until.callback(watcher.kill)


@contextmanager
def _variables_set(variables: dict[str, str]) -> Iterator[None]:
    """They are put back, since this process may be a trainer that does talk to other machines."""
    theirs = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(theirs)
