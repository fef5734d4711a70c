"""The `flexjudge` command: arguments, printing and exit codes. Each command imports what it needs when it runs."""

from collections.abc import Callable

import typer

from flexjudge.cli import (
    calibrate,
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
from flexjudge.models.importing import claim_process

# A command exists only by being in one of these groups, which `--help` shows in this order.
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Start here": [retrain.run, evaluate.evaluate, release.promote, serve.serve, use.judge],
    "Set up": [workspace.init, evaluate.suites, evaluate.fetch, workspace.disk],
    "Retrain": [retrain.sweep, cluster.submit, cluster.schedule, cluster.runs, cluster.doctor],
    "Retrain, stage by stage": [cluster.checkout, stages.distill, stages.curate, stages.train, stages.register],
    "Evaluate": [evaluate.score, gate.gate, evaluate.compare, corrections.report],
    "Release": [release.import_, release.models, release.approve, release.sign, release.rollback],
    "Know the error rate": [calibrate.calibrate, calibrate.cascade],
    "Watch production": [monitor.traffic, monitor.monitor],
    "Audit and correct": [release.audit, release.amend, corrections.erase],
    "Label and build suites": [label.label, mine.mine, mine.draft, mine.review],
    "Use": [winrate.winrate, use.best_of, use.dpo],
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
    claim_process()
    app(prog_name="flexjudge")
