"""Commands that make a candidate."""

import os
import shlex
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import Json, Profile, Sets, params_of
from flexjudge.cli.output import command
from flexjudge.records import layout

Traces = Annotated[Path, Option(help="The teacher's traces.")]
Rows = Annotated[Path, Option(help="The training rows.")]
Checkpoint = Annotated[Path, Option(help="The checkpoint's folder.")]

TRACES = Path("build/distill", layout.TRACES)
ROWS = Path("build/curate", layout.ROWS)
CHECKPOINT = Path("build/train", layout.CHECKPOINT)
EVIDENCE = Path("build/evaluate")
DECISION = Path("build/gate")


def run(
    profile: Profile = None,
    sets: Sets = None,
    promote: Annotated[bool, Option("--promote", help="Promote the candidate if it passes.")] = False,
    as_json: Json = False,
) -> None:
    """Run the whole pipeline on this machine: distill, curate, train, evaluate, gate, register."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.follow import follow
        from flexjudge.cli.views import show_registration
        from flexjudge.kubeflow.local import run_pipeline
        from flexjudge.kubeflow.task import argument
        from flexjudge.stages.plan import plan
        from flexjudge.stages.register import Registration
        from flexjudge.store.locations import home

        arguments = {f"{stage}_plan": argument(found) for stage, found in plan(params).items() if found["params"]}
        log = home() / "logs" / f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.log"
        output.note(f"Retraining {params.student.model}. KFP's log: {log}", "dim")
        results = follow(output, run_pipeline("retrain", arguments, log), layout.STAGES)
        made = Registration.model_validate_json(results["register"])
        if promote and made.decision.decision == "pass":
            from flexjudge.stages.release import Releaser

            Releaser(params).promote(f"v{made.version}")
            made = made.model_copy(update={"champion": True})

        def show() -> None:
            output.line()
            if params.teacher.model == "rules":
                output.line("The teacher is rule-based: it writes its reasoning from the answer key.")
            output.line("Log-probability measures perception alone. Judging also needs the reply format.")
            output.line()
            show_registration(output, made, repeated_flags(profile, sets))

        output.result(made, show, made.decision.exit_code)


def repeated_flags(profile: str | None, sets: list[str] | None) -> str:
    words = ["--profile", profile] if profile else []
    words += [word for value in sets or () if value.startswith(("registry.", "serving.")) for word in ("--set", value)]
    return f" {shlex.join(words)}".rstrip()


def init(folder: Annotated[Path, Argument(help="Where to write it.")], as_json: Json = False) -> None:
    """Write a workspace: params/, dvc.yaml and folders for data. Existing files are kept."""
    with command(as_json) as output:
        from flexjudge.stages import workspace

        written = workspace.init(folder)
        text = f"Wrote {len(written)} files. Next: cd {shlex.quote(str(folder))} && flexjudge run"
        output.result({"workspace": str(folder), "written": written}, lambda: output.line(text))


def distill(out: Traces = TRACES, profile: Profile = None, sets: Sets = None, as_json: Json = False) -> None:
    """Ask the teacher about every prompt, in both orders."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.stages import distill as stage
        from flexjudge.stages.tracked import require_tracked

        require_tracked([params.distill.prompts.source, params.teacher.model])
        output.result(stage.distill(out, params), lambda: output.line(f"Wrote {out}"))


def curate(
    traces: Traces = TRACES, out: Rows = ROWS, profile: Profile = None, sets: Sets = None, as_json: Json = False
) -> None:
    """Select the training rows, and record why each other trace was dropped."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.output import table
        from flexjudge.stages import curate as stage

        summary = stage.curate(traces, out, params)
        funnel = [*summary.dropped.items(), (f"kept, in {out}", summary.rows.rows)]
        output.result(summary, lambda: output.out.print(table(["fate", "traces"], funnel, numbers_from=1)))


def train(
    rows: Rows = ROWS, out: Checkpoint = CHECKPOINT, profile: Profile = None, sets: Sets = None, as_json: Json = False
) -> None:
    """Fine-tune the base on text-only rows, with its encoders frozen."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.stages import train as stage
        from flexjudge.stages.tracked import require_tracked

        require_tracked([params.student.model])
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

        made = stage.register(traces, rows, checkpoint, evidence, decision, params)
        if out:
            made.save(out)
        output.result(
            made, lambda: show_registration(output, made, repeated_flags(profile, sets)), made.decision.exit_code
        )


COMMANDS = (run, init, distill, curate, train, register)
