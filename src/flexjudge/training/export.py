"""Write a checkpoint that needs nothing else to be served."""

from pathlib import Path
from typing import Any

from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
from flexjudge.store.bundles import MANIFEST_FILE, files_in, manifest_of

# With this beside the weights, MLflow loads the folder itself as a model: no pickle and no second copy.
_MLMODEL = """\
flavors:
  python_function:
    loader_module: flexjudge.serving.pyfunc
"""


def export(model: Any, processor: Any, settings: JudgeSettings, folder: Path) -> str:
    """Returns the digest of the files."""
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return seal(folder, settings)


def seal(folder: Path, settings: JudgeSettings) -> str:
    settings.save(folder / JUDGE_FILE)
    (folder / "MLmodel").write_text(_MLMODEL)
    manifest = manifest_of(files_in(folder))
    manifest.save(folder / MANIFEST_FILE)
    return manifest.digest
