"""DVC-versioned data without DVC: look its hashes up in a git revision, and fetch it by hash.

Not DVC's own `DVCFileSystem`: that needs DVC and a clone of the repository in every pod, where this needs only the
hashes, which are also the pipeline's cache key. It also hands over a remote's bytes without checking them.
"""

import configparser
import hashlib
import json
import os
import subprocess
import tempfile
from base64 import b64encode
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from posixpath import normpath
from urllib.parse import urlsplit

from pydantic import Field
from ruamel.yaml import YAML

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.records.base import Record
from flexjudge.records.files import writing, writing_folder
from flexjudge.store import Store
from flexjudge.store.workspace import store_at

_CHECKED_OUT = ".git/flexjudge-checkout"
"""Marks a folder that a second attempt may replace."""

# By DVC's scheme: ours, and our names for the options that say which service has the bucket.
_REMOTES: dict[str, tuple[str, dict[str, str]]] = {
    "s3": ("s3", {"endpointurl": "endpoint", "region": "region"}),
    "gs": ("gs", {}),
    "azure": ("az", {"account_name": "account"}),
}


class Pins(Record):
    """Where some data is, and its DVC hash by path. A folder's hash ends in `.dir`."""

    remote: str = ""
    where: dict[str, str] = Field(default={}, exclude_if=lambda where: not where)
    """Which service has the remote's bucket, where DVC's config says so."""
    files: dict[str, str] = {}

    def covering(self, paths: Sequence[str]) -> "Pins":
        """Those that the paths need. A file of items also needs the media beside it."""
        needed: dict[str, str] = {}
        for name in paths:
            needed |= self._needed_by(PurePosixPath(normpath(name)))
        return self.model_copy(update={"files": dict(sorted(needed.items()))}) if needed else Pins()

    def tracked(self, paths: Sequence[str]) -> list[str]:
        """Those of the paths that DVC tracks, by themselves or within a folder."""
        return [path for path in paths if any(PurePosixPath(normpath(path)).is_relative_to(out) for out in self.files)]

    def _needed_by(self, path: PurePosixPath) -> dict[str, str]:
        # A tracked file brings its folder along, unless that is the whole workspace.
        is_tracked_file = bool(path.suffix) and str(path) in self.files
        scope = path.parent if is_tracked_file and path.parent.name else path
        needed = {
            out: md5
            for out, md5 in self.files.items()
            if path.is_relative_to(out) or PurePosixPath(out).is_relative_to(scope)
        }
        if not needed:
            raise InputError(f"DVC does not track {path} at that revision. Run `dvc add`, `dvc push` and `git commit`.")
        return needed


def read_pins(revision: str, repository: str | None = None) -> tuple[Pins, str]:
    """All that DVC tracks at a revision, and its commit: in this checkout, or in a repository that is fetched."""
    with _checkout(revision, repository) as (folder, name):
        commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        names = _git(folder, "ls-tree", "-r", "-z", "--name-only", commit).split("\0")
        files: dict[str, str] = {}
        for name in names:
            if name.endswith((".dvc", "dvc.lock")):
                files |= _hashes(PurePosixPath(name).parent, _git(folder, "show", f"{commit}:./{name}"))
        config = _config(folder, commit)
    return _on_default_remote(files, config, revision), commit


def _config(folder: Path, commit: str) -> str:
    is_there = _git(folder, "ls-tree", commit, ".dvc/config")
    return _git(folder, "show", f"{commit}:./.dvc/config") if is_there else ""


def _hashes(folder: PurePosixPath, text: str) -> dict[str, str]:
    """A lock file has the outputs of each stage, and a `.dvc` file has its own."""
    record = YAML(typ="safe").load(text)
    stages = record["stages"].values() if "stages" in record else [record]
    outs = [out for stage in stages for out in stage.get("outs", ())]
    return {normpath(folder / out["path"]): out["md5"] for out in outs if "md5" in out}


