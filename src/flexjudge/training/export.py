"""Write a checkpoint as a copy of the base in which only the trained tensors differ.

Trainers rename tensors, save only a model's thinker, and forget side files. A copy has the base's names, shapes, shards
and files by construction, so whatever serves the base serves it.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from flexjudge.errors import FlexjudgeError
from flexjudge.models.finding import model_files
from flexjudge.params.judge import JUDGE_FILE, JudgeSettings, MediaParams
from flexjudge.records.files import file_digest
from flexjudge.store.bundles import MANIFEST_FILE, MLFLOW_FILE, Manifest, assembled, files_in, manifest_of

# With this beside the weights, MLflow loads the folder itself as a model: no pickle and no second copy.
_MLMODEL = """\
flavors:
  python_function:
    loader_module: flexjudge.serving.pyfunc
"""
# The parts of a tensor's name that only say how the language model is wrapped, which differs between versions.
_WRAPPERS = {"model", "thinker", "language_model", "text_model"}


def export(base: Path, tensors: Path, media: MediaParams, folder: Path, keep_base: float) -> set[str]:
    """Returns the base's names for the tensors that were replaced."""
    from safetensors import safe_open
    from safetensors.torch import load_file, save_file

    replaced: dict[str, str] = {}
    with safe_open(tensors, "pt") as trained:
        by_core = {_core(name): name for name in trained.keys()}  # noqa: SIM118  (not a dict)
        for path in model_files(base):
            if path.suffix != ".safetensors":
                shutil.copyfile(path, folder / path.name)
                continue
            shard = load_file(path)
            for name in [name for name in shard if _core(name) in by_core]:
                if replaced.setdefault(_core(name), name) != name:
                    raise FlexjudgeError(f"{name} and {replaced[_core(name)]} in {base} cannot be told apart.")
                shard[name] = _blended(name, trained.get_tensor(by_core[_core(name)]), shard[name], keep_base)
            save_file(shard, folder / path.name, {"format": "pt"})
    if lost := by_core.keys() - replaced.keys():
        raise FlexjudgeError(f"The trained tensor {by_core[min(lost)]} has no place among those of {base}.")
    for path in folder.glob("*processor_config.json"):
        _set_splitting(path, media)
    return set(replaced.values())


def copy_model(source: Path, media: MediaParams, folder: Path) -> None:
    """A model, unchanged but for how it tiles images. Its tensors are only linked: the store makes the one copy."""
    for path in model_files(source):
        if path.suffix == ".safetensors":
            (folder / path.name).symlink_to(path.resolve())
        else:
            shutil.copyfile(path, folder / path.name)
    for path in folder.glob("*processor_config.json"):
        _set_splitting(path, media)


def seal(folder: Path, settings: JudgeSettings, is_judge: bool = True) -> str:
    """Add the judge's settings and, last, the manifest. Returns the digest."""
    settings.save(folder / JUDGE_FILE)
    if is_judge:
        (folder / MLFLOW_FILE).write_text(_MLMODEL)
    manifest = manifest_of(files_in(folder))
    manifest.save(folder / MANIFEST_FILE)
    return manifest.digest


def resealed(checkpoint: Path, settings: JudgeSettings) -> Path:
    """A folder of links to a sealed checkpoint, with other settings. No weights are read."""
    folder = assembled({name: path for name, path in files_in(checkpoint).items() if name != JUDGE_FILE})
    settings.save(folder / JUDGE_FILE)
    files = Manifest.load(checkpoint / MANIFEST_FILE).files | {JUDGE_FILE: file_digest(folder / JUDGE_FILE)}
    Manifest(files=files).save(folder / MANIFEST_FILE)
    return folder


def _blended(name: str, trained: Any, base: Any, keep_base: float) -> Any:
    """A tensor has another shape where its shards were never gathered."""
    if trained.shape != base.shape:
        raise FlexjudgeError(f"{name} has the shape {list(trained.shape)}, and {list(base.shape)} in the base.")
    return trained.float().lerp(base.float(), keep_base).to(base.dtype)


def _core(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def _set_splitting(path: Path, media: MediaParams) -> None:
    """A server reads this file, and must tile images as the gate did."""
    config: dict[str, Any] = json.loads(path.read_bytes())
    images = config.get("image_processor", config)
    if "do_image_splitting" in images:
        images["do_image_splitting"] = media.split_images
        if not media.split_images:
            images["size"] = images["max_image_size"]
        path.write_text(json.dumps(config, indent=2) + "\n")
