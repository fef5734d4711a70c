"""What `make` asks uv to install. A script stands in for uv, so nothing is fetched."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import ROOT

UV = """#!/bin/sh
echo "$*" | sed 's/.*dev.txt //' >> asked
case "$*" in *torch-backend*) exit {exit_code};; esac
"""
CPU_BUILD, PACKAGE, TOOLS = "--torch-backend=cpu torch torchvision", "-e .[all]", "--group dev"


@pytest.mark.parametrize(
    ("words", "exit_code", "asked"),
    [
        (["run", "CUDA="], 0, [CPU_BUILD, PACKAGE]),
        (["run", "CUDA="], 2, [CPU_BUILD, PACKAGE]),
        (["run", "CUDA=1"], 0, [PACKAGE]),
        (["setup", "CUDA="], 0, [CPU_BUILD, PACKAGE, TOOLS]),
    ],
)
def test_a_run_installs_no_tools_and_no_cuda_that_it_can_do_without(words, exit_code, asked):
    for name in ("Makefile", "pyproject.toml", "requirements/dev.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, name)
    Path(".venv/bin").mkdir(parents=True)
    for name, script in {"uv": UV.format(exit_code=exit_code), "flexjudge": "#!/bin/sh"}.items():
        Path(".venv/bin", name).write_text(script)
        Path(".venv/bin", name).chmod(0o755)
    said = subprocess.run(["make", "--silent", *words], check=True, capture_output=True, text=True).stdout
    assert Path("asked").read_text().splitlines() == asked
    assert ("default build is installed" in said) == bool(exit_code)
