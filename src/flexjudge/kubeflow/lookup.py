"""A pipeline's first task, which is never cached: what the data is now.

Later tasks take its answers as inputs, so they come from KFP's cache exactly when those are unchanged.
"""

import uuid

from flexjudge import progress
from flexjudge.kubeflow.task import working_on
from flexjudge.params.policy import Policy
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.base import Record
from flexjudge.records.plans import Plan
from flexjudge.store.dvc import Pins, read_pins


class Needs(Record):
    """The workspace's paths that each stage reads."""

    distill: list[str] = []
    train: list[str] = []
    evaluate: list[str] = []

    @property
    def paths(self) -> list[str]:
        return self.distill + self.train + self.evaluate


class Data(Record):
    """Each stage's pins as JSON, or nothing where it runs in the workspace itself."""

    distill: str = ""
    train: str = ""
    evaluate: str = ""


class Lookup(Record):
    name: str | None
    """The registered model, where it is to be shown reachable before any GPU is used."""
    needs: Needs
    ask_anew: bool = False
    """An endpoint with no revision is asked, so no earlier run's replies may stand for its own."""
    evaluation: Plan | None = None
    """Set where the suites could not be checked at submission."""
    pins: Pins | None = None
    """None where the tasks run in the workspace itself."""
    revision: str | None = None
    repository: str | None = None
    """Set where the revision is to be looked up anew."""

    def data(self, pins: Pins | None) -> Data:
        return (
            Data(**{stage: pins.covering(paths).model_dump_json() for stage, paths in self.needs}) if pins else Data()
        )


class Found(Record):
    data: Data
    data_commit: str
    occasion: str
    """New in each run that must ask its endpoint anew, and otherwise empty."""


def look_up(lookup: Lookup) -> Found:
    pins, commit = lookup.pins, lookup.revision
    if lookup.revision and lookup.repository:
        pins, commit = read_pins(lookup.revision, lookup.repository)
    data = lookup.data(pins)
    if lookup.name:
        _check_registry(lookup.name)
    if lookup.evaluation:
        with working_on(data.evaluate):
            _check_suites(lookup.evaluation)
    if commit:
        progress.note(f"data from commit {commit[:12]}")
    return Found(data=data, data_commit=commit or "", occasion=uuid.uuid4().hex if lookup.ask_anew else "")


# These import what they need themselves, since a run on a laptop needs neither.
def _check_registry(name: str) -> None:
    from flexjudge.registry.registration import check_reachable
    from flexjudge.registry.versions import Registry

    registry = Registry(name)
    check_reachable(registry)
    registry.log()


def _check_suites(plan: Plan) -> None:
    from flexjudge.evaluation.size import require_decidable
    from flexjudge.evaluation.suites import load_suites

    require_decidable(
        load_suites(EvaluateStage.model_validate(plan.params).evaluate), Policy.model_validate(plan.policy)
    )
