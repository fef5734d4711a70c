"""Evaluate: a candidate in, the evidence for the gate out."""

import tempfile
from pathlib import Path

from flexjudge.evaluation.suites import load_suites
from flexjudge.models.backend import Model
from flexjudge.params.policy import Policy
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.base import digest_of
from flexjudge.records.evidence import Evidence
from flexjudge.registry.versions import Registry
from flexjudge.release.lineup import examine
from flexjudge.release.standard import current_anchors, fix_attempt
from flexjudge.store.workspace import Workspace


def begin_attempt(workspace: Workspace, weights: str, params: EvaluateStage) -> str:
    """Fix the candidate's attempt. Returns a digest of it, the bar and the anchors, for KFP's cache to key on."""
    registry = Registry(workspace, params.registry.name)
    log = registry.log()
    attempt = fix_attempt(registry, log, weights)
    return digest_of([registry.store.uri(""), attempt, log.standing[-2:], current_anchors(registry, log)])


def evaluate(workspace: Workspace, candidate: Model, out: Path, params: EvaluateStage, policy: Policy) -> Evidence:
    return examine(workspace, candidate, load_suites(workspace, params.evaluate), out, params, policy)


def evaluate_suite(workspace: Workspace, candidate: Model, name: str, params: EvaluateStage, policy: Policy) -> None:
    """Draw all that `evaluate` will ask for on one suite, so that it finds every reply in the cache."""
    with tempfile.TemporaryDirectory() as scratch:
        examine(workspace, candidate, load_suites(workspace, params.evaluate.only(name)), Path(scratch), params, policy)
