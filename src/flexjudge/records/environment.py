"""Describe where a stage runs, and the files that it reads and writes."""

import platform
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

from flexjudge.records.files import file_digest
from flexjudge.records.lineage import DataSet, Environment

_PACKAGES = ("flexjudge", "torch", "transformers", "trl", "peft", "accelerate", "deepspeed", "vllm", "kfp", "mlflow")


def environment(named_commit: str | None, image: str | None) -> Environment:
    """A pod has no checkout, so there the commit is named."""
    commit, dirty = _git("rev-parse", "--verify", "HEAD"), None
    if commit:
        # DVC rewrites its lock file between stages.
        dirty = bool(_git("status", "--porcelain", "--", ":/", ":(exclude)dvc.lock"))
    elif named_commit:
        commit, dirty = named_commit.removesuffix("-dirty"), named_commit.endswith("-dirty")
    return Environment(
        git_commit=commit,
        git_dirty=dirty,
        image=image,
        python=platform.python_version(),
        packages=_versions(),
    )


@cache
def _versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)}


def data_file(name: str, path: Path, rows: int) -> DataSet:
    return DataSet(name=name, source=path.name, rows=rows, sha256=file_digest(path), dvc_md5=file_digest(path, "md5"))


def _git(*arguments: str) -> str | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None
