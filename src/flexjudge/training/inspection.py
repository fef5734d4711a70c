"""Check an exported checkpoint before anything relies on it. As a program, it judges one item."""

import os
import subprocess
import sys
from pathlib import Path

from flexjudge.errors import FlexjudgeError
from flexjudge.judge.models import find_model
from flexjudge.judge.session import Session
from flexjudge.judge.tasks import Task
from flexjudge.sources.synthetic import known_pair


def inspect_export(base: Path, folder: Path, trained: set[str]) -> None:
    """A digest cannot show that shards were never gathered, or that nothing was learned."""
    import torch
    from safetensors import safe_open

    changed = set()
    for path in base.glob("*.safetensors"):
        with safe_open(path, "pt") as before, safe_open(folder / path.name, "pt") as after:
            if odd := set(before.keys()) ^ set(after.keys()):
                raise FlexjudgeError(f"The export and the base differ in the tensor {min(odd)}.")
            for name in before.keys():  # noqa: SIM118  (not a dict)
                old, new = before.get_tensor(name), after.get_tensor(name)
                if old.shape != new.shape:
                    raise FlexjudgeError(f"{name} has the shape {list(new.shape)}, and {list(old.shape)} in the base.")
                if not torch.equal(old, new):
                    changed.add(name)
                    if not new.isfinite().all():
                        raise FlexjudgeError(f"{name} is not finite after training.")
    if strays := changed - trained:
        raise FlexjudgeError(f"{min(strays)} should be frozen, but has changed.")
    if not changed:
        raise FlexjudgeError("Training changed no weight. Raise train.learning_rate, or train for more steps.")


def judge_in_fresh_process(folder: Path) -> None:
    """Offline and with nothing loaded, so that a missing file cannot be made up for."""
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, str(folder)],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise FlexjudgeError(f"The export could not judge an item in a fresh process:\n{done.stderr[-1500:]}")


if __name__ == "__main__":
    model = find_model(sys.argv[1])
    assert model.settings and model.modalities
    # The export is loaded by transformers here. Evaluation then loads it with the engine that will serve it.
    judge = Session(model, model.settings.changed("transformers", max_new_tokens=4, waits=0))
    if not next(
        judge.ask(Task().requests([known_pair("image" in model.modalities)], model.settings.prompt, orders=["ab"]))
    )[1]:
        sys.exit("There was no reply.")
