"""A pipeline's first task, which is never cached: what the data is now.

Later tasks take its answers as inputs, so they come from KFP's cache exactly when those are unchanged.
"""

import os
import uuid

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.params.policy import Policy
from flexjudge.params.stages import EvaluateStage
from flexjudge.pipeline.checkpoints import store_state
from flexjudge.pipeline.task import working_on
from flexjudge.records.base import Record, digest_of
from flexjudge.records.plans import Plan
from flexjudge.store import Store
from flexjudge.store.dvc import Pins, read_pins
from flexjudge.store.workspace import Workspace


class Needs(Record):
    """The workspace's paths that each stage reads."""

    distill: list[str] = []
    train: list[str] = []
    evaluate: list[str] = []
    """Curation reads these too."""
    labels: list[str] = []
    """The pools' labels files, which may not exist yet. Only the evaluation reads them."""

    @property
    def paths(self) -> list[str]:
        return self.distill + self.train + self.evaluate


class Data(Record):
    """Each stage's pins as JSON, or nothing where it runs in the workspace itself."""

    distill: str = ""
    curate: str = ""
    train: str = ""
    evaluate: str = ""


class Lookup(Record):
    name: str | None
    """The registered model, where it is to be shown reachable before any GPU is used."""
    needs: Needs
    training_keys: list[str] = []
    """Those of the plans whose weights the run needs."""
    ask_anew: bool = False
    """An endpoint with no revision is asked, so no earlier run's replies may stand for its own."""
    evaluation: Plan | None = None
    """Set where the suites could not be checked at submission."""
    promotes: bool = False
    pins: Pins | None = None
    """None where the tasks run in the workspace itself."""
    revision: str | None = None
    repository: str | None = None
    """Set where the revision is to be looked up anew."""

    def data(self, pins: Pins | None) -> Data:
        if not pins:
            return Data()
        needs = self.needs
        evaluate = needs.evaluate + pins.tracked(needs.labels)
        paths = {"distill": needs.distill, "curate": needs.evaluate, "train": needs.train, "evaluate": evaluate}
        return Data(**{stage: pins.covering(needed).model_dump_json() for stage, needed in paths.items()})


class LookupResult(Record):
    data: Data
    data_commit: str
    occasion: str
    """What tells this run's replies from those of a run with the same plan."""
    store_state: str


def look_up(workspace: Workspace, lookup: Lookup) -> LookupResult:
    _check_home(workspace)
    pins, commit = lookup.pins, lookup.revision
    if lookup.revision and lookup.repository:
        pins, commit = read_pins(lookup.revision, lookup.repository)
    data = lookup.data(pins)
    if lookup.name:
        _check_registry(workspace, lookup.name)
    if lookup.evaluation:
        with working_on(data.evaluate):
            _check_suites(workspace, lookup.evaluation, lookup.promotes)
    if commit:
        progress.note(f"data from commit {commit[:12]}")
    return LookupResult(
        data=data,
        data_commit=commit or "",
        occasion=_occasion(lookup, workspace.store),
        store_state=store_state(workspace, lookup.training_keys),
    )


def _occasion(lookup: Lookup, store: Store) -> str:
    if lookup.ask_anew:
        return uuid.uuid4().hex
    # On a cluster, a cached shard stands for replies that lie in one store.
    return digest_of(store.uri("")) if lookup.name else ""


def _check_home(workspace: Workspace) -> None:
    if not os.access(workspace.home, os.W_OK):
        raise InputError(f"User {os.getuid()} cannot write to {workspace.home}. On a cluster, see `flexjudge doctor`.")


# These import what they need themselves, since a run on a laptop needs neither.
def _check_registry(workspace: Workspace, name: str) -> None:
    from flexjudge.release.followers.mlflow.mirror import check_reachable

    check_reachable(workspace, name)


def _check_suites(workspace: Workspace, plan: Plan, promotes: bool) -> None:
    from flexjudge.evaluation.size import require_decidable
    from flexjudge.evaluation.suites import load_suites
    from flexjudge.registry.versions import Registry
    from flexjudge.release.prospects import require_prospects
    from flexjudge.release.recalibrating import require_samples

    params, policy = EvaluateStage.model_validate(plan.params), Policy.model_validate(plan.policy)
    suites = load_suites(workspace, params.evaluate)
    require_decidable(suites, policy)
    require_samples(Registry(workspace, params.registry.name), params.evaluate)
    require_prospects(Registry(workspace, params.registry.name), suites, policy, promotes)
