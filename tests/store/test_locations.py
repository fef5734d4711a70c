import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from flexjudge.errors import RefusedError
from flexjudge.store.locations import home, home_lock, locked, open_store

NOBODY = 65534


@contextmanager
def read_only(folder):
    """Permissions do not bind root, who so becomes another user meanwhile."""
    paths = [folder, *folder.rglob("*")]
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    user = os.getuid()
    if user == 0:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(user, user, user)
        for path in paths:
            path.chmod(0o755)


@pytest.fixture
def public(monkeypatch):
    """A workspace that another user can reach, which pytest's own folders are not."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        yield Path(folder)


def test_a_clean_up_is_refused_while_any_command_is_at_work():
    with home_lock(), home_lock(), pytest.raises(RefusedError, match="Another command"), home_lock(alone=True):
        pass
    with home_lock(alone=True), pytest.raises(BlockingIOError), locked(home() / "lock", shared=True, wait=False):
        pass


@pytest.mark.parametrize("used", ["never", "without a lock", "with a lock"])
def test_a_read_only_workspace_can_be_read(public, used):
    if used != "never":
        open_store().write("replies/one", b"1")
    if used == "with a lock":
        (home() / "lock").touch()
    with read_only(public), home_lock():
        assert open_store().sizes("replies") == ({} if used == "never" else {"one": 1})
        with pytest.raises(PermissionError):
            open_store().write("replies/two", b"2")


def test_a_reader_without_write_access_still_keeps_a_clean_up_out(public):
    (home() / "lock").touch()
    with read_only(public), home_lock(), pytest.raises(RefusedError), home_lock(alone=True):
        pass
