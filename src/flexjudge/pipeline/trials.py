"""The trials of a sweep, fitted to the profile before any of them is trained."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.size import size_of
from flexjudge.evaluation.suites import load_suites
from flexjudge.params.load import load_params, load_policy
from flexjudge.params.policy import Policy
from flexjudge.params.profile import EvaluateParams, Params
from flexjudge.params.references import Rules
from flexjudge.params.sources import GENERATED, Source, SuiteParams
from flexjudge.pipeline.arguments import Launch
from flexjudge.sources.load import GENERATED_SIZE, kind_of_prompts, open_source
from flexjudge.store.workspace import Workspace

_ROWS = "curate.rows"
_TIMES_THE_ROWS = (0.5, 1, 2, 4)
_TIMES_THE_MOST = (0.25, 0.5, 1)
# Curation drops some prompts, and balances the sides.
_PROMPTS_FOR_A_ROW = 2


@dataclass(frozen=True)
class SweepPlan:
    key: str
    by_value: dict[str, Params]
    overrides: list[str]
    """The user's, and those that made room for the sweep."""


def trials_of(launch: Launch, over: str | None, profile: str | None, sets: Sequence[str]) -> SweepPlan:
    """Generated prompts and suites grow where the sweep could not run on them. Nothing else is changed."""
    key, values = _parsed(over or _over(load_params(profile, sets).curate.rows, _TIMES_THE_ROWS))

    def with_overrides(overrides: list[str]) -> SweepPlan:
        # The check reads `curate`, so trials that differ only there could no longer share one distillation.
        shared = ["distill.check_yield=false", *overrides]
        return SweepPlan(key, {value: load_params(profile, [*shared, f"{key}={value}"]) for value in values}, overrides)

    asked = list(with_overrides(list(sets)).by_value.values())
    trials = with_overrides([*sets, *_more_prompts(asked), *_larger_suites(launch.workspace, asked[0])])
    # The largest comes first, so that the advice serves all.
    for value, params in sorted(trials.by_value.items(), key=lambda trial: -trial[1].curate.rows):
        # Versioned files are fetched only when the tasks run.
        if launch.revision is None or _is_generated(params.distill.prompts):
            _require_prompts(launch.workspace, f"{key}={value}", params)
    return trials


def _over(rows: int, factors: Sequence[float]) -> str:
    return f"{_ROWS}={','.join(str(max(1, round(factor * rows))) for factor in factors)}"


def _parsed(over: str) -> tuple[str, list[str]]:
    key, _, listed = over.partition("=")
    values = list(dict.fromkeys(value.strip() for value in listed.split(",") if value.strip()))
    if len(values) < 2:
        raise InputError(f"--over needs a key and at least two values, as in {_ROWS}=80,160,240.")
    return key, values


def _is_generated(source: Source) -> bool:
    return source.source.startswith(GENERATED)


def _more_prompts(trials: Sequence[Params]) -> Iterator[str]:
    """Only where they cost nothing to answer."""
    prompts, rows = trials[0].distill.prompts, max(params.curate.rows for params in trials)
    are_shared = all(params.distill.prompts == prompts for params in trials)
    are_free = _is_generated(prompts) and all(params.teacher.reference == Rules() for params in trials)
    if are_shared and are_free and rows >= (prompts.limit or GENERATED_SIZE):
        override = _prompts_for(rows)
        progress.note(f"The largest trial has {rows:,} rows, so the sweep adds --set {override}")
        yield override


def _prompts_for(rows: int) -> str:
    return f"distill.prompts.limit={_PROMPTS_FOR_A_ROW * rows}"


def _larger_suites(workspace: Workspace, params: Params) -> list[str]:
    policy, overrides = load_policy(params.gate.policy), []
    for name, suite in params.evaluate.suites.items():
        if _is_generated(suite) and (limit := _limit_for_halves(workspace, name, suite, policy)):
            overrides.append(f"evaluate.suites.{name}.limit={limit}")
    if overrides:
        options = shlex.join(word for override in overrides for word in ("--set", override))
        progress.note(
            f"Half of a suite must be enough to gate on, so the sweep adds {options}. To keep the profile's own "
            "suites as the bar, gate the winner again with --profile before you promote it."
        )
    return overrides


def _limit_for_halves(workspace: Workspace, name: str, suite: SuiteParams, policy: Policy) -> int | None:
    """None where the suite's own will do."""

    def is_enough(limit: int) -> bool:
        grown = suite.model_copy(update={"limit": limit})
        (half,) = load_suites(workspace, EvaluateParams(suites={name: grown}, half="holdout"))
        return not size_of(half, policy).clusters_to_decide

    limit = own = suite.limit or GENERATED_SIZE
    while not is_enough(limit):
        limit *= 2
    return limit if limit > own else None


def _require_prompts(workspace: Workspace, trial: str, params: Params) -> None:
    """Trials run one by one, so curation would find this out only after the earlier ones were trained."""
    source, rows = params.distill.prompts, params.curate.rows
    count = sum(1 for _ in islice(open_source(workspace, source, kind_of_prompts(source)), rows))
    if count >= rows:
        return
    more = f"add --set {_prompts_for(rows)}" if _is_generated(source) or source.limit == count else "add prompts"
    raise InputError(
        f"The trial {trial} needs {rows:,} rows, but {source.source} gives {count:,} prompts, and each makes one "
        f"row at most. Sweep with --over {_over(count // _PROMPTS_FOR_A_ROW, _TIMES_THE_MOST)}, or {more}."
    )
