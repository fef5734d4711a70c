import re
import shlex

import pytest
from typer.main import get_command

from flexjudge.cli import app
from flexjudge.cli.help import EXAMPLES
from tests.support.commands import cli

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("panel", ["Retrain", "Evaluate", "Release", "Use"])
def test_help_groups_commands_by_job(panel):
    assert f"─ {panel} ─" in cli("--help").out


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_no_python_type_and_ends_with_an_example_that_parses(name, tmp_path):
    shown = cli(name, "--help").out
    assert not re.search(r"<(bool|list|tuple|int|float|str|path)", shown)
    assert " ".join(shown.split()).endswith(f"Example: flexjudge {EXAMPLES[name]}")
    (tmp_path / "images.json").touch()
    first, *words = shlex.split(EXAMPLES[name])
    assert first == name and COMMANDS[name].make_context(name, words).params
