"""Write a workspace, for people who installed the package rather than cloned it."""

import re
import shutil
import subprocess
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import FlexjudgeError, InputError
from flexjudge.params.load import BUNDLED
from flexjudge.store.bundles import files_in

_FILES = {
    ".gitignore": "/.flexjudge/\n/build/\n",
    ".dvc/.gitignore": "/cache\n/config.local\n/tmp\n",
    "data/train/.gitkeep": "",
    "data/suites/.gitkeep": "",
}
_DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
# Without git, DVC writes no ignore files, and the data would be committed once git arrives.
_NO_GIT = {".dvc/config": _DVC_CONFIG + "    no_scm = true\n", "data/.gitignore": "*\n!*/\n!*.dvc\n!.git*\n"}


def init(folder: Path) -> list[str]:
    """Returns the files written. None is ever replaced."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder.")
    texts = _FILES | ({".dvc/config": _DVC_CONFIG} if _put_under_git(folder) else _NO_GIT)
    copies = {f"params/{name}": path for name, path in files_in(BUNDLED / "params").items()}
    copies["dvc.yaml"] = BUNDLED / "dvc.yaml"
    written = [name for name in sorted(texts | copies) if not (folder / name).exists()]
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in texts:
            (folder / name).write_text(texts[name])
        else:
            shutil.copyfile(copies[name], folder / name)
    return written


def _put_under_git(folder: Path) -> bool:
    """DVC keeps data out of git only if it knows of git from the start. False where it will not."""
    config = folder / ".dvc/config"
    if config.is_file() and re.search(r"no_scm\s*=\s*true", config.read_text(), re.IGNORECASE):
        progress.note("DVC ignores git here. Before you commit, run `dvc config --unset core.no_scm`.")
        return False
    if any((parent / ".git").exists() for parent in (folder.resolve(), *folder.resolve().parents)):
        return True
    if not shutil.which("git"):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(["git", "init", "--quiet"], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise FlexjudgeError(f"`git init` failed in {folder}: {done.stderr.strip()}")
    return True
