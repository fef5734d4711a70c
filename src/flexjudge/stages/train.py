"""Train: rows in, a checkpoint out."""

from pathlib import Path

from flexjudge import progress
from flexjudge.judge.models import model_folder
from flexjudge.params.profile import Params
from flexjudge.records.base import validated
from flexjudge.records.environment import data_file, environment
from flexjudge.records.files import writing, writing_folder
from flexjudge.records.layout import losses_of, summary_of
from flexjudge.records.lineage import TrainingRow, TrainSummary
from flexjudge.records.tables import read_table
from flexjudge.stages.models import base_model, origin_of
from flexjudge.store.bundles import MANIFEST_FILE


def train(rows: Path, out: Path, params: Params) -> TrainSummary:
    examples = [validated(TrainingRow, row, place) for place, row in read_table(rows, ("prompt", "completion"))]
    data, base, where = data_file("rows", rows, len(examples)), base_model(params), environment()
    with writing_folder(out, MANIFEST_FILE) as folder:
        from flexjudge.judge import pretrained
        from flexjudge.training.export import export
        from flexjudge.training.sft import fine_tune

        source, _ = model_folder(params.student.model, base.revision)
        model, processor = pretrained.load(source, params.judge.media)
        losses = fine_tune(model, processor, examples, params.train)
        weights = export(model, processor, params.settings, folder)
    with writing(losses_of(out)) as file:
        file.write("".join(["step,loss\n", *(f"{step},{loss}\n" for step, loss in enumerate(losses, 1))]).encode())
    summary = TrainSummary(
        base=origin_of(params.student.model, base), rows=data, weights=weights, losses=losses, environment=where
    )
    summary.save(summary_of(out))
    progress.note(f"{len(losses)} steps on {len(examples):,} text-only rows, loss {losses[0]:.3f} to {losses[-1]:.3f}")
    return summary
