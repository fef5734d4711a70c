"""The gate as a command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.item_options import LabelMeanings, Renamed, file_options
from flexjudge.cli.options import Json, Profile, SetsOption, params_of, repeated_flags, workspace_here
from flexjudge.cli.output import command
from flexjudge.errors import InputError


def gate(
    model: Annotated[str | None, Argument(help="A version to gate again, against today's champion.")] = None,
    candidate: Annotated[Path | None, Option(help="The candidate's judgments file.")] = None,
    reference: Annotated[Path | None, Option(help="The baseline's judgments file.")] = None,
    pool: Annotated[
        bool, Option("--pool", help="Let pairs in the two files have no label. Only their disputes need one.")
    ] = False,
    renamed: Renamed = None,
    meanings: LabelMeanings = None,
    policy: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", show_default="default", help="A policy in params/policies/.")
    ] = None,
    evidence: Annotated[Path | None, Option(help="What `evaluate --for-gate` wrote.")] = None,
    out: Annotated[Path | None, Option(help="A folder for decision.json, report.html and summary.md.")] = None,
    exit_zero: Annotated[bool, Option("--exit-zero", help="Exit with 0 whatever the decision.")] = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Decide whether a candidate may replace its baseline. Exits with 3 on a regression and 4 when inconclusive."""
    with command(as_json) as output:
        workspace = workspace_here()
        from flexjudge.cli.views import show_decision, show_registration
        from flexjudge.gate.report import write_report
        from flexjudge.gate.run import gate_files
        from flexjudge.params.load import load_policy
        from flexjudge.stages import gate as stage

        if pool and not (candidate and reference):
            raise InputError("--pool is for --candidate with --reference. A profile names its pools in evaluate.pools.")
        if (renamed or meanings) and not (candidate and reference):
            raise InputError("--column and --label are for --candidate with --reference. A profile has them by source.")
        if model and not (candidate or reference or evidence):
            from flexjudge.release.regate import regate

            overrides = [*(sets or ()), *([f"gate.policy={policy}"] if policy else [])]
            with workspace.lock():
                made = regate(
                    workspace,
                    model,
                    out,
                    params_of(profile, overrides),
                    overrides,
                    named_profile=profile is not None,
                )
            flags = repeated_flags(profile, sets)
            output.result(
                made.decision,
                lambda: show_registration(output, made, flags, overrides),
                made.decision.exit_code * (not exit_zero),
            )
        if candidate and reference and not (model or evidence):
            named = params_of(profile, sets).gate.policy if profile else "default"
            if sets and not profile:
                raise InputError("On judgments files the gate reads only a policy. Name one with --policy.")
            columns = file_options(renamed, meanings=meanings).as_columns()
            report = gate_files(candidate, reference, load_policy(policy or named), pool, columns)
            decision = report.decision
            if out:
                write_report(out, report)
        elif evidence and not (model or candidate or reference or policy):
            decision = stage.gate(evidence, out)
        else:
            raise InputError(
                "Give a version, or --candidate with --reference, or --evidence (which holds its own policy)."
            )
        output.result(decision, lambda: show_decision(output, decision), decision.exit_code * (not exit_zero))
