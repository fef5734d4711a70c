"""Whether the scheduler could ever place a pod."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from kubernetes.utils import parse_quantity

from flexjudge.errors import InputError
from flexjudge.release.followers.kserve.cluster import Cluster

_Object = dict[str, Any]

# A job's pod ends and gives its share back. These do not.
_LASTING = {"DaemonSet", "ReplicaSet", "StatefulSet"}


@dataclass(frozen=True)
class Demand:
    what: str
    requests: dict[str, str]
    selector: dict[str, str]
    tolerations: Sequence[_Object]


def room_for(cluster: Cluster, demand: Demand, leaving_out: tuple[str, str] | None = None) -> int:
    """How many such pods fit beside the lasting ones, other than those with the label `leaving_out`. At least one."""
    wanted = {name: amount for name, given in demand.requests.items() if (amount := parse_quantity(given))}
    places, reasons = 0, Counter[str]()
    for node in cluster.items("/api/v1/nodes"):
        if reason := _refusal(node, demand) or _lacking(_allocatable(node), wanted):
            reasons[reason] += 1
            continue
        free = _allocatable(node)
        for name, amount in _held(cluster, node, leaving_out).items():
            free[name] = free.get(name, Decimal(0)) - amount
        if reason := _lacking(free, wanted):
            reasons[f"{reason} left"] += 1
        else:
            places += min((int(free[name] // amount) for name, amount in wanted.items()), default=1)
    if not places:
        asked = ", ".join(f"{demand.requests[name]} {name}" for name in wanted)
        why = "; ".join(f"{count} {reason}" for reason, count in reasons.most_common()) or "there are none"
        raise InputError(f"No node can take {demand.what}, which asks for {asked}: {why}.")
    return places


def _refusal(node: _Object, demand: Demand) -> str | None:
    if not demand.selector.items() <= node["metadata"].get("labels", {}).items():
        return "lacks the selected labels"
    for taint in node.get("spec", {}).get("taints", ()):
        tolerated = any(_tolerates(toleration, taint) for toleration in demand.tolerations)
        if taint["effect"] != "PreferNoSchedule" and not tolerated:
            return f"has the taint {taint['key']}"
    return None


def _tolerates(toleration: _Object, taint: _Object) -> bool:
    if toleration.get("effect") and toleration["effect"] != taint["effect"]:
        return False
    if toleration.get("key") and toleration["key"] != taint["key"]:
        return False
    return toleration.get("operator") == "Exists" or bool(toleration.get("value", "") == taint.get("value", ""))


def _lacking(there: dict[str, Decimal], wanted: dict[str, Decimal]) -> str | None:
    short = [name for name, amount in wanted.items() if there.get(name, 0) < amount]
    return f"has too little {' and '.join(short)}" if short else None


def _allocatable(node: _Object) -> dict[str, Decimal]:
    return {name: parse_quantity(given) for name, given in node.get("status", {}).get("allocatable", {}).items()}


def _held(cluster: Cluster, node: _Object, leaving_out: tuple[str, str] | None) -> dict[str, Decimal]:
    running = f"spec.nodeName={node['metadata']['name']},status.phase!=Succeeded,status.phase!=Failed"
    held: dict[str, Decimal] = {}
    for pod in cluster.items("/api/v1/pods", fieldSelector=running):
        owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
        if not owners & _LASTING or leaving_out in pod["metadata"].get("labels", {}).items():
            continue
        for container in pod["spec"]["containers"]:
            for name, given in container.get("resources", {}).get("requests", {}).items():
                held[name] = held.get(name, Decimal(0)) + parse_quantity(given)
    return held
