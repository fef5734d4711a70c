"""From a model's name to its files and its back end. Nothing here loads weights."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from urllib.parse import urlsplit

from flexjudge.errors import InputError
from flexjudge.models.api_keys import headers_for, key_for
from flexjudge.models.backend import Backend, Model
from flexjudge.models.engines import require_engine
from flexjudge.models.importing import lean_imports
from flexjudge.params import references
from flexjudge.params.judge import JUDGE_FILE, JudgeSettings, without_secrets
from flexjudge.params.profile import ModelParams
from flexjudge.records.base import quoted
from flexjudge.records.files import file_digest, reading
from flexjudge.records.items import Modality
from flexjudge.store.bundles import MANIFEST_FILE, Manifest, manifest_of, sealed_digest
from flexjudge.store.hub import snapshot
from flexjudge.store.sharing import whole_checkpoint
from flexjudge.store.tensors import tensors_in
from flexjudge.store.workspace import Workspace

# Everything but other frameworks' weights, pickles and code.
_SMALL_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]
_ALL_FILES = [*_SMALL_FILES, "*.safetensors", "spk_dict.pt"]


def find_model(workspace: Workspace, named: ModelParams) -> Model:
    """An endpoint URL, a file of recorded replies, a folder or a hub id."""
    match named.reference:
        case references.Endpoint(url):
            model = _endpoint(workspace, url, named.revision)
        case references.Recording(path):
            from flexjudge.models.recorded import RecordedBackend

            model = Model(named.model, lambda _: RecordedBackend(path), revision=file_digest(path))
        case references.Folder(path) if (whole := whole_checkpoint(workspace, path)) != path:
            model = replace(local_model(whole), name=named.model)
        case _:
            model = replace(local_model(*model_folder(named)), name=named.model)
    return replace(model, reference=named.reference)


def local_model(folder: Path, commit: str | None = None, verified: Manifest | None = None) -> Model:
    """`commit` is given where the folder is a snapshot from the hub. The `verified` files have just been hashed."""
    stored = JudgeSettings.load(folder / JUDGE_FILE) if (folder / JUDGE_FILE).exists() else None
    weights, tensors = _digest(folder, commit, verified), cache(partial(tensors_in, folder))
    files = Manifest.load(folder / MANIFEST_FILE).files if (folder / MANIFEST_FILE).exists() and not commit else None
    return Model(
        str(folder),
        in_process(lambda: folder),
        weights,
        commit,
        modalities_of(folder),
        stored,
        tensors=tensors,
        files=files,
    )


def in_process(folder: Callable[[], Path]) -> Callable[[JudgeSettings], Backend]:
    def load(settings: JudgeSettings) -> Backend:
        require_engine(settings.judge.engine)
        if settings.judge.engine == "vllm":
            from flexjudge.models.vllm import VllmBackend

            return VllmBackend(folder(), settings)
        with lean_imports():
            from flexjudge.models.transformers import LocalBackend

        return LocalBackend(folder(), settings)

    return load


def model_folder(named: ModelParams, weights: bool = True) -> tuple[Path, str | None]:
    """A model's files, downloaded where the name is a hub id, and then also the commit."""
    name = named.model
    match named.reference:
        case references.Hub(repository):
            return snapshot(repository, named.revision, _ALL_FILES if weights else _SMALL_FILES)
        case references.Folder(path) if not path.is_dir():
            raise InputError(f"There is no folder {name}, and that is not a hub id like OWNER/NAME.")
        case references.Folder(path) if not (path / "config.json").is_file():
            raise InputError(f"{name} has no config.json, so it is not a model folder.")
        case references.Folder(path):
            return path, None
        case _:
            raise InputError(f"The base model must be a hub id or a folder, not {quoted(name)}.")


def model_files(folder: Path) -> list[Path]:
    """The weights, configuration, tokenizer, processor and side files."""
    return sorted({path for pattern in _ALL_FILES for path in folder.glob(pattern)})


def modalities_of(folder: Path) -> frozenset[Modality]:
    """What a model takes, as its configuration files show."""
    keys: set[str] = set()

    def note(section: dict[str, object]) -> dict[str, object]:
        # A model that lacks one of its family's towers has null in its place.
        keys.update(key for key, value in section.items() if value is not None)
        return section

    for path in [folder / "config.json", *folder.glob("*processor_config.json")]:
        with reading(path):
            try:
                json.loads(path.read_bytes(), object_hook=note)
            except json.JSONDecodeError as error:
                raise InputError(f"{path} is not valid JSON: {error}.") from None
    signs: dict[Modality, bool] = {
        "text": True,
        "image": "vision_config" in keys,
        "video": "vision_config" in keys and any(key.startswith("video_") for key in keys),
        "audio": "audio_config" in keys,
    }
    return frozenset(modality for modality, found in signs.items() if found)


def _digest(folder: Path, commit: str | None, verified: Manifest | None) -> str:
    if commit is None:
        return sealed_digest(folder, verified)
    # Other programs may have downloaded more of the same snapshot.
    return manifest_of({path.name: path for path in model_files(folder)}).digest


def _endpoint(workspace: Workspace, url: str, revision: str | None) -> Model:
    _check_url(url)
    from flexjudge.models.endpoint import EndpointBackend

    def connect(settings: JudgeSettings) -> Backend:
        if settings.judge.precision != "float":
            raise InputError(f"The endpoint {url} chooses its own arithmetic. Set judge.precision=float.")
        key, headers = key_for(workspace, url), headers_for(workspace, url, settings.judge.headers)
        return EndpointBackend(url, settings, key=key, headers=headers)

    return Model(url, connect, revision=revision)


def _check_url(url: str) -> None:
    """A model's name is logged and stored, so it holds no credential. No message here quotes a part of it."""
    try:
        without_secrets(url)
    except ValueError as error:
        raise InputError(f"The model's name is not valid: {error}") from None
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{url} is not an endpoint: its URL must start with http:// or https://.")
    try:
        parts = urlsplit(url)
        is_sound = bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        is_sound = False
    if not is_sound:
        raise InputError("The model's name is not valid: a URL has the form http://HOST:PORT/v1, with no password.")
