"""Check an exported checkpoint before anything relies on it. As a program, it judges one item."""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT

from flexjudge.errors import FlexjudgeError
from flexjudge.gc_tuning import tune_gc
from flexjudge.judge.asking import open_session
from flexjudge.judge.tasks import Task
from flexjudge.models.finding import local_model
from flexjudge.sources.synthetic import known_pair
from flexjudge.store.workspace import Workspace


def inspect_export(base: Path, folder: Path, trained: set[str]) -> None:
    """A digest cannot show that a frozen tensor has changed, or that nothing was learned."""
    import torch
    from safetensors import safe_open

    changed = set()
    for path in base.glob("*.safetensors"):
        with safe_open(path, "pt") as before, safe_open(folder / path.name, "pt") as after:
            if odd := set(before.keys()) ^ set(after.keys()):
                raise FlexjudgeError(f"The export and the base differ in the tensor {min(odd)}.")
            for name in before.keys():  # noqa: SIM118  (not a dict)
                old, new = before.get_tensor(name), after.get_tensor(name)
                if not torch.equal(old, new):
                    changed.add(name)
                    if not new.isfinite().all():
                        raise FlexjudgeError(f"{name} is not finite after training.")
    if strays := changed - trained:
        raise FlexjudgeError(f"{min(strays)} should be frozen, but has changed.")
    if not changed:
        raise FlexjudgeError("Training changed no weight. Raise train.learning_rate, or train for more steps.")


@contextmanager
def fresh_process() -> Iterator[Callable[[Path], None]]:
    """Yields a function that has a checkpoint judge one item, offline and with nothing else loaded.

    The process starts now, so that its imports overlap with the caller's.
    """
    words, environment = [sys.executable, "-P", "-m", __name__], os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(words, stdin=PIPE, stdout=PIPE, stderr=STDOUT, env=environment, text=True) as process:

        def judge(folder: Path) -> None:
            said = process.communicate(str(folder))[0]
            if process.returncode:
                raise FlexjudgeError(f"The export could not judge an item in a fresh process:\n{said[-1500:]}")

        try:
            yield judge
        finally:
            process.kill()


if __name__ == "__main__":
    tune_gc()
    importlib.import_module("flexjudge.models.transformers")
    model = local_model(Path(sys.stdin.read()))
    assert model.settings and model.modalities
    # The export is loaded by transformers here. Evaluation then loads it with the engine that will serve it.
    judge = open_session(model, model.settings.changed("transformers", max_new_tokens=4, waits=0))
    pair = known_pair(Workspace.from_environment(), "image" in model.modalities)
    ((_, reply),) = judge.ask(Task().requests([pair], model.settings.prompt, orders=["ab"]))
    sys.exit(None if reply else "There was no reply.")
