"""The `flexjudge` command: arguments, printing and exit codes. Each command imports what it needs when it runs."""

import typer

from flexjudge.cli import evaluate, release, retrain

app = typer.Typer(
    help="Retrain a multimodal judge from text-only reasoning, and promote it only on evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _panel, _commands in {
    "Retrain": retrain.COMMANDS,
    "Evaluate": evaluate.COMMANDS,
    "Release": release.COMMANDS,
}.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def main() -> None:
    app(prog_name="flexjudge")
