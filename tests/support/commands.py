"""Run the command line, and write its input files."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from typer import testing
from typer.testing import CliRunner

from flexjudge.cli import app

ROOT = Path(__file__).parents[2]

# Typer would build every command anew for each call, which is a tenth of the time of the tests.
testing._get_command = cache(testing._get_command)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*words, code=0):
    """In this process. A traceback fails the test."""
    done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    return _checked(Result(done.exit_code, done.stdout, done.stderr), code)


def shell(*words, code=0, **options):
    """In a process of its own, with this environment's commands on PATH."""
    env = (
        os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | options.pop("env", {})
    )
    options.setdefault("timeout", 600)
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, env=env, **options)
    return _checked(Result(done.returncode, done.stdout, done.stderr), code)


def _checked(result, code):
    assert code is None or result.code == code, f"exit {result.code}\n{result.out[-3000:]}\n{result.err[-3000:]}"
    return result


def write_lines(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
