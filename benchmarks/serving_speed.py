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

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.records.items import Pair
from flexjudge.sources.files import read_items
from tests.support.commands import read_lines, write_lines
from tests.support.services import answers, eventually, free_port, running
from tests.support.verdict_server import data_url

PAIRS, CLIENTS = 64, 16
WARM_UP = {"question": "It is red. What color is it?", "response_a": "red", "response_b": "blue"}


def from_a_file(rows, scratch):
    """The seconds, and the results."""
    items, out = write_lines(Path(scratch, "items.jsonl"), rows), Path(scratch, "results.jsonl")
    return measured(*FLEXJUDGE, "judge", "--file", items, "--out", out).seconds, read_lines(out)


def served(rows):
    port = free_port()
    bodies = [row | {"image": [data_url(Path(path).read_bytes()) for path in row["image"]]} for row in rows]
    with running([*FLEXJUDGE, "serve", "--port", port], "."), httpx2.Client(timeout=600) as client:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: answers(f"{url}/health"), 600)
        client.post(f"{url}/v1/compare", json=WARM_UP).raise_for_status()
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            replies = list(pool.map(lambda body: client.post(f"{url}/v1/compare", json=body).json(), bodies))
        return time.perf_counter() - start, replies


if __name__ == "__main__":
    pairs = islice(read_items(Path(sys.argv[2]).absolute(), Pair), PAIRS)
    rows = [pair.model_dump(mode="json", include={"id", "image", *WARM_UP}) for pair in pairs]
    os.chdir(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        start_up = min(from_a_file([WARM_UP], scratch)[0] for _ in range(2))
        whole, expected = from_a_file(rows, scratch)
    seconds, replies = served(rows)
    equal = sum(
        reply["verdict"] == result["verdict"] is not None for reply, result in zip(replies, expected, strict=True)
    )
    print(f"{equal} of {len(rows)} verdicts are readable and equal.")
    print(f"The file took {whole - start_up:.1f} s after {start_up:.1f} s of start-up, and the server {seconds:.1f} s.")
    print(f"That is {(whole - start_up) / seconds:.0%} of the file's throughput (target: 80%).")
