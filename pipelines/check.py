from typing import Any

from components.check import check_machine
from flexjudge.params.cluster import ROLES
from pipelines.pods import Pods, pipeline


@pipeline
def check(pods: Pods, plan: str, data: str) -> None:
    """Start a pod of each role that runs a model, and have it check itself. They take turns with the GPUs."""
    earlier: list[Any] = []
    for role in ROLES:
        task = pods.gpu(check_machine(plan=plan, data=data, role=role), role, cached=False)
        earlier = [task.set_display_name(f"check-{role}").after(*earlier)]
