"""Train: rows in, a checkpoint out."""

import shutil
import uuid
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.models.finding import model_folder
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.profile import ModelParams, TrainParams
from flexjudge.params.stages import Stage, TrainStage
from flexjudge.records.base import digest_of, validated
from flexjudge.records.environment import data_file
from flexjudge.records.files import writing, writing_folder
from flexjudge.records.layout import losses_of, summary_of
from flexjudge.records.lineage import CurateSummary, DataSet, TrainingRow, TrainSummary
from flexjudge.registry.models import base_model, origin_of
from flexjudge.release.followers.mlflow.runs import streaming_loss
from flexjudge.sources.tables import read_table
from flexjudge.stages.preflight import check_training
from flexjudge.store.bundles import MANIFEST_FILE
from flexjudge.store.workspace import Workspace
from flexjudge.training import jobs, launch
from flexjudge.training.export import export, seal
from flexjudge.training.inspection import fresh_process, inspect_export


def train(workspace: Workspace, rows: Path, out: Path, params: TrainStage) -> TrainSummary:
    examples = [validated(TrainingRow, row, place) for place, row in read_table(rows, ("prompt", "completion"))]
    with_images = sum(bool(row.images) for row in examples)
    if params.train.zero == 3 and 0 < with_images < len(examples):
        # The vision tower is sharded too, so ranks that disagree on whether it ran wait for each other forever.
        raise InputError(f"{rows} mixes rows with and without images, which ZeRO-3 cannot train. Set train.zero=2.")
    # Curation is the last stage before this one that reads the suites.
    rubric = CurateSummary.load(summary_of(rows)).rubric if summary_of(rows).exists() else None
    settings = params.settings.with_rubric(rubric)
    summary = tune(
        workspace,
        rows,
        data_file("rows", rows, len(examples)),
        out,
        params,
        params.student,
        params.train,
        settings,
    )
    kind = f"rows, {with_images:,} with images" if with_images else "text-only rows"
    progress.note(
        f"{len(summary.losses)} steps on {len(examples):,} {kind}, "
        f"loss {summary.losses[0]:.3f} to {summary.losses[-1]:.3f}"
    )
    return summary


def tune(
    workspace: Workspace,
    rows: Path,
    data: DataSet,
    out: Path,
    stage: Stage,
    student: ModelParams,
    params: TrainParams,
    settings: JudgeSettings,
    dpo_beta: float | None = None,
) -> TrainSummary:
    """Train, export and inspect. A run that was interrupted resumes from its last saved state."""
    check_training(workspace, student, params, out)
    base, where = base_model(student), workspace.environment()
    source = model_folder(student.model_copy(update={"revision": base.revision}))[0].absolute()
    work = (
        workspace.home
        / "training"
        / digest_of([data.sha256, base.weights, params, settings, dpo_beta, where.packages])[:32]
    )
    job = jobs.TrainingJob(
        base=source, rows=rows.absolute(), work=work, params=params, media=settings.judge.media, dpo_beta=dpo_beta
    )
    with writing_folder(out, MANIFEST_FILE) as folder, launch.claimed(work), fresh_process() as judge_one_item:
        run_key = _run_key(work)
        with streaming_loss(workspace, run_key) as log_loss:

            def on_step(step: jobs.Step) -> None:
                log_loss(step.number, step.loss)
                progress.tick(f"loss {step.loss:.3f}, step", step.number, step.total)

            losses = launch.run(job, on_step).losses
            replaced = export(source, job.tensors, settings.judge.media, folder, params.keep_base)
            inspect_export(source, folder, replaced)
            weights = seal(folder, settings, is_judge=dpo_beta is None)
            judge_one_item(folder)
        shutil.rmtree(work)
    with writing(losses_of(out)) as file:
        file.write("".join(["step,loss\n", *(f"{step},{loss}\n" for step, loss in enumerate(losses, 1))]).encode())
    summary = TrainSummary(
        params=stage.model_dump(mode="json"),
        base=origin_of(student.model, base),
        rows=data,
        weights=weights,
        losses=losses,
        run_key=run_key,
        environment=where,
    )
    summary.save(summary_of(out))
    return summary


def _run_key(work: Path) -> str:
    """A resumed job goes on with the same MLflow run."""
    if not (work / "run").exists():
        with writing(work / "run") as file:
            file.write(uuid.uuid4().hex.encode())
    return (work / "run").read_text()
