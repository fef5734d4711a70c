"""Describe where a stage runs, and the files that it reads and writes."""

import getpass
import os
import platform
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from flexjudge.records.files import file_digest
from flexjudge.records.lineage import DataSet, Environment

_PACKAGES = ("flexjudge", "torch", "transformers", "trl", "peft", "accelerate", "deepspeed", "vllm", "kfp", "mlflow")


def environment() -> Environment:
    """A pod has no checkout, so there the commit and the image come from variables."""
    commit, dirty = _git("rev-parse", "--verify", "HEAD"), None
    if commit:
        # DVC rewrites its lock file between stages.
        dirty = bool(_git("status", "--porcelain", "--", ":/", ":(exclude)dvc.lock"))
    elif named := os.environ.get("FLEXJUDGE_COMMIT"):
        commit, dirty = named.removesuffix("-dirty"), named.endswith("-dirty")
    return Environment(
        git_commit=commit,
        git_dirty=dirty,
        image=os.environ.get("FLEXJUDGE_IMAGE") or None,
        python=platform.python_version(),
        packages={name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)},
    )


def actor() -> str:
    return os.environ.get("FLEXJUDGE_ACTOR") or getpass.getuser()


def kfp_run() -> str | None:
    """From a variable rather than a task's input, which would make every run miss KFP's cache."""
    return os.environ.get("FLEXJUDGE_KFP_RUN") or None


def data_file(name: str, path: Path, rows: int) -> DataSet:
    return DataSet(name=name, source=path.name, rows=rows, sha256=file_digest(path), dvc_md5=file_digest(path, "md5"))


def _git(*arguments: str) -> str | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None
