"""Commands that measure a judge and decide on it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import Json, Profile, Sets, params_of
from flexjudge.cli.output import Output, command
from flexjudge.cli.retrain import CHECKPOINT, EVIDENCE, repeated_flags
from flexjudge.errors import InputError


def evaluate(
    model: Annotated[str, Argument(help="A hub id, a folder, an endpoint URL, v3 or @champion.")] = str(CHECKPOINT),
    out: Annotated[Path | None, Option(help="The judgments file, or with --for-gate a folder.")] = None,
    samples: Annotated[int, Option(min=1, help="Judgments of each pair in each order.")] = 1,
    for_gate: Annotated[
        bool, Option("--for-gate", help="Also judge the base and the releases, as the policy asks.")
    ] = False,
    profile: Profile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Judge the profile's suites and probes."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.params.load import load_policy, overridden
        from flexjudge.params.profile import ModelParams
        from flexjudge.records.base import validated
        from flexjudge.stages.models import resolve
        from flexjudge.stages.tracked import require_tracked

        require_tracked(source.source for source in (params.evaluate.suites | params.evaluate.probes).values())
        judge = resolve(validated(ModelParams, {"model": model}, "MODEL"), params)
        if judge.settings:
            stored = judge.settings.model_dump(include={"prompt", "judge"})
            params = overridden(params.model_dump() | stored, sets or (), f"the settings of {model}")
        if for_gate:
            from flexjudge.stages import evaluate as stage

            if judge.settings and judge.settings != params.settings:
                raise InputError(
                    f"{model} is served with the prompt and judge settings stored in it, so it is gated with them."
                )
            require_tracked([params.gate.policy])
            evidence = stage.evaluate(judge, out or EVIDENCE, params, load_policy(params.gate.policy))
            output.result(evidence, lambda: output.line(f"Wrote {out or EVIDENCE}"))
        from flexjudge.stages.measure import measure_judge

        out = out or Path("build/judgments.jsonl")
        measure_judge(judge, out, params, samples)
        output.note(f"Wrote {out}")
        _show_scores(output, out)


def score(
    judgments: Annotated[Path, Argument(help="A judgments file from any harness.")], as_json: Json = False
) -> None:
    """Score a judgments file."""
    with command(as_json) as output:
        _show_scores(output, judgments)


def gate(
    model: Annotated[str | None, Argument(help="A version to gate again, against today's champion.")] = None,
    candidate: Annotated[Path | None, Option(help="The candidate's judgments file.")] = None,
    reference: Annotated[Path | None, Option(help="The judgments file to compare it with.")] = None,
    policy: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", show_default="default", help="A policy in params/policies/.")
    ] = None,
    evidence: Annotated[Path | None, Option(help="What `evaluate --for-gate` wrote.")] = None,
    out: Annotated[Path | None, Option(help="A folder for decision.json, report.html and summary.md.")] = None,
    exit_zero: Annotated[bool, Option("--exit-zero", help="Exit with 0 whatever the decision.")] = False,
    profile: Profile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Decide whether a candidate may replace its reference. Exits with 3 on a regression and 4 when inconclusive."""
    with command(as_json) as output:
        from flexjudge.cli.views import show_decision, show_registration
        from flexjudge.params.load import load_policy
        from flexjudge.stages import gate as stage

        if model and not (candidate or reference or evidence):
            from flexjudge.stages.regate import regate

            overrides = [*(sets or ()), *([f"gate.policy={policy}"] if policy else [])]
            made = regate(model, out, params_of(profile, overrides), overrides, named_profile=profile is not None)
            flags = repeated_flags(profile, sets)
            output.result(
                made.decision, lambda: show_registration(output, made, flags), made.decision.exit_code * (not exit_zero)
            )
        if candidate and reference and not (model or evidence):
            named = params_of(profile, sets).gate.policy if profile else "default"
            if sets and not profile:
                raise InputError("On judgments files the gate reads only a policy. Name one with --policy.")
            decision = stage.gate_files(candidate, reference, out, load_policy(policy or named))
        elif evidence and not (model or candidate or reference or policy):
            decision = stage.gate(evidence, out)
        else:
            raise InputError(
                "Give a version, or --candidate with --reference, or --evidence (which holds its own policy)."
            )
        output.result(decision, lambda: show_decision(output, decision), decision.exit_code * (not exit_zero))


def _show_scores(output: Output, judgments: Path) -> None:
    from flexjudge.cli.views import show_scores
    from flexjudge.scoring.read import read_judgments
    from flexjudge.scoring.sheets import sheets_of
    from flexjudge.scoring.summary import summarize

    suites = {name: summarize(sheet) for name, sheet in sheets_of(read_judgments(judgments)).items()}
    output.result({"suites": suites}, lambda: show_scores(output, suites))


COMMANDS = (evaluate, score, gate)
