"""Which engine runs a version: the one in its settings, which it was gated with, wherever that one can run."""

from importlib.util import find_spec

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.models.backend import Model
from flexjudge.params.judge import Engine, JudgeSettings


def obstacle_to(engine: Engine) -> str | None:
    """Why this machine cannot run the engine. None where it can."""
    if engine == "transformers":
        return None
    import torch

    if not torch.cuda.is_available():
        return "no GPU is visible"
    return None if find_spec("vllm") else "vLLM is not installed"


def require_engine(engine: Engine) -> None:
    """What is measured takes no stand-in, since its figures are recorded under the engine's name."""
    if obstacle := obstacle_to(engine):
        raise FlexjudgeError(
            f"The profile sets engine: {engine}, but {obstacle}. It needs a GPU and flexjudge's extra `vllm`. "
            "On a cluster, check the accelerator type."
        )


def runnable(model: Model, settings: JudgeSettings) -> JudgeSettings:
    """The settings to give verdicts with. Where a checkpoint's own engine cannot run, transformers stands in."""
    engine = settings.judge.engine
    is_its_own = model.runs_here and model.settings is not None and model.settings.judge.engine == engine
    if not (is_its_own and (obstacle := obstacle_to(engine))):
        return settings
    progress.log.warning(
        f"{model.name} is set to run on {engine}, but {obstacle}. It runs on transformers, so its verdicts may differ "
        "from those that the gate measured."
    )
    return settings.changed("transformers")
