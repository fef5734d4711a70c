"""Commands that run a whole pipeline on this machine."""

import json
from typing import TYPE_CHECKING, NoReturn

from flexjudge.cli.options import (
    DataRev,
    Forecasting,
    Json,
    Profile,
    Promote,
    Resume,
    SetsOption,
    Sweeping,
    params_of,
    repeated_flags,
    workspace_here,
)
from flexjudge.cli.output import Output, command, table
from flexjudge.errors import RefusedError
from flexjudge.records import layout

if TYPE_CHECKING:
    from flexjudge.params.profile import Params
    from flexjudge.pipeline.arguments import Launch


def run(
    profile: Profile = None,
    sets: SetsOption = None,
    promote: Promote = False,
    dry_run: Forecasting = False,
    resume: Resume = False,
    data_rev: DataRev = None,
    as_json: Json = False,
) -> None:
    """Run the whole pipeline on this machine: distill, curate, train, evaluate, gate, register."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, [*(sets or ()), *(["distill.resume=true"] if resume else [])])
        from flexjudge.cli.follow import run_here
        from flexjudge.cli.views import show_registration
        from flexjudge.params.references import Rules
        from flexjudge.pipeline.arguments import Launch
        from flexjudge.pipeline.plan import check_this_machine
        from flexjudge.release.recording import Registration

        if dry_run:
            show_dry_run(output, Launch(workspace, data_rev=data_rev), params)
        check_this_machine(workspace, params)
        results = run_here(
            workspace, output, "retrain", Launch(workspace, data_rev=data_rev).retrain(params, promote), layout.STAGES
        )
        made = Registration.model_validate_json(results["register"])
        if "promote" in results:
            released = json.loads(results["promote"])
            made = made.model_copy(
                update={"champion": released["champion"] == made.version, "awaits": released["awaits"]}
            )

        def show() -> None:
            output.line()
            if params.teacher.reference == Rules():
                output.line("The teacher is rule-based: it writes its reasoning from the answer key.")
            output.line("Log-probability measures perception alone. Judging also needs the reply format.")
            output.line()
            show_registration(output, made, repeated_flags(profile, sets), sets or ())

        output.result(made, show, RefusedError.exit_code if made.awaits else made.decision.exit_code)


def show_dry_run(output: Output, launch: "Launch", params: "Params") -> NoReturn:
    from flexjudge.cli.views import show_forecast
    from flexjudge.pipeline.forecast import forecast

    found = forecast(launch, params)
    output.result(found, lambda: show_forecast(output, found))


def sweep(
    over: Sweeping = None,
    profile: Profile = None,
    sets: SetsOption = None,
    data_rev: DataRev = None,
    as_json: Json = False,
) -> None:
    """Train for each value of a parameter, choose on half of each suite, and gate the winner on the other half."""
    with command(as_json) as output:
        workspace = workspace_here()
        from flexjudge.cli.follow import run_here
        from flexjudge.cli.views import show_registration
        from flexjudge.pipeline.arguments import Launch
        from flexjudge.pipeline.plan import check_this_machine
        from flexjudge.pipeline.trials import trials_of
        from flexjudge.records.decision import figure
        from flexjudge.release.recording import Registration
        from flexjudge.stages.sweep import Sweep

        launch = Launch(workspace, data_rev=data_rev)
        trials = trials_of(launch, over, profile, sets or ())
        check_this_machine(workspace, next(iter(trials.by_value.values())))
        results = run_here(workspace, output, "sweep", launch.sweep(trials.key, trials.by_value), ())
        swept, made = (
            Sweep.model_validate_json(results["choose"]),
            Registration.model_validate_json(results["register"]),
        )

        def show() -> None:
            rows = [
                [t.value, figure(t.text, "accuracy"), figure(t.multimodal, "accuracy"), "winner" * (t == swept.best)]
                for t in swept.trials
            ]
            output.line("\nOn the selection half:")
            output.out.print(table([trials.key, "text", "multimodal", ""], rows, numbers_from=1))
            output.line(f"Plot: {swept.plot}\n\nThe winner, on the other half:")
            of_the_winner = [*trials.overrides, f"{trials.key}={swept.best.value}"]
            show_registration(output, made, repeated_flags(profile, sets), of_the_winner)

        output.result(made.model_dump() | {"sweep": swept}, show, made.decision.exit_code)
