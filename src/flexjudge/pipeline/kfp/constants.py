"""Write into a compiled pipeline those of the profile's settings that KFP takes only as constants.

None of them is in KFP's cache key, so a new proxy, label or cap repeats no work.
"""

import json
import re
from copy import deepcopy
from typing import Any

import yaml

from flexjudge.params.cluster import ClusterParams
from flexjudge.pipeline.variables import name_in_pod
from flexjudge.release.followers.kserve.resources import whole_cpus

_Object = dict[str, Any]


def with_constants(package: str, cluster: ClusterParams, arguments: dict[str, Any]) -> str:
    """The same text where the profile changes nothing, so that a version which was applied as an object is found."""
    compiled = list(yaml.load_all(package, yaml.CSafeLoader))
    spec, platform = changed = deepcopy(compiled)
    _cap_loops(spec, cluster.max_parallel)
    for name, executor in spec["deploymentSpec"]["executors"].items():
        container, pod = executor["container"], platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][name]
        _set_variables(container, pod, {"OMP_NUM_THREADS": str(_threads(container, arguments))} | cluster.env)
        pod["podMetadata"]["labels"] |= cluster.labels
        if cluster.user:
            pod["securityContext"]["runAsUser"] = str(cluster.user)
    if changed == compiled:
        return package
    # As JSON, which is YAML too, and in which no reader takes a user's "y" or "1e3" for anything but text.
    return "\n---\n".join(json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False) for document in changed)


def _cap_loops(spec: _Object, most: int) -> None:
    """A loop that takes one item at a time relies on that."""
    for component in spec["components"].values():
        for task in component.get("dag", {}).get("tasks", {}).values():
            if task.get("iteratorPolicy", {}).get("parallelismLimit", 1) > 1:
                task["iteratorPolicy"]["parallelismLimit"] = most


def _threads(container: _Object, arguments: dict[str, Any]) -> int:
    """Libraries would start one for each of the node's cores. Each GPU has a process, and those share the CPUs."""
    request = container["resources"]["resourceCpuRequest"]
    if role := re.search(r"(\w+)_cpu", request):
        processes = max(1, int(arguments[f"{role[1]}_gpus"]))
        return max(1, whole_cpus(arguments[role[0]]) // processes)
    return whole_cpus(request)


def _set_variables(container: _Object, pod: _Object, variables: dict[str, str]) -> None:
    # Kubernetes expands $(NAME), and reads $$ as $.
    values = {name_in_pod(name): value.replace("$", "$$") for name, value in variables.items()}
    container["env"] = [{"name": name, "value": value} for name, value in values.items()]
    # A variable may have only one source.
    for source in pod["configMapAsEnv"]:
        source["keyToEnv"] = [pair for pair in source["keyToEnv"] if pair["envVar"] not in values]
