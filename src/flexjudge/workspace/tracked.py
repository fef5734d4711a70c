"""Under `dvc repro`, refuse input whose changes DVC would not notice."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from flexjudge.errors import InputError
from flexjudge.params.load import written_sections
from flexjudge.params.profile import ModelParams
from flexjudge.params.references import Endpoint


def require_tracked(names: Iterable[str]) -> None:
    """`names` are sources and models. Those that are local paths must lie within the running stage's deps."""
    stage = os.environ.get("DVC_STAGE")
    named = (Path(name).expanduser() for name in names if "://" not in name)
    paths = [path for path in named if path.exists()]
    if not (stage and paths):
        return
    deps = [Path(dep.fs_path).resolve() for dep in _dvc_stage(stage).deps]
    for path in paths:
        if not any(path.resolve().is_relative_to(dep) for dep in deps):
            raise InputError(
                f"DVC would not notice a change to {path}. Move it under data/, as dvc.yaml describes, "
                f"or add it to the deps of the stage {stage}."
            )


def require_listed(sections: set[str], profile: str | None) -> None:
    """Where the running stage lists keys under its params, they must hold each of these that the profile has."""
    if not (stage := os.environ.get("DVC_STAGE")):
        return
    listed = {key.partition(".")[0].lower() for dep in _dvc_stage(stage).params for key in dep.params}
    if listed and (lacking := sorted(sections & written_sections(profile) - listed)):
        raise InputError(
            f"DVC would not notice a change to {' or '.join(lacking)}. "
            f"In dvc.yaml, add {', '.join(lacking)} to the params of the stage {stage}."
        )


def require_pinned(model: ModelParams, section: str) -> None:
    """DVC would go on reusing an endpoint's replies after another model has taken its place."""
    stage = os.environ.get("DVC_STAGE")
    is_unpinned = isinstance(model.reference, Endpoint) and not model.revision
    if stage and is_unpinned and not _dvc_stage(stage).always_changed:
        raise InputError(
            f"DVC would not notice a new model behind {model.model}. Set {section}.revision to a name that you change "
            f"with the model, or set always_changed: true on the stage {stage}."
        )


def _dvc_stage(name: str) -> Any:
    from dvc.repo import Repo

    with Repo() as repo:
        return repo.stage.get_target(name)
