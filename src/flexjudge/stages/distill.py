"""Distill: prompts in, the teacher's traces out."""

from pathlib import Path

from flexjudge import progress
from flexjudge.curation.distillation import traces_of
from flexjudge.judge.models import RULES
from flexjudge.judge.session import Session
from flexjudge.params.judge import JudgeParams, JudgeSettings
from flexjudge.params.profile import Params
from flexjudge.records.environment import data_file, environment
from flexjudge.records.files import write_rows
from flexjudge.records.items import Item
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import DistillSummary
from flexjudge.stages.models import origin_of, resolve
from flexjudge.synthetic.sources import describe, load_items


def distill(out: Path, params: Params) -> DistillSummary:
    items = load_items(params.distill.prompts, Item)
    model = resolve(params.teacher, params)
    settings = JudgeSettings(prompt=params.prompt, judge=JudgeParams(decoding=params.teacher.decoding))
    teacher = Session(model, settings, params.distill.batch_size)
    teacher.require({modality for item in items for modality in item.modalities()}, params.distill.prompts.source)
    count = write_rows(out, traces_of(teacher, items))
    summary = DistillSummary(
        teacher=origin_of(model.name, model),
        prompts=describe("prompts", params.distill.prompts, items),
        traces=data_file("traces", out, count),
        environment=environment(),
    )
    summary.save(summary_of(out))
    progress.note(f"{count:,} traces from {'a rule-based teacher' if model.name == RULES else model.name}")
    return summary
