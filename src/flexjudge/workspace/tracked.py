"""Under `dvc repro`, refuse input whose changes DVC would not notice."""

import os
from collections.abc import Iterable
from pathlib import Path

from flexjudge.errors import InputError


def require_tracked(names: Iterable[str]) -> None:
    """`names` are sources and models. Those that are local paths must lie within the running stage's deps."""
    stage, paths = (
        os.environ.get("DVC_STAGE"),
        [Path(name) for name in names if "://" not in name and Path(name).exists()],
    )
    if not (stage and paths):
        return
    from dvc.repo import Repo

    with Repo() as repo:
        deps = [Path(dep.fs_path).resolve() for dep in repo.stage.get_target(stage).deps]
    for path in paths:
        if not any(path.resolve().is_relative_to(dep) for dep in deps):
            raise InputError(
                f"DVC would not notice a change to {path}. Move it under data/, as dvc.yaml describes, "
                f"or add it to the deps of the stage {stage}."
            )
