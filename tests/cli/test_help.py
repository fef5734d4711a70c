import inspect
import pkgutil
import re
import shlex
from importlib import import_module

import pytest
from typer.main import get_command

import flexjudge.cli
from flexjudge.cli import app
from flexjudge.cli.help import EXAMPLES
from flexjudge.cli.options import Json
from tests.support.commands import cli

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("panel", ["Retrain", "Evaluate", "Release", "Use"])
def test_help_groups_commands_by_job(panel):
    assert f"─ {panel} ─" in cli("--help").out


def test_the_five_commands_of_a_newcomer_come_first():
    first_panel = cli("--help").out.partition("─ Start here ─")[2].partition("╰")[0]
    assert re.findall(r"^│ (\w+)", first_panel, re.MULTILINE) == ["run", "evaluate", "promote", "serve", "judge"]
    assert next(iter(COMMANDS)) == "run"


def test_every_command_is_in_exactly_one_group():
    modules = [import_module(f"flexjudge.cli.{found.name}") for found in pkgutil.iter_modules(flexjudge.cli.__path__)]
    functions = {found for module in modules for _, found in inspect.getmembers(module, inspect.isfunction)}
    written = {function for function in functions if function.__annotations__.get("as_json") == Json}
    grouped = [command.callback for command in app.registered_commands if isinstance(command.rich_help_panel, str)]
    assert written and written <= set(grouped) and len(grouped) == len(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_no_python_type_and_ends_with_an_example_that_parses(name, tmp_path):
    shown = cli(name, "--help").out
    assert not re.search(r"<(bool|list|tuple|int|float|str|path)", shown)
    assert " ".join(shown.split()).endswith(f"Example: flexjudge {EXAMPLES[name]}")
    (tmp_path / "images.json").touch()
    first, *words = shlex.split(EXAMPLES[name])
    assert first == name and COMMANDS[name].make_context(name, words).params


@pytest.mark.parametrize(
    "words",
    [
        ["judge", "-q", "Q", "--rubric", "one", "--rubric=two", "--rubric", "three"],
        ["judge", "-q", "Q", "--question", "R"],
        ["judge", "--scale", "1", "5", "--scale", "1", "10"],
        ["gate", "--candidate=a", "--candidate=b"],
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(words):
    assert "takes one value" in cli(*words, code=2).err


def test_lists_and_flags_may_be_repeated_and_a_value_may_look_like_an_option():
    words = ["-r", "a", "-r", "b", "--json", "--json", "--rubric", "--rubric"]
    params = COMMANDS["judge"].make_context("judge", words).params
    assert list(params["responses"]) == ["a", "b"] and params["rubric"] == "--rubric"
