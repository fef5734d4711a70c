"""Distill: prompts in, the teacher's traces out."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain, islice
from pathlib import Path

from flexjudge import progress
from flexjudge.curation.distillation import Teacher
from flexjudge.curation.overlap import Suites
from flexjudge.curation.piloting import Pilot, PilotRun, is_worth_checking
from flexjudge.curation.projection import Sample
from flexjudge.curation.selection import Selection
from flexjudge.errors import InputError
from flexjudge.judge.resuming import resuming
from flexjudge.models.backend import Model
from flexjudge.models.needs import check_before_download, check_engine
from flexjudge.models.session import Session
from flexjudge.models.tally import Tally
from flexjudge.params import references
from flexjudge.params.judge import JudgeParams, JudgeSettings
from flexjudge.params.sources import Source
from flexjudge.params.stages import CurateStage, DistillStage
from flexjudge.records.environment import data_file
from flexjudge.records.files import check_output, write_rows
from flexjudge.records.items import Item, Modality, Pair, Q, Trace
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import DataSet, DistillSummary
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.models import origin_of
from flexjudge.release.opening import resolve
from flexjudge.sources.load import Items, describe, kind_of_prompts, open_source
from flexjudge.stages.curate import evaluation_items, token_counter
from flexjudge.stages.screening import screened
from flexjudge.store.workspace import Workspace

# Shards stop without seeing each other's rows, some of which will prove to be near-duplicates.
_SPARE = 1.2


def distill(workspace: Workspace, out: Path, params: DistillStage) -> DistillSummary:
    """Replies that a shard or an interrupted run has already made come from the cache, where `resuming` allows."""
    check_output(out, params.distill.prompts.source, params.teacher.model)
    check_before_download(params.teacher, params.teacher.engine)
    distillation = _Distillation(workspace, params)
    with distillation.session() as teacher:
        count = write_rows(out, distillation.traces(teacher, range(params.distill.shards)))
    summary = DistillSummary(
        params=params.model_dump(mode="json", include={"teacher", "prompt", "distill"}),
        teacher=origin_of(distillation.model.name, distillation.model),
        prompts=distillation.prompts,
        traces=data_file("traces", out, count),
        usage=teacher.usage,
        not_asked=distillation.not_asked,
        environment=workspace.environment(),
    )
    summary.save(summary_of(out))
    author = "a rule-based teacher" if distillation.model.reference == references.Rules() else distillation.model.name
    progress.note(f"{count:,} traces from {author}")
    if failures := teacher.tally.failures_in_words():
        progress.note(f"some have no reply, and curation will drop them: {failures}")
    return summary


def distill_shard(workspace: Workspace, shard: int, params: DistillStage) -> int:
    """Put one shard's replies in the store's cache, for `distill` to gather. Returns the number of traces."""
    if not 0 <= shard < params.distill.shards:
        raise InputError(f"Shards are numbered from 0, and distill.shards is {params.distill.shards}.")
    check_engine(params.teacher, params.teacher.engine)
    distillation = _Distillation(workspace, params)
    with distillation.session(shard) as teacher:
        return sum(1 for _ in distillation.traces(teacher, [shard]))


def pilot(workspace: Workspace, prompts: int, params: DistillStage, curation: CurateStage) -> Pilot:
    """Put a sample of the prompts through the teacher and curation's filters. No traces are written."""
    check_engine(params.teacher, params.teacher.engine)
    distillation = _Distillation(workspace, params)
    suites, _ = evaluation_items(workspace, curation)
    sample = Sample(curation.prompt, curation.curate, token_counter(curation.student), suites)
    # Work of its own, so that it does not discard what an unfinished run has left to be resumed.
    with resuming(
        workspace, distillation.model, distillation.settings, params.distill.batch_size, ["pilot", distillation.prompts]
    ) as session:
        return distillation.trial(session, sample).pilot(prompts)


def teacher_settings(teacher: Model, params: DistillStage) -> JudgeSettings:
    """The teacher always reasons first, on a pair. A registered judge is asked in the words that it was trained on."""
    own = teacher.settings
    prompt = own.prompt if own else params.prompt.model_copy(update={"verdict_first": False})
    if own and prompt.answer == "yes_no":
        raise InputError(f"{teacher.name} says yes or no to one response, so it cannot teach on pairs. Name another.")
    answer = "choice" if prompt.answer == "choice" else "scores"
    prompt = prompt.model_copy(update={"compare": "together", "answer": answer})
    if params.teacher.template:
        prompt = prompt.model_copy(update={"template": params.teacher.template, "system": params.teacher.system})
    if params.teacher.verdicts:
        prompt = prompt.model_copy(update={"verdicts": params.teacher.verdicts})
    judge = own.judge if own else JudgeParams()
    keys = "engine", "max_model_len", "gpu_memory_utilization", "decoding"
    running = {key: getattr(params.teacher, key) for key in keys}
    running["extra_body"] = judge.extra_body | params.teacher.extra_body
    running["headers"] = params.teacher.headers or judge.headers
    running |= {"scores": "written", "precision": "float"}
    return JudgeSettings(prompt=prompt, judge=judge.model_copy(update=running))


