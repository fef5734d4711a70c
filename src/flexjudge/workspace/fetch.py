"""Copy a public data set's own files into the workspace, where DVC can version them."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from flexjudge.errors import FlexjudgeError, InputError
from flexjudge.params.section import suggest
from flexjudge.records.base import quoted
from flexjudge.records.files import writing_folder
from flexjudge.sources.catalog import catalog
from flexjudge.sources.load import REVISION_FILE, download


def fetch(name: str, revision: str | None, out: Path | None, with_dvc: bool) -> tuple[Path, str]:
    """Returns the folder and the hub commit. With DVC, the copy becomes a stage that is pinned to that commit."""
    if name not in catalog():
        raise InputError(f"There is no suite {quoted(name)}. {suggest(name, list(catalog()))}")
    benchmark = catalog()[name]
    out = out or Path("data", "train" if benchmark.for_training else "suites", name)
    source, commit = download(benchmark, revision)
    if with_dvc:
        command = shlex.join(["flexjudge", "fetch", name, "--revision", commit, "--out", str(out)])
        add = ["stage", "add", "--force", "--run", f"--name=fetch-{name}", f"--outs={out}", command]
        if subprocess.run([sys.executable, "-m", "dvc", *add], stdout=sys.__stderr__, check=False).returncode:
            raise FlexjudgeError(
                f"DVC could not add the stage fetch-{name}. Is this a workspace from `flexjudge init`?"
            )
        return out, commit
    with writing_folder(out, REVISION_FILE) as folder:
        for path in {path for pattern in benchmark.files for path in source.rglob(pattern) if path.is_file()}:
            (folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / path.relative_to(source))
        (folder / REVISION_FILE).write_text(f"{commit}\n")
    return out, commit
