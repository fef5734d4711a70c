"""The `flexjudge` command: arguments, printing and exit codes. Each command imports what it needs when it runs."""

from collections.abc import Callable

import typer

from flexjudge.cli import (
    cluster,
    corrections,
    evaluate,
    gate,
    label,
    mine,
    monitor,
    release,
    retrain,
    serve,
    stages,
    use,
    winrate,
    workspace,
)
from flexjudge.cli.help import PlainCommand, example_of
from flexjudge.gc_tuning import tune_gc

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Retrain": [
        retrain.run,
        retrain.sweep,
        workspace.init,
        cluster.submit,
        cluster.schedule,
        cluster.runs,
        cluster.doctor,
        workspace.disk,
    ],
    "Retrain, stage by stage": [cluster.checkout, stages.distill, stages.curate, stages.train, stages.register],
    "Evaluate": [evaluate.evaluate, evaluate.score, gate.gate, evaluate.compare, evaluate.suites, evaluate.fetch],
    "Release": [release.import_, release.promote, release.rollback, release.models, release.audit, serve.serve],
    "Watch production": [monitor.traffic, monitor.monitor],
    "Approve and amend": [release.approve, release.sign, release.amend],
    "Look back and correct": [corrections.report, corrections.erase],
    "Use": [use.judge, winrate.winrate, use.best_of, use.dpo, mine.mine, mine.draft, label.label, mine.review],
}

app = typer.Typer(
    help="Retrain a multimodal judge from text-only reasoning, and promote it only on evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        _name = _command.__name__.strip("_").replace("_", "-")
        app.command(_name, cls=PlainCommand, epilog=example_of(_name), rich_help_panel=_panel)(_command)


def main() -> None:
    tune_gc()
    app(prog_name="flexjudge")