def prompt_kind(params: DistillStage) -> type[Pair]:
    """Refuses prompts with no labels where nothing could take their place."""
    kind, source = kind_of_prompts(params.distill.prompts), params.distill.prompts.source
    if kind is Item:
        return kind
    if params.teacher.reference == references.Rules():
        raise InputError(
            f"{source} has no label column, and the teacher `rules` only explains labels. "
            "Set teacher.model to a model, or name the column in distill.prompts.columns."
        )
    if not params.distill.both_orders:
        raise InputError(
            f"{source} has no label column, so the teacher must agree with itself in both orders. "
            "Set distill.both_orders=true, or name the column in distill.prompts.columns."
        )
    return kind


def open_prompts(workspace: Workspace, source: Source, kind: type[Q]) -> Items[Q]:
    """Without those that were erased."""
    prompts, erased = open_source(workspace, source, kind), ErasureLog.read(workspace).prompts
    return prompts.without(lambda prompt: prompt.id in erased) if erased else prompts


class _Distillation:
    def __init__(self, workspace: Workspace, params: DistillStage) -> None:
        self._workspace = workspace
        self._params, self._modalities = params, set[Modality]()
        kind = prompt_kind(params)
        if kind is not Item:
            progress.note("the prompts have no labels, so a trace counts where the teacher agrees with itself")
        given = open_prompts(workspace, params.distill.prompts, kind)
        self._items, self.not_asked = screened(workspace, given, params.screen)
        self.prompts: DataSet = describe("prompts", given, map(self._noted, given))
        self._count = self.prompts.rows - sum(self.not_asked.values())
        self.model = resolve(workspace, params.teacher, params.registry)
        self.settings = teacher_settings(self.model, params)

    def session(self, shard: int | None = None) -> AbstractContextManager[Session]:
        params = self._params.distill
        return resuming(
            self._workspace, self.model, self.settings, params.batch_size, self.prompts, params.resume, shard
        )

    def trial(self, session: Session, sample: Sample) -> PilotRun:
        return PilotRun(self._teacher(session), self._items, self._count, sample)

    def traces(self, session: Session, shards: Sequence[int]) -> Iterator[Trace]:
        params, teacher, done = self._params.distill, self._teacher(session), 0
        self._require_enough(session, shards[0])
        total = self._count * len(params.seeds) * (1 + params.both_orders) * len(shards) // params.shards
        parts: list[Iterator[Pair]] = [islice(self._items, shard, None, params.shards) for shard in shards]
        # Where no shard has a quota of its own, the teacher does not wait for one's last reply to start the next.
        for prompts in parts if self._params.quota else [chain(*parts)]:
            for trace in teacher.traces(prompts, self._quota()):
                done += 1
                progress.tick("traces", done, total)
                yield trace
        if len(shards) < params.shards:
            return
        session.tally.require_a_reply()
        if not done:
            raise InputError(f"The teacher {self.model.name} has a reply for none of the prompts. Check their ids.")

    def _teacher(self, session: Session) -> Teacher:
        session.require(self._modalities, self._params.distill.prompts.source)
        return Teacher(session, self._params.distill, self._params.prompt)

    def _require_enough(self, session: Session, shard: int) -> None:
        """The sample is of the shard's own prompts, and its replies are cached, so it costs no extra call."""
        goal, positions = self._params.goal, range(shard, self._count, self._params.distill.shards)
        if goal is None or not is_worth_checking(positions):
            return
        sample = Sample(self._params.prompt, goal.curate, token_counter(goal.student), Suites())
        self.trial(session, sample).require_enough(positions)
        # These replies are about to be counted with all the others.
        session.tally = Tally(self.model.name)

    def _noted(self, item: Pair) -> Pair:
        if item.id not in self._items.left_out:
            self._modalities |= item.modalities()
        return item

    def _quota(self) -> Selection | None:
        quota, shards = self._params.quota, self._params.distill.shards
        if quota is None:
            return None
        share = 1 if shards == 1 else _SPARE / shards
        curate = quota.curate.model_copy(update={"rows": math.ceil(quota.curate.rows * share)})
        suites, _ = evaluation_items(self._workspace, quota)
        return Selection(quota.prompt, curate, token_counter(quota.student), suites)
