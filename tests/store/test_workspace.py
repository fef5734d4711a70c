import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from flexjudge.errors import InputError, RefusedError
from flexjudge.store.workspace import Workspace, locked
from tests.support.here import here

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
    with here().lock(), here().lock(), pytest.raises(RefusedError, match="Another command"), here().lock(alone=True):
        pass
    with here().lock(alone=True), pytest.raises(BlockingIOError), locked(here().home / "lock", shared=True, wait=False):
        pass


@pytest.mark.parametrize("used", ["never", "without a lock", "with a lock"])
def test_a_read_only_workspace_can_be_read(public, used):
    if used != "never":
        here().store.write("replies/one", b"1")
    if used == "with a lock":
        (here().home / "lock").touch()
    with read_only(public), here().lock():
        assert here().store.sizes("replies") == ({} if used == "never" else {"one": 1})
        with pytest.raises(PermissionError):
            here().store.write("replies/two", b"2")


def test_a_reader_without_write_access_still_keeps_a_clean_up_out(public):
    (here().home / "lock").touch()
    with read_only(public), here().lock(), pytest.raises(RefusedError), here().lock(alone=True):
        pass


def test_making_a_workspace_creates_nothing_and_connects_to_nothing(tmp_path):
    made = Workspace.from_environment({"FLEXJUDGE_STORE": "ftp://no-store", "FLEXJUDGE_ACTOR": "release-bot"})
    assert made.actor == "release-bot"
    assert not any(tmp_path.iterdir())
    with pytest.raises(InputError, match="must be a folder or s3"):
        made.store.sizes("replies")


def test_a_workspace_stays_where_it_was_made_when_the_folder_changes(tmp_path, monkeypatch):
    made = Workspace.from_environment({"FLEXJUDGE_HOME": "home", "FLEXJUDGE_STORE": "shared"})
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert (made.home, made.store.path("")) == (tmp_path / "home", tmp_path / "shared")
