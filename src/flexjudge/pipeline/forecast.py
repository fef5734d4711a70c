"""What a retraining would do and cost, worked out with no model loaded and nothing changed."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from flexjudge.curation.tokens import CountTokens
from flexjudge.evaluation.agenda import Exam, Examinee, Lineup, Sitting, examinees
from flexjudge.evaluation.measure import asks_of
from flexjudge.evaluation.size import Size, size_of
from flexjudge.evaluation.suites import Suite, load_suites
from flexjudge.judge.asking import cached_session
from flexjudge.judge.resuming import lasting_identity
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Model, Request
from flexjudge.models.session import Session
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.load import load_policy
from flexjudge.params.policy import Policy
from flexjudge.params.profile import Params
from flexjudge.params.stages import DistillStage
from flexjudge.pipeline.arguments import Launch
from flexjudge.pipeline.checkpoints import has_weights
from flexjudge.pipeline.lookup import Lookup
from flexjudge.pipeline.parameters import RetrainParameters
from flexjudge.pipeline.task import FINISHED, marks_of, working_on
from flexjudge.records.base import Record
from flexjudge.records.evidence import Standard
from flexjudge.records.items import ORDERS
from flexjudge.records.plans import Plan
from flexjudge.registry.models import base_model, fallback_model
from flexjudge.release.lineup import baselines_of, with_their_rubric
from flexjudge.release.opening import open_registry, resolve
from flexjudge.release.prospects import obstacles
from flexjudge.release.recalibrating import Recalibration
from flexjudge.release.standard import current_anchors
from flexjudge.stages.curate import token_counter
from flexjudge.stages.distill import open_prompts, prompt_kind, teacher_settings
from flexjudge.stages.screening import screened
from flexjudge.store.workspace import Workspace

_NO_WEIGHTS_YET = ""


class Spending(Record):
    """What one model will be asked for, beyond its cached replies. Each figure is the most that it can come to."""

    role: str
    model: str
    calls: int
    prompt_tokens: int
    """Of the text, by the student's tokenizer. Media add to it."""
    reply_tokens: int


class Forecast(Record):
    cached: dict[str, bool]
    attempt: int
    spending: list[Spending]
    suites: list[Size]
    obstacles: list[str]
    """Why no candidate of this run could be promoted."""


def forecast(launch: Launch, params: Params) -> Forecast:
    policy = load_policy(params.gate.policy)
    with _read_only(launch.workspace) as workspace:
        parameters = replace(launch, workspace=workspace).retrain(params, promote=False)
        lookup = Lookup.model_validate_json(parameters.lookup_plan)
        pins = lookup.pins.model_dump_json() if lookup.pins else ""
        cached = _cached(replace(workspace, path=launch.workspace.path), parameters, lookup.ask_anew)
        with working_on(pins):
            return _forecast(workspace, params, policy, cached)


def _forecast(workspace: Workspace, params: Params, policy: Policy, cached: dict[str, bool]) -> Forecast:
    registry, suites = open_registry(workspace, params.registry.name), load_suites(workspace, params.evaluate)
    log, meter = registry.log(), _Meter(workspace, token_counter(params.student))
    attempt = registry.ledger().attempt(_NO_WEIGHTS_YET, log.champion.weights)[0] if log.champion else 1
    settings = with_their_rubric(params.settings, suites)
    recalibration = Recalibration.of(registry, params.evaluate)
    samples = [sample for sample in recalibration.samples() if sample] if recalibration else []
    hand_over = recalibration.hand_over if recalibration else None
    large = fallback_model(workspace, hand_over.fallback.behind(settings)) if hand_over else None
    # A cascade's rankings are asked in its fallback's words.
    ranker = large.settings if large and large.settings else settings
    exam, base = Exam.of(workspace, suites, ranker, policy), base_model(params.student)
    baselines = baselines_of(registry, log, _NO_WEIGHTS_YET, current_anchors(registry, log), exam)
    lineup = Lineup(replace(base, name=params.student.model), None, baselines, Standard())
    untrained = Model("to be trained", base.open, modalities=base.modalities, settings=settings, fallback=large)
    spending = [] if cached["distill"] else list(meter.teacher(DistillStage.of(params)))
    for examinee in examinees(untrained, lineup, exam):
        spending += meter.judge(examinee, exam, samples if examinee.role == "candidate" else [])
    sizes = [size_of(suite, policy, min(attempt, policy.attempt_cap)) for suite in suites]
    found = obstacles(registry, suites, policy)
    return Forecast(cached=cached, attempt=attempt, spending=spending, suites=sizes, obstacles=found)


