"""What a load leaves out, and what it must not."""

import gc
import os
import subprocess
import sys

import pytest
import torch

from flexjudge.errors import RefusedError
from flexjudge.models import importing
from flexjudge.models.transformers import conversions
from flexjudge.models.transformers.conversions import TensorDigests, digest_of_tensors
from flexjudge.store import bundles
from flexjudge.store.bundles import MANIFEST_FILE, files_in, manifest_of, sealed_digest

FIRST, SECOND = [torch.zeros(2)], [torch.ones(2)]


@pytest.fixture
def sealed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "checkpoint"
    folder.mkdir()
    (folder / "model.safetensors").write_text("first")
    seal(folder)
    return folder


def seal(folder):
    manifest_of(files_in(folder)).save(folder / MANIFEST_FILE)


def records(folder):
    return list((folder.parent / "cache").rglob("*.json"))


def test_a_sealed_checkpoints_tensors_are_hashed_once_for_each_part_and_setting(sealed):
    assert TensorDigests(sealed).of("decoder", FIRST, 1) == digest_of_tensors(FIRST, 1)
    assert TensorDigests(sealed).of("decoder", [], 1) == digest_of_tensors(FIRST, 1)
    assert TensorDigests(sealed).of("encoder", SECOND, 1) == digest_of_tensors(SECOND, 1)
    assert TensorDigests(sealed).of("decoder", FIRST, 2) == digest_of_tensors(FIRST, 2)


def test_only_the_latest_digests_stay_in_the_cache(sealed, monkeypatch):
    monkeypatch.setattr(conversions, "KEPT_DIGESTS", 1)
    TensorDigests(sealed).of("decoder", FIRST)
    os.utime(records(sealed)[0], (0, 0))
    TensorDigests(sealed).of("encoder", FIRST)
    with conversions.converted("key", lambda name: name(0).touch()):
        assert TensorDigests(sealed).of("encoder", SECOND) == digest_of_tensors(FIRST)
        assert TensorDigests(sealed).of("decoder", SECOND) == digest_of_tensors(SECOND)


def swap_records(folder):
    (own,) = records(folder)
    TensorDigests(folder).of("encoder", FIRST)
    (other,) = set(records(folder)) - {own}
    other.replace(own)


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: ((folder / "config.json").write_text("{}"), seal(folder)),
        lambda folder: os.utime(folder / "model.safetensors", (0, 0)),
        lambda folder: (folder / MANIFEST_FILE).unlink(),
        lambda folder: records(folder)[0].write_text(""),
        swap_records,
    ],
)
def test_tensors_are_hashed_again_after_any_change(sealed, change):
    TensorDigests(sealed).of("decoder", FIRST)
    change(sealed)
    assert TensorDigests(sealed).of("decoder", SECOND) == digest_of_tensors(SECOND)


def test_a_checkpoint_that_changes_while_it_loads_is_not_taken_for_the_old_one(sealed):
    TensorDigests(sealed).of("decoder", FIRST)
    loading = TensorDigests(sealed)
    (sealed / "model.safetensors").write_text("the second")
    assert loading.of("decoder", SECOND) == digest_of_tensors(SECOND)


def test_verified_files_are_not_read_again_and_a_stray_one_is_still_refused(sealed, monkeypatch):
    verified, read = manifest_of(files_in(sealed)), []
    monkeypatch.setattr(bundles, "file_digest", lambda path: read.append(path.name) or "0" * 64)
    assert sealed_digest(sealed, verified) == verified.digest
    (sealed / "adapter_config.json").write_text("{}")
    with pytest.raises(RefusedError, match=r"adapter_config\.json does not match"):
        sealed_digest(sealed, verified)
    assert read == ["adapter_config.json"]


def test_a_library_users_process_is_left_alone(monkeypatch):
    monkeypatch.delitem(sys.modules, "transformers")
    with importing.lean_imports():
        assert gc.isenabled() and "transformers" not in sys.modules


@pytest.mark.slow
def test_our_own_process_imports_transformers_without_scipy_and_can_still_use_it():
    program = """
import gc, sys
from flexjudge.models import importing
importing.claim_process()
with importing.lean_imports():
    import flexjudge.models.transformers
print("scipy" in sys.modules, gc.isenabled())
import scipy.special
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False True\n"
