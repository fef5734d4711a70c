"""Scramble the laptop judge's vision connector on purpose, and gate the result against the champion.

Give it a workspace in which `flexjudge run` has made that judge, and `flexjudge promote v1` has promoted it.
For a judge of another profile, such as `laptop-pairs`, set FLEXJUDGE_PROFILE.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.params.load import load_params
from flexjudge.registry.versions import Registry
from flexjudge.store.workspace import Workspace
from flexjudge.training.export import seal

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    registry = Registry(Workspace.from_environment(), "flexjudge")
    with tempfile.TemporaryDirectory() as scratch:
        broken = shutil.copytree(registry.checkpoint(registry.find("v1")).folder(), Path(scratch, "broken"))
        weights = load_file(broken / "model.safetensors")
        torch.manual_seed(0)
        shuffled = {name: t[torch.randperm(len(t))] for name, t in weights.items() if "connector" in name}
        save_file(weights | shuffled, broken / "model.safetensors", {"format": "pt"})
        seal(broken, load_params(None).settings)
        measured(*FLEXJUDGE, "evaluate", broken, "--for-gate", "--out=build/fault")
    print(measured(*FLEXJUDGE, "gate", "--evidence=build/fault", "--out=build/fault-report", "--exit-zero").out)
