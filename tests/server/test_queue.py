"""How callers share the model: what the queue counts, whose turn it is, and what stops when one has gone."""

import json
import select
import socket
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from flexjudge.params.judge import PromptParams
from tests.server.test_chat import HELLO
from tests.server.test_verdicts import PAIR
from tests.support.endpoint import merit
from tests.support.services import eventually
from tests.support.tiny import SETTINGS
from tests.support.verdict_server import BATCH_SIZE, Merit, engine_answering, metric, verdict_server

BY_PAIRS = SETTINGS.model_copy(update={"prompt": PromptParams(style="brief", rank="pairs")})
# 650 replies, each to a prompt of its own.
RANKING = {"question": "q", "responses": [f"worth {n % 9 + 1}, no. {n}" for n in range(26)]}


def pairs(count):
    return {"items": [PAIR | {"question": f"q{n}"} for n in range(count)]}


@contextmanager
def asking(client, route, body):
    """Sends a request, and hangs up at the end of the block."""
    content = json.dumps(body).encode()
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
        yield


def queued(client):
    return metric(client, "flexjudge_queue_replies")


def test_the_queue_counts_replies_and_takes_one_large_request_beside_them():
    model = Merit()
    model.open.clear()
    with verdict_server(model, queue=8, settings=BY_PAIRS) as client, ThreadPoolExecutor() as pool:
        held = [pool.submit(client.post, "/v1/rank", json=RANKING)]
        held += [pool.submit(client.post, "/v1/compare", json=PAIR | {"votes": votes}) for votes in (4, 3)]
        eventually(lambda: queued(client) == 650 + 8 + 6)
        assert client.post("/v1/rank", json=RANKING).status_code == 429
        assert client.post("/v1/compare", json=PAIR | {"votes": 2}).status_code == 429
        assert client.post("/v1/chat/completions", json={"messages": HELLO, "n": 3}).status_code == 429
        held.append(pool.submit(client.post, "/v1/compare", json=PAIR))
        eventually(lambda: queued(client) == 650 + 16)
        model.open.set()
        assert all(reply.result().is_success for reply in held) and queued(client) == 0


def test_a_later_pair_joins_the_next_batch_of_a_huge_ranking_and_batches_stay_full():
    model = Merit()
    model.open.clear()
    with verdict_server(model, settings=BY_PAIRS) as client, ThreadPoolExecutor() as pool:
        huge = pool.submit(client.post, "/v1/rank", json=RANKING)
        eventually(lambda: model.batches)
        pair = pool.submit(client.post, "/v1/compare", json=PAIR)
        eventually(lambda: queued(client) == 652 and threads_at_the_model() == 2)
        model.open.set()
        assert pair.result().json()["verdict"] == "b" and huge.result().json()["ranking"][:2] == [8, 17]
    assert [place // BATCH_SIZE for place, prompt in enumerate(model.prompts) if "Which?" in prompt] == [1, 1]
    # Alone, the ranking takes 21 batches, and the pair one.
    assert sum(model.batches) == 652 and len(model.batches) <= 22


def threads_at_the_model():
    stacks = (traceback.extract_stack(frame) for frame in sys._current_frames().values())
    return sum(any(entry.name in ("_claim_model", "_run_batch") for entry in stack) for stack in stacks)


def test_a_caller_who_gives_up_frees_the_queue_and_the_model():
    model = Merit()
    model.open.clear()
    with verdict_server(model) as client, ThreadPoolExecutor() as pool:
        for attempt in range(3):
            with asking(client, "/v1/batch", pairs(64)):
                eventually(lambda: queued(client) == 128 and model.batches)
            eventually(lambda: queued(client) == 0)
            assert metric(client, "flexjudge_requests_total", status="499") == attempt + 1
        following = pool.submit(client.post, "/v1/compare", json=PAIR)
        model.open.set()
        assert following.result().json()["verdict"] == "b"
    assert model.batches == [BATCH_SIZE, 2]


class HeldBack:
    """As vLLM: it answers once it may, and drops a request whose connection closes."""

    def __init__(self):
        self.open, self.reached, self.dropped = threading.Event(), [], []

    def __call__(self, handler, body):
        self.reached.append(body)
        closing = select.poll()
        closing.register(handler.connection, select.POLLIN)
        while not (self.open.is_set() or "Which?" in str(body)):
            if closing.poll(200):
                self.dropped.append(body)
                break
        return merit(body)


@pytest.mark.parametrize(
    ("route", "body", "replies"),
    [("/v1/batch", pairs(8), 16), ("/v1/rank", RANKING, 256), ("/v1/chat/completions", {"messages": HELLO}, 1)],
)
def test_in_front_of_vllm_a_pair_passes_earlier_work_which_stops_when_its_caller_goes(route, body, replies):
    vllm = HeldBack()
    with engine_answering(vllm) as engine, verdict_server(engine=engine, settings=BY_PAIRS.changed("vllm")) as client:
        with asking(client, route, body):
            eventually(lambda: len(vllm.reached) == replies)
            assert client.post("/v1/compare", json=PAIR).json()["verdict"] == "b"
        eventually(lambda: len(vllm.dropped) == replies and queued(client) == 0)
        assert client.post("/v1/compare", json=PAIR).is_success
    assert len(vllm.reached) == replies + 4
