"""The processes that vLLM starts for an engine in this process: who can reach them, and when they end."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from flexjudge.models.vllm_processes import confined
from tests.support.services import eventually, is_alive

# vLLM forks its core, or spawns it once CUDA has started. The core never looks whether its parent is still there.
TWO_ENGINES = """
import multiprocessing, os, sys, time
from contextlib import ExitStack
from flexjudge.models.vllm_processes import confined

def started():
    process = multiprocessing.get_context(sys.argv[1]).Process(target=time.sleep, args=[600])
    process.start()
    return process.pid

print(started(), flush=True)
until = ExitStack()
for _ in range(2):
    with confined(until):
        found = started(), os.environ["VLLM_RPC_BASE_PATH"]
    print(*found, flush=True)
time.sleep(600)
"""

PROCESS_GROUP = """
import psutil, torch.distributed
torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
print(*{connection.laddr.ip for connection in psutil.Process().net_connections("inet")})
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_engines_end_with_a_program_that_is_killed_and_its_other_children_do_not(method):
    with subprocess.Popen([sys.executable, "-c", TWO_ENGINES, method], stdout=subprocess.PIPE, text=True) as program:
        try:
            other = psutil.Process(int(program.stdout.readline()))
            lines = [program.stdout.readline().split() for _ in range(2)]
            engines = {psutil.Process(int(pid)): Path(folder) for pid, folder in lines}
            assert all(is_alive(engine) and folder.exists() for engine, folder in engines.items())
        finally:
            program.kill()
    eventually(lambda: not any(is_alive(engine) or folder.exists() for engine, folder in engines.items()))
    assert is_alive(other)
    other.kill()


def test_a_trainer_gets_its_own_network_back_and_nothing_is_left(monkeypatch):
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "ib0")
    variables, children = dict(os.environ), psutil.Process().children()
    with ExitStack() as until:
        with confined(until):
            folder = Path(os.environ["VLLM_RPC_BASE_PATH"])
            assert os.environ["NCCL_SOCKET_IFNAME"] == "lo"
        assert os.environ == variables and folder.exists()
    assert not folder.exists() and psutil.Process().children() == children


@pytest.mark.slow
def test_an_engines_process_group_listens_on_loopback_alone(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "elsewhere0")
    with ExitStack() as until, confined(until):
        addresses = subprocess.check_output([sys.executable, "-c", PROCESS_GROUP], text=True).split()
    assert addresses[-1:] in (["127.0.0.1"], ["::1"]) and len(addresses) == 1