def _on_default_remote(files: dict[str, str], text: str, revision: str) -> Pins:
    config = configparser.ConfigParser(interpolation=None)
    config.read_string(text)
    name = config.get("core", "remote", fallback="")
    section = f"""'remote "{name}"'"""
    scheme, _, path = config.get(section, "url", fallback="").partition("://")
    if scheme not in _REMOTES:
        raise InputError(
            f"{revision} has no default DVC remote on S3, GCS or Azure Blob. "
            "Run `dvc remote add --default data URL` with an s3://, gs:// or azure:// URL, and commit."
        )
    if not config.getboolean(section, "verify", fallback=False):
        raise InputError(
            "The DVC remote does not verify, so `dvc pull` accepts corrupted data. "
            f"Run `dvc remote modify {name} verify true` and commit."
        )
    if config.getboolean(section, "version_aware", fallback=False):
        raise InputError(
            "The DVC remote is version_aware, so it does not keep data by hash. "
            f"Run `dvc remote modify {name} version_aware false` and `dvc push`, and commit."
        )
    ours, names = _REMOTES[scheme]
    where = {names[option]: value for option, value in config.items(section) if option in names}
    if any(mark in text for mark in "@?" for text in (path, *where.values())):
        raise InputError("The DVC remote's address holds credentials. Put them in the environment, and commit.")
    if unused := sorted(set(config.options(section)) - {"url", "verify", "version_aware", "jobs", *names}):
        progress.note(
            f"A run does not use the DVC remote's {', '.join(unused)}. "
            "It fetches the data with the credentials in its own environment."
        )
    return Pins(remote=f"{ours}://{path}", where=where, files=files)


def fetch(pins: Pins, folder: Path) -> None:
    """DVC's own pull accepts a corrupted object unless told to verify. This never does."""
    remote = store_at(pins.remote, **pins.where)
    files: dict[str, str] = {}
    for path, md5 in pins.files.items():
        if md5.endswith(".dir"):
            listing = json.loads(b"".join(_verified(remote, md5)))
            files |= {f"{path}/{entry['relpath']}": entry["md5"] for entry in listing}
        else:
            files[path] = md5

    def download(name: str) -> None:
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise RefusedError(f"The DVC data names {name}, which lies outside the workspace.")
        with writing(folder / name) as file:
            file.writelines(_verified(remote, files[name]))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(download, files))


def check_out(repository: str, revision: str, folder: Path) -> str:
    """Put a revision in a folder, with the data that `dvc add` tracks and no stage's output. Returns the commit."""
    if urlsplit(repository).password:
        raise InputError("The repository's URL holds a password. Put that in FLEXJUDGE_GIT_TOKEN.")
    with writing_folder(folder, _CHECKED_OUT) as draft:
        _fetch_revision(draft, repository, revision)
        _git(draft, "checkout", "--quiet", "FETCH_HEAD")
        (draft / _CHECKED_OUT).touch()
        if added := [name for name in _git(draft, "ls-files", "-z").split("\0") if name.endswith(".dvc")]:
            files: dict[str, str] = {}
            for name in added:
                files |= _hashes(PurePosixPath(name).parent, (draft / name).read_text())
            fetch(_on_default_remote(files, _config(draft, "HEAD"), revision), draft)
        return _git(draft, "rev-parse", "HEAD").strip()


def _verified(remote: Store, md5: str) -> Iterator[bytes]:
    key, found = f"files/md5/{md5[:2]}/{md5[2:]}", hashlib.md5(usedforsecurity=False)
    try:
        for chunk in remote.chunks(key):
            found.update(chunk)
            yield chunk
    except FileNotFoundError:
        raise InputError(f"{remote.uri(key)} is missing. Run `dvc push`.") from None
    if found.hexdigest() != md5.removesuffix(".dir"):
        raise RefusedError(f"{remote.uri(key)} does not match its hash. Remove it, and run `dvc push` again.")


@contextmanager
def _checkout(revision: str, repository: str | None) -> Iterator[tuple[Path, str]]:
    if repository is None:
        yield Path(), revision
        return
    with tempfile.TemporaryDirectory() as folder:
        _fetch_revision(Path(folder), repository, revision)
        yield Path(folder), "FETCH_HEAD"


def _fetch_revision(folder: Path, repository: str, revision: str) -> None:
    _git(folder, "init", "--quiet")
    _git(folder, "fetch", "--quiet", "--depth=1", "--end-of-options", repository, revision)


def _git(folder: Path, *words: str) -> str:
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    if token := os.environ.get("FLEXJUDGE_GIT_TOKEN"):
        # In the environment, since a command line shows in the process list and in errors.
        header = f"Authorization: Basic {b64encode(f'git:{token}'.encode()).decode()}"
        environment |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": header}
    done = subprocess.run(["git", *words], cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        kind = ServiceError if words[0] == "fetch" else InputError
        raise kind(f"The data revision cannot be read. `git {words[0]}` said: {done.stderr.strip()}")
    return done.stdout
