"""The stages as commands, which `dvc.yaml` runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Option

from flexjudge.cli.options import Json, Profile, Resume, SetsOption, params_of, repeated_flags, workspace_here
from flexjudge.cli.output import Output, command, table
from flexjudge.errors import InputError
from flexjudge.records import layout

if TYPE_CHECKING:
    from flexjudge.curation.piloting import Pilot
    from flexjudge.models.backend import Model
    from flexjudge.params.profile import Params
    from flexjudge.store.workspace import Workspace

Traces = Annotated[Path, Option(help="The teacher's traces.")]
RowsOption = Annotated[Path, Option(help="The training rows.")]
Checkpoint = Annotated[Path, Option(help="The checkpoint's folder.")]

TRACES = Path("build/distill", layout.TRACES)
ROWS = Path("build/curate", layout.ROWS)
CHECKPOINT = Path("build/train", layout.CHECKPOINT)
EVIDENCE = Path("build/evaluate")
DECISION = Path("build/gate")


def distill(
    out: Traces = TRACES,
    shard: Annotated[
        int | None, Option(help="Only put this shard's replies in the store, for a later distill to gather.")
    ] = None,
    pilot: Annotated[
        int | None,
        Option(min=1, help="Only try this many prompts, and project how many `curate.rows` will need."),
    ] = None,
    resume: Resume = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Ask the teacher about every prompt, or try it on a few first."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, [*(sets or ()), *(["distill.resume=true"] if resume else [])])
        from flexjudge.params.load import template_files
        from flexjudge.params.stages import CurateStage, DistillStage
        from flexjudge.release.followers.mlflow.tracking import require_supported
        from flexjudge.stages import distill as stage
        from flexjudge.workspace.tracked import require_listed, require_pinned, require_tracked

        # Under `dvc repro` this is a run's first stage, and only the last ones use MLflow.
        if "DVC_STAGE" in os.environ:
            require_supported(workspace.mlflow_uri)
        own = DistillStage.of(params)
        # Its summary holds the templates' text, so the stages after it follow.
        require_tracked([params.distill.prompts.location, params.teacher.model, *template_files(profile, sets or ())])
        require_listed(own.sections, profile)
        if "evaluate" in own.sections:
            require_tracked(source.location for source in params.evaluate.sources.values())
        require_pinned(params.teacher, "teacher")
        if pilot and shard is not None:
            raise InputError("A pilot samples all the prompts, so give --pilot or --shard, not both.")
        if pilot:
            _show_pilot(output, stage.pilot(workspace, pilot, own, CurateStage.of(params)))
        if shard is not None:
            count = stage.distill_shard(workspace, shard, own)
            output.result({"traces": count}, lambda: output.line(f"Shard {shard} has {count:,} traces."))
        output.result(stage.distill(workspace, out, own), lambda: output.line(f"Wrote {out}"))


def _show_pilot(output: Output, pilot: "Pilot") -> NoReturn:
    def show() -> None:
        output.out.print(table(["fate", "traces"], pilot.sample.funnel.items(), numbers_from=1))
        output.line(f"\n{pilot.in_words()}")
        if not pilot.is_enough:
            output.line("That looks too few. Change the teacher's prompt or the `curate` settings, or add prompts.")

    output.result(pilot.model_dump() | {"enough": pilot.is_enough}, show)


def curate(
    traces: Traces = TRACES,
    out: RowsOption = ROWS,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Select the training rows, and record why each other trace was dropped."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.params.stages import CurateStage
        from flexjudge.stages import curate as stage
        from flexjudge.workspace.tracked import require_tracked

        require_tracked(source.location for source in params.evaluate.sources.values())
        summary = stage.curate(workspace_here(), traces, out, CurateStage.of(params))
        output.note(f"Wrote {out}")
        funnel = [*summary.dropped.items(), *((f"kept: {kind}", count) for kind, count in summary.kept.items())]
        output.result(summary, lambda: output.out.print(table(["fate", "traces"], funnel, numbers_from=1)))


def train(
    rows: RowsOption = ROWS,
    out: Checkpoint = CHECKPOINT,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Fine-tune the base on text-only rows, with its encoders frozen."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.params.stages import TrainStage
        from flexjudge.stages import train as stage
        from flexjudge.workspace.tracked import require_tracked

        require_tracked([params.student.model])
        with workspace.lock():
            output.result(stage.train(workspace, rows, out, TrainStage.of(params)), lambda: output.line(f"Wrote {out}"))


def evaluate_for_gate(
    workspace: "Workspace", output: Output, judge: "Model", params: "Params", out: Path | None
) -> NoReturn:
    """What `evaluate --for-gate` does."""
    from flexjudge.params.load import load_policy
    from flexjudge.params.stages import EvaluateStage
    from flexjudge.stages import evaluate as stage

    if judge.settings and judge.settings.plain != params.settings:
        raise InputError(
            f"{judge.name} is served with the prompt and judge settings stored in it, so it is gated with them."
        )
    evidence = stage.evaluate(
        workspace, judge, out or EVIDENCE, EvaluateStage.of(params), load_policy(params.gate.policy)
    )
    output.result(evidence, lambda: output.line(f"Wrote {out or EVIDENCE}"))


def register(
    traces: Traces = TRACES,
    rows: RowsOption = ROWS,
    checkpoint: Checkpoint = CHECKPOINT,
    evidence: Annotated[Path, Option(help="What `evaluate --for-gate` wrote.")] = EVIDENCE,
    decision: Annotated[Path, Option(help="What `gate --evidence` wrote.")] = DECISION,
    out: Annotated[Path | None, Option(help="Also write the result to this file.")] = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Store a checkpoint with its lineage and decision as a version. Exits with the gate's code."""
    with command(as_json) as output:
        workspace = workspace_here()
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_registration
        from flexjudge.params.stages import ReleaseStage
        from flexjudge.stages import register as stage

        with workspace.lock():
            made = stage.register(
                workspace, stage.Outputs(traces, rows, checkpoint, evidence, decision), ReleaseStage.of(params)
            )
        if out:
            made.save(out)
        output.result(
            made, lambda: show_registration(output, made, repeated_flags(profile, sets)), made.decision.exit_code
        )
