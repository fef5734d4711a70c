"""Evaluate: a candidate in, the evidence for the gate out."""

import tempfile
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.evaluation.suites import load_suites
from flexjudge.models.backend import Model
from flexjudge.params.policy import Policy
from flexjudge.params.references import RegisteredVersion
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.base import digest_of
from flexjudge.records.evidence import Evidence
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow.mirror import following
from flexjudge.release.lineup import examine, lacks_the_rubric
from flexjudge.release.recalibrating import Recalibration
from flexjudge.release.standard import attempt_of, current_anchors, fix_attempt
from flexjudge.store.workspace import Workspace


def begin_attempt(workspace: Workspace, weights: str, params: EvaluateStage) -> str:
    """Fix the candidate's attempt. Returns a digest of it, the bar and the anchors, for KFP's cache to key on."""
    registry = Registry(workspace, params.registry.name)
    log = registry.log()
    with following(registry):
        # Thresholds are part of a version's digest, so the attempt of one that is yet to get them is fixed later.
        is_provisional = Recalibration.of(registry, params.evaluate) is not None
        attempt = (attempt_of if is_provisional else fix_attempt)(registry, log, weights, None)
    return digest_of([registry.store.uri(""), attempt, log.standing[-2:], current_anchors(registry, log)])


def evaluate(workspace: Workspace, candidate: Model, out: Path, params: EvaluateStage, policy: Policy) -> Evidence:
    suites = load_suites(workspace, params.evaluate)
    # Half of each suite may share a rubric that the whole does not.
    if not params.evaluate.half and lacks_the_rubric(candidate, suites):
        raise InputError(
            f"Every suite has one rubric, which is not the default of {candidate.name}, so it would not be served "
            "as it is gated. Run `flexjudge curate` and `flexjudge train` again, or gate it with `flexjudge import`."
        )
    recalibration = _recalibration(workspace, candidate, params)
    candidate = recalibration.applied(candidate) if recalibration else candidate
    evidence = examine(workspace, candidate, suites, out, params, policy)
    if recalibration:
        recalibration.leave_in(out, candidate)
    return evidence


def evaluate_suite(workspace: Workspace, candidate: Model, name: str, params: EvaluateStage, policy: Policy) -> None:
    """Draw all that `evaluate` will ask for on one suite, so that it finds every reply in the cache."""
    if recalibration := _recalibration(workspace, candidate, params):
        candidate = recalibration.applied(candidate)
    with tempfile.TemporaryDirectory() as scratch:
        examine(workspace, candidate, load_suites(workspace, params.evaluate), Path(scratch), params, policy, only=name)


def _recalibration(workspace: Workspace, candidate: Model, params: EvaluateStage) -> Recalibration | None:
    """Only for a checkpoint as training left it. A version is gated as it is."""
    is_version = isinstance(candidate.reference, RegisteredVersion) or not candidate.runs_here
    if is_version or not candidate.settings or candidate.settings != candidate.settings.plain:
        return None
    return Recalibration.of(Registry(workspace, params.registry.name), params.evaluate)
