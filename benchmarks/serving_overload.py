"""Send a server ten times what it can judge, and watch its refusals, its memory and its recovery.

Give it a checkpoint's folder, or a version and run it in the workspace. Every request has an image of its own.
"""

import asyncio
import sys
import time
from collections import Counter
from itertools import count
from statistics import median

import httpx2
import psutil

from benchmarks.measure import FLEXJUDGE
from tests.support.services import answers, eventually, free_port, running
from tests.support.verdict_server import data_url, picture

QUEUE, OVERLOAD, ROUNDS, ROUND_SECONDS = 16, 10, 5, 15
_numbers = count()


async def ask(client):
    """The status, and the seconds that it took."""
    image = data_url(picture(tuple(next(_numbers).to_bytes(3)), (256, 256)))
    body = {"question": "What color is it?", "response_a": "red", "response_b": "blue", "image": image}
    start = time.perf_counter()
    reply = await client.post("/v1/compare", json=body)
    return reply.status_code, time.perf_counter() - start


async def capacity(client):
    """Items a second, with the queue full."""
    start = time.perf_counter()
    replies = await asyncio.gather(*(ask(client) for _ in range(QUEUE)))
    assert {status for status, _ in replies} == {200}
    return QUEUE / (time.perf_counter() - start)


async def main(url, server):
    async with httpx2.AsyncClient(base_url=url, timeout=600, limits=httpx2.Limits(max_connections=None)) as client:
        await capacity(client)
        before, sent, megabytes = await capacity(client), [], []
        start = time.perf_counter()
        for number in range(1, ROUNDS + 1):
            while (now := time.perf_counter() - start) < number * ROUND_SECONDS:
                sent.append(asyncio.create_task(ask(client)))
                await asyncio.sleep(len(sent) / (OVERLOAD * before) - now)
            megabytes.append(round(server.memory_info().rss / 1e6))
        replies = await asyncio.gather(*sent)
        after = await capacity(client)
    print(f"It judges {before:.2f} pairs a second, and was sent {len(sent) / (ROUNDS * ROUND_SECONDS):.2f}.")
    print(f"Statuses: {dict(Counter(status for status, _ in replies))}.")
    print(f"A refusal took {1000 * median(s for status, s in replies if status == 429):.0f} ms at the median.")
    print(
        f"Memory every {ROUND_SECONDS} s: {megabytes} MB. The last is {megabytes[-1] / megabytes[0]:.2f} of the first."
    )
    print(f"Afterwards it refused nothing, at {after / before:.0%} of its earlier speed.")


if __name__ == "__main__":
    port = free_port()
    with running([*FLEXJUDGE, "serve", sys.argv[1], "--port", port, "--queue", QUEUE], ".") as process:
        eventually(lambda: answers(f"http://127.0.0.1:{port}/health"), 600)
        asyncio.run(main(f"http://127.0.0.1:{port}", psutil.Process(process.pid)))
