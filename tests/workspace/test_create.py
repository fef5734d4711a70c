import shutil
from pathlib import Path

import pytest

from tests.support.commands import cli, shell, write_lines

pytestmark = pytest.mark.slow


def staged():
    shell("git", "add", "-A")
    return shell("git", "ls-files").out.split()


@pytest.mark.parametrize("git", ["first", "later", "installed later"])
def test_data_stays_out_of_git_whenever_git_comes(git, monkeypatch):
    if git == "first":
        shell("git", "init")
    with monkeypatch.context() as patch:
        if git == "installed later":
            patch.setattr(shutil, "which", lambda _: None)
        cli("init", ".")
    shell("git", "init")
    shell("dvc", "add", write_lines("data/suites/mine.jsonl", [{"question": "private"}]))
    assert "data/suites/mine.jsonl.dvc" in staged() and "data/suites/mine.jsonl" not in staged()


def test_an_older_workspace_is_told_that_dvc_ignores_git():
    Path(".dvc").mkdir()
    Path(".dvc/config").write_text("[core]\n    no_scm = true\n")
    assert "dvc config --unset core.no_scm" in cli("init", ".").err
