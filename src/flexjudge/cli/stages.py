"""The stages as commands, which `dvc.yaml` runs."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flexjudge.cli.options import Json, Profile, Sets, params_of, repeated_flags
from flexjudge.cli.output import command, table
from flexjudge.records import layout

Traces = Annotated[Path, Option(help="The teacher's traces.")]
Rows = Annotated[Path, Option(help="The training rows.")]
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
    profile: Profile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Ask the teacher about every prompt, in both orders."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.stages import distill as stage
        from flexjudge.stages.tracked import require_tracked

        require_tracked([params.distill.prompts.folder or params.distill.prompts.source, params.teacher.model])
        if shard is not None:
            count = stage.distill_shard(shard, params)
            output.result({"traces": count}, lambda: output.line(f"Shard {shard} has {count:,} traces."))
        output.result(stage.distill(out, params), lambda: output.line(f"Wrote {out}"))


def curate(
    traces: Traces = TRACES, out: Rows = ROWS, profile: Profile = None, sets: Sets = None, as_json: Json = False
) -> None:
    """Select the training rows, and record why each other trace was dropped."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.stages import curate as stage

        summary = stage.curate(traces, out, params)
        output.note(f"Wrote {out}")
        funnel = [*summary.dropped.items(), *((f"kept: {kind}", count) for kind, count in summary.kept.items())]
        output.result(summary, lambda: output.out.print(table(["fate", "traces"], funnel, numbers_from=1)))


def train(
    rows: Rows = ROWS, out: Checkpoint = CHECKPOINT, profile: Profile = None, sets: Sets = None, as_json: Json = False
) -> None:
    """Fine-tune the base on text-only rows, with its encoders frozen."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.stages import train as stage
        from flexjudge.stages.tracked import require_tracked
        from flexjudge.store.locations import occupying

        require_tracked([params.student.model])
        with occupying():
            output.result(stage.train(rows, out, params), lambda: output.line(f"Wrote {out}"))


def register(
    traces: Traces = TRACES,
    rows: Rows = ROWS,
    checkpoint: Checkpoint = CHECKPOINT,
    evidence: Annotated[Path, Option(help="What `evaluate --for-gate` wrote.")] = EVIDENCE,
    decision: Annotated[Path, Option(help="What `gate --evidence` wrote.")] = DECISION,
    out: Annotated[Path | None, Option(help="Also write the result to this file.")] = None,
    profile: Profile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Store a checkpoint with its lineage and decision as a version. Exits with the gate's code."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_registration
        from flexjudge.stages import register as stage
        from flexjudge.store.locations import occupying

        with occupying():
            made = stage.register(traces, rows, checkpoint, evidence, decision, params)
        if out:
            made.save(out)
        output.result(
            made, lambda: show_registration(output, made, repeated_flags(profile, sets)), made.decision.exit_code
        )
