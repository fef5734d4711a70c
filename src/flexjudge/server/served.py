"""The verified checkpoint that a server answers for."""

from dataclasses import dataclass, replace
from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.judge.limits import OWNER, served_name
from flexjudge.models.backend import Model
from flexjudge.models.engines import runnable
from flexjudge.models.finding import local_model
from flexjudge.params import references
from flexjudge.params.judge import JUDGE_FILE, Engine, JudgeSettings
from flexjudge.params.profile import ModelParams
from flexjudge.registry.models import with_fallback
from flexjudge.release.opening import find_released
from flexjudge.signing.keys import Keys
from flexjudge.signing.proofs import Servable, check_proof
from flexjudge.store.bundles import Manifest
from flexjudge.store.sharing import whole_checkpoint, with_settings
from flexjudge.store.workspace import Workspace


@dataclass(frozen=True)
class Served:
    folder: Path
    model: Model
    settings: JudgeSettings
    """They name the engine that runs it here."""
    weights: str
    name: str
    """Its name in the registry."""
    version: str | None
    """Such as `v3`. A bare folder has none."""

    @property
    def engine(self) -> Engine:
        return self.settings.judge.engine

    @property
    def label(self) -> str:
        """For metrics and messages."""
        return self.version or served_name(self.weights)

    @property
    def aliases(self) -> list[str]:
        """The model names that the OpenAI-compatible routes list."""
        return list(dict.fromkeys([self.name, OWNER, served_name(self.weights)]))

    def answers_to(self, model: str) -> bool:
        """Also to its folder, as vLLM's own server does. That is not listed, since callers have no business with it."""
        return model in (*self.aliases, str(self.folder))


def find_served(
    workspace: Workspace,
    name: str,
    registry_name: str,
    weights: str | None,
    version: int | None,
    packed_settings: str | None = None,
    proof: str | None = None,
) -> Served:
    """`weights` is the digest that it must have. The rest describes a folder that was copied out of the registry."""
    if packed_settings and not weights:
        raise InputError("--settings needs --weights, which shows that the result is the version that was gated.")
    if isinstance(ModelParams.named(name).reference, references.RegisteredVersion):
        registry, found = find_released(workspace, registry_name, name)
        registry.require_released(found)
        checkpoint = registry.checkpoint(found)
        folder, version = checkpoint.folder(), found.version
        model = _model_in(folder, name, verified=checkpoint.manifest())
        if model.weights != found.weights:
            raise RefusedError(f"{folder} has the digest {model.weights}, but {name} has {found.weights}.")
    elif trusted := Keys.of(workspace).trusted:
        try:
            folder, model = _from_folder(workspace, name, packed_settings)
        except InputError as error:
            raise RefusedError(f"{error} So it is not a checkpoint that was released.") from None
        assert model.weights
        check_proof(proof, Servable(registry=registry_name, version=version or 0, weights=model.weights), trusted)
    else:
        folder, model = _from_folder(workspace, name, packed_settings)
    assert model.settings and model.weights
    if weights and weights != model.weights:
        raise RefusedError(f"{folder} has the digest {model.weights}, not {weights}.")
    label = f"v{version}" if version else None
    # Errors name the model, and reach callers.
    named = with_fallback(workspace, replace(model, name=label or served_name(model.weights)))
    return Served(folder, named, runnable(named, model.settings), model.weights, registry_name, label)


def _from_folder(workspace: Workspace, name: str, packed_settings: str | None) -> tuple[Path, Model]:
    if not Path(name, JUDGE_FILE).exists():
        raise InputError(f"{name} is neither a version nor a folder that `flexjudge train` wrote.")
    folder = whole_checkpoint(workspace, Path(name).absolute())
    if packed_settings:
        folder = with_settings(folder, packed_settings)
    return folder, _model_in(folder, name)


def _model_in(folder: Path, name: str, verified: Manifest | None = None) -> Model:
    """Its digest comes from the files themselves."""
    if not (folder / "config.json").exists():
        raise InputError(f"{name} is a hosted endpoint, so it has no weights to serve. Call it with `flexjudge judge`.")
    return local_model(folder, verified=verified)
