"""The S3 requests that it takes to resume 100,000 cached replies, with the S3 server on loopback.

The replies are cached twice: as a run saves them, a few at a time, and as version 0.1.0 left them, in 3,125 batches.
"""

import hashlib
import json
import os
import time
from collections import Counter
from itertools import islice

import boto3

from flexjudge.judge.asking import cached_session, protocol_of
from flexjudge.models.backend import Model, Prompt, Request
from flexjudge.models.cache import folder_of
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.records.base import digest_of
from flexjudge.records.items import Question
from flexjudge.store.workspace import Workspace
from tests import conftest  # noqa: F401  (sets credentials for the test servers, and clears the user's own)
from tests.support.services import s3_running
from tests.support.traces import trace

REPLIES = 100_000
SETTINGS = JudgeSettings(prompt=PromptParams(), judge=JudgeParams())
TEXT = trace(0)["reply"]


def batches(size):
    keys = (digest_of([[None, ["Which?"]], [str(number), "ab", 0]])[:32] for number in range(REPLIES))
    while some := list(islice(keys, size)):
        yield {key: [TEXT, False] for key in some}


def session(identity):
    """Its model cannot be opened, so every reply must come from the cache."""
    return cached_session(Workspace.from_environment(), Model("gone", None), SETTINGS, identity)


def resume(identity, sent):
    sent.clear()
    start = time.perf_counter()
    requests = (
        Request(Question(id=str(number), question="?"), "ab", 0, Prompt(("Which?",))) for number in range(REPLIES)
    )
    found = sum(reply.text == TEXT for _, reply in session(identity).ask(requests))
    return f"{found:,} replies in {sent.total():,} requests and {time.perf_counter() - start:.0f} s, {dict(sent)}"


if __name__ == "__main__":
    sent = Counter()
    boto3.setup_default_session()
    boto3.DEFAULT_SESSION.events.register("before-send.s3", lambda request, **_: sent.update([request.method]))
    with s3_running() as s3:
        os.environ |= {"AWS_ENDPOINT_URL": s3, "FLEXJUDGE_STORE": "s3://judges/store"}
        cache = session("new").cache
        for batch in batches(20):
            cache.add(batch)
        print(f"Resuming: {resume('new', sent)} (target: 200 requests at most).", flush=True)

        store, folder = Workspace.from_environment().store, folder_of("old", protocol_of(SETTINGS))
        for batch in batches(32):
            data = json.dumps({"schema_version": 1, "replies": batch}).encode()
            store.write(f"{folder}/{hashlib.sha256(data).hexdigest()[:32]}.json", data)
        print(f"From 0.1.0's batches, the first time: {resume('old', sent)}.")
        print(f"And from then on: {resume('old', sent)}.")
