"""The steps with which a retraining and a sweep both end."""

from typing import Any

from kfp import dsl

from components.ending import blocked_inconclusive, blocked_regressed
from components.gate import gate
from components.register import register
from pipelines.pods import Pods


def gate_and_register(pods: Pods, plan: str, data_commit: str, evaluation: Any, **made: Any) -> Any:
    """Nothing here is cached, since it depends on who the champion is now. Returns the registration's task."""
    evidence = evaluation.outputs["evidence"]
    decision = pods.cpu(gate(evidence=evidence), cached=False).outputs["decision"]
    registration = pods.cpu(
        register(plan=plan, data_commit=data_commit, evidence=evidence, decision=decision, **made), cached=False
    )
    for outcome, blocked in {"regressed": blocked_regressed, "inconclusive": blocked_inconclusive}.items():
        with dsl.If(registration.outputs["Output"] == outcome, name=f"BLOCKED, {outcome}"):
            pods.cpu(blocked(), cached=False)
    return registration