def _cached(workspace: Workspace, parameters: RetrainParameters, ask_anew: bool) -> dict[str, bool]:
    plans = {"distill": parameters.distill_plan, "curate": parameters.curate_plan, "train": parameters.train_plan}
    cached, upstream = {}, not ask_anew
    for stage, argument in plans.items():
        plan = Plan.model_validate_json(argument)
        cached[stage] = upstream = upstream and plan.key in marks_of(workspace, plan).sizes(FINISHED)
    if cached["train"]:
        cached["train"] = has_weights(workspace, Plan.model_validate_json(parameters.train_plan).key)
    return cached | dict.fromkeys(("evaluate", "gate", "register"), False)


class _Meter:
    def __init__(self, workspace: Workspace, count_tokens: CountTokens) -> None:
        self._workspace = workspace
        self._count_tokens = count_tokens

    def teacher(self, stage: DistillStage) -> Iterator[Spending]:
        if not stage.teacher.is_a_model:
            return
        model = resolve(self._workspace, stage.teacher, stage.registry)
        settings, orders = teacher_settings(model, stage), ORDERS if stage.distill.both_orders else ORDERS[:1]
        given = open_prompts(self._workspace, stage.distill.prompts, prompt_kind(stage))
        prompts, _ = screened(self._workspace, given, stage.screen)
        requests = Task().requests(prompts, settings.prompt, stage.distill.seeds, orders)
        yield self._sum("teacher", model.name, _session(self._workspace, model, settings), requests)

    def judge(self, examinee: Examinee, exam: Exam, samples: Sequence[Suite]) -> Iterator[Spending]:
        """`samples` are the items that its thresholds are found on. A fallback may get all items but the probes."""
        sittings = [*examinee.sittings(exam), *(Sitting(examinee.file, sample) for sample in samples)]
        yield self._sat(examinee.role, examinee.model, examinee.settings, sittings)
        if (large := examinee.model.fallback) and large.settings:
            judged = [sitting for sitting in sittings if not sitting.suite.facts.probe]
            yield self._sat(f"{examinee.role}'s fallback", large, large.settings, judged)

    def _sat(self, role: str, model: Model, settings: JudgeSettings, sittings: Iterable[Sitting]) -> Spending:
        asks = (
            ask
            for sitting in sittings
            for ask in asks_of(sitting.suite, settings.prompt, sitting.servings, sitting.withheld)
        )
        return self._sum(role, model.name, _session(self._workspace, model, settings), asks)

    def _sum(self, role: str, name: str, session: Session, asks: Iterable[Any]) -> Spending:
        decoding, unanswered = session.settings.judge.decoding, iter(session.unanswered(asks))
        calls = prompt_tokens = reply_tokens = 0
        while batch := list(islice(unanswered, 1024)):
            replies = sum(isinstance(ask, Request) for ask in batch)
            texts = [text for ask in batch for text in (ask.prompt.system, *ask.prompt.parts) if isinstance(text, str)]
            calls += len(batch) + replies * decoding.waits
            prompt_tokens += sum(self._count_tokens(texts)) * (1 + decoding.waits)
            reply_tokens += replies * (1 + decoding.waits) * decoding.max_new_tokens
        return Spending(role=role, model=name, calls=calls, prompt_tokens=prompt_tokens, reply_tokens=reply_tokens)


def _session(workspace: Workspace, model: Model, settings: JudgeSettings) -> Session:
    return cached_session(workspace, model, settings, lasting_identity(model))


@contextmanager
def _read_only(workspace: Workspace) -> Iterator[Workspace]:
    """The same store, with a throw-away home for generated media and a copy of the database."""
    store = workspace.store_location or str(workspace.path / "store")
    with tempfile.TemporaryDirectory() as scratch:
        if (workspace.path / "mlflow.db").exists():
            shutil.copyfile(workspace.path / "mlflow.db", Path(scratch, "mlflow.db"))
        yield replace(workspace, path=Path(scratch), store_location=store, read_only=True)
