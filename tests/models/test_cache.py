import hashlib
import json
from collections import Counter

import pytest

from flexjudge.judge.asking import cached_session, protocol_of
from flexjudge.models.backend import Model, Prompt, Reply, Request
from flexjudge.models.cache import ReplyCache
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.records.base import digest_of
from flexjudge.records.items import Question
from tests.support.here import here

FOLDER = "replies/weights/protocol"


def write_first_format(store, folder, replies):
    data = json.dumps({"schema_version": 1, "replies": replies}).encode()
    store.write(f"{folder}/{hashlib.sha256(data).hexdigest()[:32]}.json", data)


def batch(start, size):
    return {f"key {n}": [f"reply {n}", False] for n in range(start, start + size)}


def holds(cache, count):
    return all(cache.get(key) == reply for key, reply in batch(0, count).items()) and cache.count() == count


def test_replies_in_the_first_format_are_used():
    settings = JudgeSettings(prompt=PromptParams(), judge=JudgeParams())
    key = digest_of([[None, ["Which?"]], ["one", "ab", 0]])[:32]
    write_first_format(here().store, f"replies/weights/{protocol_of(settings)}", {key: ["The first", True]})
    judge = cached_session(here(), Model("old", lambda _: pytest.fail("loaded")), settings, "weights")
    ((_, reply),) = judge.ask([Request(Question(id="one", question="?"), "ab", 0, Prompt(("Which?",)))])
    assert reply == Reply("The first", cut_off=True)


@pytest.mark.parametrize("where", ["folder", pytest.param("s3", marks=pytest.mark.slow)])
def test_small_objects_are_merged_as_they_are_written(where, request):
    if where == "s3":
        request.getfixturevalue("s3")
    store = here().store
    cache = ReplyCache(store, FOLDER)
    for start in range(0, 1024 + 32 + 16, 16):
        cache.add(batch(start, 16))
    assert len(store.sizes(FOLDER)) == 3 and holds(ReplyCache(store, FOLDER), 1072)


def test_many_old_batches_are_read_once_each_and_merged(monkeypatch):
    store, reads = here().store, Counter()
    for start in range(0, 2080, 32):
        write_first_format(store, FOLDER, batch(start, 32))
    chunks = store.chunks
    monkeypatch.setattr(store, "chunks", lambda key: reads.update([key]) or chunks(key))
    assert holds(ReplyCache(store, FOLDER), 2080) and list(reads.values()) == [1] * 65
    assert len(store.sizes(FOLDER)) == 3 and holds(ReplyCache(store, FOLDER), 2080)


def test_a_merge_by_another_process_hides_nothing_from_a_reader(monkeypatch):
    writer, store = ReplyCache(here().store, FOLDER), here().store
    writer.add(batch(0, 31))
    sizes, late = store.sizes, [batch(31, 1)]

    def listed_just_before_the_merge(prefix):
        listing = sizes(prefix)
        if late:
            writer.add(late.pop())
        return listing

    monkeypatch.setattr(store, "sizes", listed_just_before_the_merge)
    assert holds(ReplyCache(store, FOLDER), 32)


@pytest.mark.parametrize("refused", ["write", "delete_all"])
def test_a_merge_that_fails_loses_nothing(refused, monkeypatch):
    store = here().store
    for start in (0, 16, 32):
        write_first_format(store, FOLDER, batch(start, 16))

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(store, refused, refuse)
    assert holds(ReplyCache(store, FOLDER), 48) and holds(ReplyCache(here().store, FOLDER), 48)


def test_a_damaged_object_counts_as_absent():
    store = here().store
    ReplyCache(store, FOLDER).add(batch(0, 2))
    (name,) = store.sizes(FOLDER)
    store.write(f"{FOLDER}/{name}", b'{"replies": {"key 0": ["forged", false]}}')
    assert ReplyCache(store, FOLDER).get("key 0") is None


def test_asking_what_is_unanswered_loads_and_writes_nothing():
    settings = JudgeSettings(prompt=PromptParams(), judge=JudgeParams())
    store, folder = here().store, f"replies/weights/{protocol_of(settings)}"
    known, new = (Request(Question(id=name, question="?"), "ab", 0, Prompt(("Which?",))) for name in ("one", "two"))
    write_first_format(store, folder, {digest_of([[None, ["Which?"]], ["one", "ab", 0]])[:32]: ["The first", False]})
    write_first_format(store, folder, batch(0, 31))
    before = store.sizes(folder)
    judge = cached_session(here(), Model("old", lambda _: pytest.fail("loaded")), settings, "weights")
    assert list(judge.unanswered([known, new, new])) == [new] and store.sizes(folder) == before
