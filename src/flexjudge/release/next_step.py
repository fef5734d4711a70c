"""Turn a decision's advice into a command, from the params that made the version."""

import json
from collections.abc import Callable

from flexjudge.gate.advice import more_items
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import JudgeParams
from flexjudge.params.profile import DistillParams, TrainParams
from flexjudge.params.sources import GENERATED
from flexjudge.records.advice import Advice, Cause, NextStep
from flexjudge.records.decision import Decision
from flexjudge.records.evidence import Evidence
from flexjudge.records.lineage import Lineage

_Overrides = dict[str, str]

_USUAL_HARDENING, _MOST_HARDENING = 0.3, 0.5
_USUAL_SINGLE_SHARE, _MOST_SINGLE_SHARE = 0.25, 0.5


def next_step(
    decision: Decision, version: int, lineage: Lineage, evidence: Evidence, champion: Lineage | None
) -> NextStep | None:
    """None where no command would help."""
    recipe = _Recipe(lineage, evidence, champion)
    sets: _Overrides = {}
    for advice in decision.advice:
        if not lineage.imported and advice.cause in _CHANGES:
            sets |= _CHANGES[advice.cause](recipe, advice)
    causes = {advice.cause for advice in decision.advice}
    if sets:
        return NextStep(words=["run"], sets=sets)
    if lineage.imported and "cut off" in causes:
        revision = ["--revision", lineage.imported.revision] if lineage.imported.revision else []
        return NextStep(words=["import", lineage.imported.name, *revision], sets=_more_tokens(recipe))
    if "labels" in causes:
        return NextStep(words=["label", f"v{version}", "--as", "NAME"])
    if "too few" in causes:
        return NextStep(words=["gate", f"v{version}"], sets=_higher_limits(decision, evidence))
    if causes & {"tricks", "printed"}:
        return NextStep(words=["evaluate", f"v{version}", "--tricks"])
    return None


class _Recipe:
    """A section that the lineage lacks had its defaults."""

    def __init__(self, lineage: Lineage, evidence: Evidence, champion: Lineage | None) -> None:
        params = lineage.params
        self.champion = champion
        self.train = TrainParams.model_validate(params.get("train"))
        self.curate = CurateParams.model_validate(params.get("curate"))
        self.judge = JudgeParams.model_validate(params.get("judge"))
        self.distill = DistillParams.model_validate(params["distill"]) if "distill" in params else None
        self.gives_scores = params.get("prompt", {}).get("answer", "scores") == "scores"
        parts = *evidence.suites, *evidence.samples, *evidence.pools
        self.tasks = {facts.name: (facts.task or "pair").split()[0] for facts in parts}


def _more_tokens(recipe: _Recipe, _: Advice | None = None) -> _Overrides:
    return {"judge.decoding.max_new_tokens": str(2 * recipe.judge.decoding.max_new_tokens)}


def _teach_the_format(recipe: _Recipe, advice: Advice) -> _Overrides:
    only_single_scores = all(recipe.tasks[suite] in ("pointwise", "score") for suite in advice.suites)
    if only_single_scores and recipe.gives_scores and not recipe.curate.single_share:
        return {"curate.single_share": f"{_USUAL_SINGLE_SHARE:g}"}
    return _train_longer(recipe)


def _more_single_scores(recipe: _Recipe, _: Advice) -> _Overrides:
    if recipe.gives_scores and recipe.curate.single_share < _MOST_SINGLE_SHARE:
        return {"curate.single_share": f"{_MOST_SINGLE_SHARE:g}"}
    return {}


def _train_gently(recipe: _Recipe, _: Advice) -> _Overrides:
    return {"train.learning_rate": f"{_lower_rate(recipe, 1 / 4):.3g}"}


def _forget_less(recipe: _Recipe, _: Advice) -> _Overrides:
    """All at once, since each try costs a training and an attempt."""
    fewer_weights = {} if recipe.train.weights == "attention" else {"train.weights": "attention"}
    return fewer_weights | {"train.learning_rate": f"{_lower_rate(recipe, 1 / 2):.3g}"} | _champions_prompts(recipe)


def _lower_rate(recipe: _Recipe, share: float) -> float:
    """That share of the rate, or the champion's where that is lower still, since it is known to leave sight."""
    lowered = recipe.train.learning_rate * share
    if not (recipe.champion and "train" in recipe.champion.params):
        return lowered
    theirs = TrainParams.model_validate(recipe.champion.params["train"])
    return min(lowered, theirs.learning_rate) if theirs.weights == "attention" else lowered


def _champions_prompts(recipe: _Recipe) -> _Overrides:
    """Narrow prompts teach a shortcut through the text, which a gentler training does not undo."""
    if not (recipe.distill and recipe.champion and recipe.champion.distill):
        return {}
    theirs = DistillParams.model_validate(recipe.champion.params["distill"]).prompts
    if theirs.location == recipe.distill.prompts.location:
        return {}
    # Curation takes one row from each prompt.
    if recipe.champion.distill.prompts.rows < recipe.curate.rows:
        return {}
    return {"distill.prompts": json.dumps(theirs.model_dump(mode="json", exclude_defaults=True), ensure_ascii=False)}


def _balance_the_sides(recipe: _Recipe, _: Advice) -> _Overrides:
    sets = {} if recipe.curate.balance else {"curate.balance": "true"}
    if recipe.distill and not recipe.distill.both_orders:
        sets["distill.both_orders"] = "true"
    return sets or _train_longer(recipe)


def _harden(recipe: _Recipe, _: Advice) -> _Overrides:
    share = _USUAL_HARDENING if recipe.curate.harden < _USUAL_HARDENING else _MOST_HARDENING
    return {"curate.harden": f"{share:g}"} if share > recipe.curate.harden else _train_longer(recipe)


def _train_longer(recipe: _Recipe) -> _Overrides:
    return {"train.epochs": f"{2 * recipe.train.epochs:g}"}


def _higher_limits(decision: Decision, evidence: Evidence) -> _Overrides:
    """For the suites that a limit kept from being larger. The others need more items in their files."""
    sets, facts_of = {}, {facts.name: facts for facts in (*evidence.suites, *evidence.pools)}
    for suite, more in more_items(decision.failures).items():
        facts = facts_of[suite]
        section, rows = "probes" if facts.probe else "pools" if facts.pool else "suites", facts.data.rows
        source = evidence.params.get("evaluate", {}).get(section, {}).get(suite, {})
        if source.get("limit") == rows or source.get("source", "").startswith(GENERATED):
            sets[f"evaluate.{section}.{suite}.limit"] = str((source.get("limit") or rows) + more)
    return sets


_CHANGES: dict[Cause, Callable[[_Recipe, Advice], _Overrides]] = {
    "cut off": _more_tokens,
    "format": _teach_the_format,
    "damage": _train_gently,
    "forgetting": _forget_less,
    "position": _balance_the_sides,
    "scale": _more_single_scores,
    "tricks": _harden,
}
