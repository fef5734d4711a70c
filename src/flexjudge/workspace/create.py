"""Write a workspace, for people who installed the package rather than cloned it."""

import shutil
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.params.load import BUNDLED
from flexjudge.store.bundles import files_in

_FILES = {
    ".gitignore": "/.flexjudge/\n/build/\n",
    ".dvc/.gitignore": "/cache\n/config.local\n/tmp\n",
    "data/train/.gitkeep": "",
    "data/suites/.gitkeep": "",
}
_DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def init(folder: Path) -> list[str]:
    """Returns the files written. None is ever replaced."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder.")
    in_git = any((parent / ".git").exists() for parent in (folder.resolve(), *folder.resolve().parents))
    texts = _FILES | {".dvc/config": _DVC_CONFIG + ("" if in_git else "    no_scm = true\n")}
    copies = {f"params/{name}": path for name, path in files_in(BUNDLED / "params").items()} | {
        "dvc.yaml": BUNDLED / "dvc.yaml"
    }
    written = [name for name in sorted(texts | copies) if not (folder / name).exists()]
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in texts:
            (folder / name).write_text(texts[name])
        else:
            shutil.copyfile(copies[name], folder / name)
    return written
