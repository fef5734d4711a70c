"""The server's verdicts and throughput from 16 concurrent clients, beside `flexjudge judge --file`.

Give it a workspace with a champion, and a file of pairs with images. It takes the first 64.
Neither side's start-up is timed: the file's time is that of 64 pairs less that of a run on one text pair.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import httpx2
import numpy as np
import psutil

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.records.items import Pair
from flexjudge.sources.files import read_items
from flexjudge.store.workspace import Workspace
from tests.support.commands import read_lines, write_lines
from tests.support.services import answers, eventually, free_port, running
from tests.support.verdict_server import data_url

PAIRS, CLIENTS = 64, 16
WARM_UP = {"question": "It is red. What color is it?", "response_a": "red", "response_b": "blue"}


def from_a_file(rows, scratch):
    """The seconds on the clock and on the CPU, and the results."""
    items, out = write_lines(Path(scratch, "items.jsonl"), rows), Path(scratch, "results.jsonl")
    before = os.times()
    seconds = measured(*FLEXJUDGE, "judge", "--file", items, "--out", out, "--allow-outside-media").seconds
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return np.array([seconds, cpu]), read_lines(out)


def served(rows):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    bodies = [row | {"image": [data_url(Path(path).read_bytes()) for path in row["image"]]} for row in rows]
    with running([*FLEXJUDGE, "serve", "--port", port], ".") as process, httpx2.Client(timeout=600) as client:

        def now():
            spent = psutil.Process(process.pid).cpu_times()
            return np.array([time.perf_counter(), spent.user + spent.system])

        eventually(lambda: answers(f"{url}/health"), 600)
        client.post(f"{url}/v1/compare", json=WARM_UP).raise_for_status()
        start = now()
        with ThreadPoolExecutor(CLIENTS) as pool:
            replies = list(pool.map(lambda body: client.post(f"{url}/v1/compare", json=body).json(), bodies))
        return now() - start, replies


if __name__ == "__main__":
    pairs = islice(read_items(Workspace.from_environment(), Path(sys.argv[2]).absolute(), Pair), PAIRS)
    rows = [pair.model_dump(mode="json", include={"id", "image", *WARM_UP}) for pair in pairs]
    os.chdir(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        whole, expected = from_a_file(rows, scratch)
        start_up, _ = from_a_file([WARM_UP], scratch)
    seconds, replies = served(rows)
    verdicts = [(reply["verdict"], result["verdict"]) for reply, result in zip(replies, expected, strict=True)]
    equal = sum(ours == theirs is not None for ours, theirs in verdicts)
    print(f"{equal} of {len(rows)} verdicts are readable and equal.")
    # On a busy machine the CPU's seconds are the steadier figure.
    for kind, file, server in zip(("On the clock", "On the CPU"), whole - start_up, seconds, strict=True):
        print(
            f"{kind}: the file {file:.1f} s, the server {server:.1f} s. Throughput {file / server:.0%} (target: 80%)."
        )
