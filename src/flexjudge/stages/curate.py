"""Curate: traces in, training rows out."""

import shutil
from collections import Counter
from collections.abc import Container
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from flexjudge import progress
from flexjudge.curation.captioned import captioned_examples
from flexjudge.curation.overlap import Place, Suites, fingerprint
from flexjudge.curation.selection import Selection
from flexjudge.curation.tokens import CountTokens, counter_of
from flexjudge.errors import InputError, RefusedError
from flexjudge.evaluation.calibration import samples_of
from flexjudge.judge.prompts import shared_rubric
from flexjudge.models.finding import model_folder
from flexjudge.params.profile import ModelParams
from flexjudge.params.sources import PoolParams
from flexjudge.params.stages import CurateStage, Screen
from flexjudge.records.base import quoted
from flexjudge.records.environment import data_file
from flexjudge.records.files import check_output, file_digest, write_rows
from flexjudge.records.items import Probe, Trace
from flexjudge.records.layout import dropped_of, fingerprints_of, summary_of
from flexjudge.records.lineage import CurateSummary, PreferenceRow, TrainingRow
from flexjudge.registry.erasures import ErasureLog
from flexjudge.sources.files import read_items
from flexjudge.sources.load import GENERATED, Items, benchmark_of, kind_of, local_path, open_source
from flexjudge.sources.pools import open_pool
from flexjudge.store.workspace import Workspace

R = TypeVar("R", TrainingRow, PreferenceRow)


def curate(workspace: Workspace, traces: Path, out: Path, params: CurateStage) -> CurateSummary:
    """Select the training rows and record why each other trace was dropped."""
    check_output(out, traces, *(source.source for source in params.evaluate.sources.values()))
    suites, checked = evaluation_items(workspace, params)
    selection = Selection(params.prompt, params.curate, token_counter(params.student), suites)
    erased = ErasureLog.read(workspace).prompts
    for trace in read_items(workspace, traces, Trace):
        if trace.id in erased:
            raise RefusedError(f"{traces} holds the erased item {quoted(trace.id)}. Take it out, or distill again.")
        selection.add(trace)
    selected = selection.finish()
    captioned = captioned_examples(workspace, params.curate, params.prompt, suites)
    lessons = [*selected.lessons, *islice(captioned, params.curate.printed_rows)]
    rows = [lesson.row(params.prompt) for lesson in lessons]
    write_rows(dropped_of(out), selected.dropped)
    write_rows(fingerprints_of(out), (fingerprint(lesson.trace) for lesson in lessons))
    kinds = Counter(f"{row.format}, 1 to {row.scale}" if row.scale else f"{row.format}, choice" for row in rows)
    tricks = Counter(lesson.trick for lesson in lessons if lesson.trick)
    judged = [source for name, source in params.evaluate.suites.items() if name in checked]
    if params.prompt.compare == "alone" and any(row.format == "pair" for row in rows):
        progress.note("This judge sees each response alone, so pair rows teach it little. Raise curate.single_share.")
    summary = CurateSummary(
        params=params.model_dump(mode="json", include={"prompt", "curate"}),
        traces=data_file("traces", traces, len(selected.lessons) + selected.funnel.total()),
        rows=data_file("rows", out, write_rows(out, (with_images(row, out) for row in rows))),
        dropped=dict(selected.funnel.most_common()),
        kept=dict(sorted(kinds.items())),
        hardened=dict(sorted(tricks.items())),
        checked_against=checked,
        rubric=shared_rubric(open_source(workspace, source, kind_of(source)) for source in judged),
        environment=workspace.environment(),
    )
    summary.save(summary_of(out))
    hardened = f", and hardened {tricks.total():,}" if tricks else ""
    progress.note(f"kept {len(selected.lessons):,} of {summary.traces.rows:,} traces{hardened}")
    return summary


def token_counter(student: ModelParams) -> CountTokens:
    folder, _ = model_folder(student, weights=False)
    if not (folder / "tokenizer.json").is_file():
        raise InputError(f"{student.model} has no tokenizer.json, which is needed to count tokens.")
    return counter_of(folder / "tokenizer.json")


def evaluation_items(
    workspace: Workspace, params: CurateStage | Screen, absent: Container[str] = ()
) -> tuple[Suites, list[str]]:
    """What the suites hold, and the names of those that could be read."""
    suites, checked = Suites(), []
    for name, source in params.evaluate.sources.items():
        path = local_path(source)
        if name in absent or (benchmark_of(source) and path and not path.exists()):
            progress.note(f"{path} is not fetched, so overlap with {name} is not checked")
            continue
        items: Items[Any]
        if isinstance(source, PoolParams):
            items = open_pool(workspace, source)
        else:
            items = open_source(workspace, source, kind_of(source) if name in params.evaluate.suites else Probe)
        # Only an image can overlap with a generated medium's few words, and drawing them all takes half a minute.
        apart = source.source.startswith(GENERATED) and params.is_text_alone and next(iter(items)).all_media()
        for item in () if apart else items:
            suites.add(Place(name, item.id), fingerprint(item))
        checked.append(name)
    for sample in filter(
        None, samples_of(workspace, params.evaluate.cascade or None, params.evaluate.calibration or None)
    ):
        for item in sample:
            suites.add(Place(sample.facts.name, item.id), fingerprint(item))
    return suites, checked


def with_images(row: R, out: Path) -> R:
    """Copy a row's images beside the rows, named after their content, so that the rows' digest covers them."""
    if not row.images:
        return row
    names = [f"images/{file_digest(Path(image))}" for image in row.images]
    (out.parent / "images").mkdir(parents=True, exist_ok=True)
    for image, name in zip(row.images, names, strict=True):
        shutil.copyfile(image, out.parent / name)
    return row.model_copy(update={"images": names})
