"""What every kind of store promises, also under races and kills."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flexjudge.store import read
from flexjudge.store.bundles import Bundle
from tests.support import processes
from tests.support.here import here
from tests.support.services import needs_services

REAL = ["folder", *(pytest.param(kind, marks=needs_services) for kind in ("s3", "azure"))]


@pytest.fixture(params=[*REAL, "gcs"])
def store(request):
    if request.param != "folder":
        request.getfixturevalue(request.param)
    return here().store


def test_names_are_those_directly_in_a_folder(store):
    for key in ("top/a", "top/b/inner", "top/b/other", "top/c", "top/d", "topmost/d"):
        store.write(key, b"")
    assert store.names("top") == ["a", "b", "c", "d"]
    assert (store.names("top", after="a"), store.names("none")) == (["b", "c", "d"], [])


def test_sizes_are_of_all_that_is_under_a_folder(store):
    for key, size in {"top/a": 0, "top/b/inner": 2, "topmost/d": 3}.items():
        store.write(key, b"x" * size)
    assert (store.sizes("top"), store.sizes("none")) == ({"a": 0, "b/inner": 2}, {})


@pytest.mark.parametrize("data", [b"", b"second"])
def test_a_write_replaces_and_a_create_does_not(store, data):
    assert store.create("entry", b"first") and not store.create("entry", b"first")
    assert not store.create("entry", data) and read(store, "entry") == b"first"
    store.write("entry", data)
    assert read(store, "entry") == data and not store.create("entry", b"third")


def test_a_name_comes_back_as_it_was_given(store):
    names = ["a b.json", "50%25 #1?.txt", "x+y=z&[1].png", "größe 猫.txt"]
    for name in names:
        store.write(f"odd/{name}", name.encode())
    assert store.names("odd") == sorted(store.sizes("odd")) == sorted(names)
    assert [read(store, f"odd/{name}").decode() for name in names] == names


def test_what_is_absent_cannot_be_read_and_can_be_deleted(store):
    for name in "abcd":
        store.write(f"top/{name}", b"x")
    store.delete("top/a")
    store.delete("top/a")
    store.delete_all(["top/a", "top/b", "top/never", "top/c"])
    assert store.names("top") == ["d"]
    with pytest.raises(FileNotFoundError, match="top/a"):
        read(store, "top/a")


@pytest.mark.parametrize("size", [0, 17 << 20])
def test_a_file_goes_up_whole_and_comes_back_in_pieces(store, size):
    Path("weights").write_bytes(data := os.urandom(size))
    store.upload("weights", Path("weights"))
    pieces = list(store.chunks("weights"))
    assert b"".join(pieces) == data and all(type(piece) is bytes and len(piece) < 8 << 20 for piece in pieces)


# seaweedfs keeps each loser waiting for seconds, so S3 is raced only once, by the tests of releases.
@pytest.mark.parametrize("store", ["folder", pytest.param("azure", marks=needs_services), "gcs"], indirect=True)
def test_of_racing_creators_exactly_one_wins_and_its_data_stays(store):
    racers, rounds = [store, *(here().store for _ in range(3))], 15
    start = threading.Barrier(len(racers))

    def race(number):
        won = []
        for entry in range(rounds):
            start.wait(60)
            won.append(racers[number].create(f"log/{entry}", b"%d" % number))
        return won

    with ThreadPoolExecutor(len(racers)) as pool:
        results = list(pool.map(race, range(len(racers))))
    for entry, won in enumerate(zip(*results, strict=True)):
        assert sum(won) == 1 and read(store, f"log/{entry}") == b"%d" % won.index(True)


@needs_services
def test_racers_that_store_the_same_weights_on_azure_all_succeed(azure):
    Path("weights").write_bytes(os.urandom(17 << 20))
    racers = [here() for _ in range(3)]
    with ThreadPoolExecutor(len(racers)) as pool:
        stored = list(pool.map(lambda racer: Bundle.put(racer, "checkpoints", {"weights": Path("weights")}), racers))
    assert len({bundle.digest for bundle in stored}) == 1 and stored[0].problems() == []


def _upload_in_turn(environment, files, uploaded):
    os.environ.clear()
    os.environ.update(environment)
    store = here().store
    while True:
        for file in files:
            store.upload("top/weights", file)
            uploaded.release()


@pytest.mark.slow
@pytest.mark.parametrize("store", REAL, indirect=True)
def test_a_killed_upload_leaves_the_old_object_or_the_new_one(store):
    contents = {Path(name).absolute(): name.encode() * (20 << 20) for name in "ab"}
    for file, data in contents.items():
        file.write_bytes(data)
    environment = os.environ | {"FLEXJUDGE_HOME": str(here().path)}
    for pause in (0.005, 0.03, 0.1):
        uploaded = processes.context.Semaphore(0)
        writer = processes.context.Process(target=_upload_in_turn, args=(environment, list(contents), uploaded))
        writer.start()
        has_uploaded = uploaded.acquire(timeout=120)
        time.sleep(pause)
        writer.kill()
        writer.join()
        assert has_uploaded and writer.exitcode == -signal.SIGKILL
        assert read(store, "top/weights") in contents.values() and store.names("top") == ["weights"]
