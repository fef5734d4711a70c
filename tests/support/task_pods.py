"""The pod that KFP makes for a task, the variables that its process then has, and what OpenShift refuses in a pod.

Written from KFP 2.17's driver (`backend/src/v2/driver/k8s.go`) and from Kubernetes' rules for a container's variables.
"""

import json
import re

import yaml

from flexjudge.params.load import load_params
from flexjudge.pipeline.arguments import Launch
from flexjudge.pipeline.kfp.constants import with_constants
from flexjudge.pipeline.kfp.local import compiled
from tests.support.here import here

IMAGES = {name: f"registry.example/{name}@sha256:{'0' * 64}" for name in ("ops", "train", "infer")}


class Package:
    """A compiled pipeline with the arguments of one run."""

    def __init__(self, text, arguments):
        self.spec, platform = yaml.load_all(text, yaml.CSafeLoader)
        self._pods, self._arguments = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"], arguments

    def loop_limits(self):
        """Argo reads 0 as no limit."""
        graphs = (part["dag"] for part in self.spec["components"].values() if "dag" in part)
        loops = (task for graph in graphs for task in graph["tasks"].values() if "parameterIterator" in task)
        return [loop.get("iteratorPolicy", {}).get("parallelismLimit", 0) for loop in loops]

    def pods(self):
        return {name.removeprefix("exec-"): self._pod(name) for name in self._pods}

    def _pod(self, name):
        container, config = self.spec["deploymentSpec"]["executors"][name]["container"], self._pods[name]
        volumes, mounts = self._volumes(config)
        asked = {"cpu": "resourceCpuRequest", "memory": "resourceMemoryRequest"}
        # The API server's compiler adds these to what the task asks for.
        context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        for field, value in config["securityContext"].items():
            context[field] = value if isinstance(value, bool) else int(value)
        main = {
            "name": "main",
            "image": self._filled(container["image"]),
            "env": [*container.get("env", ()), *self._variables(config)],
            "resources": {"requests": {key: self._filled(container["resources"][at]) for key, at in asked.items()}},
            "securityContext": context,
            "volumeMounts": mounts,
        }
        for listed in (main["env"], volumes):
            assert len({entry["name"] for entry in listed}) == len(listed), f"{name} has a name twice"
        around = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        spec = {"containers": [main], "volumes": volumes, "securityContext": around}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **config["podMetadata"]}, "spec": spec}

    def _volumes(self, config):
        """The driver names each volume after the object that it holds."""
        kinds = [
            ("pvcMount", "pvcNameParameter", "persistentVolumeClaim", "claimName"),
            ("secretAsVolume", "secretNameParameter", "secret", "secretName"),
            ("configMapAsVolume", "configMapNameParameter", "configMap", "name"),
        ]
        volumes, mounts = [], []
        for field, parameter, kind, key in kinds:
            for given in config.get(field, ()):
                name = self._value(given[parameter])
                volumes.append(
                    {"name": name, kind: {key: name} | ({"optional": True} if given.get("optional") else {})}
                )
                mounts.append({"name": name, "mountPath": given["mountPath"]})
        return volumes, mounts

    def _variables(self, config):
        for kind in ("secret", "configMap"):
            for source in config.get(f"{kind}AsEnv", ()):
                for pair in source["keyToEnv"]:
                    name = self._value(source[f"{kind}NameParameter"])
                    key = {"name": name, "key": pair[f"{kind}Key"], "optional": source.get("optional", False)}
                    yield {"name": pair["envVar"], "valueFrom": {f"{kind}KeyRef": key}}
        for field in config.get("fieldPathAsEnv", ()):
            yield {"name": field["name"], "valueFrom": {"fieldRef": {"fieldPath": field["fieldPath"]}}}

    def _value(self, parameter):
        if "runtimeValue" in parameter:
            return parameter["runtimeValue"]["constant"]
        return self._arguments[parameter["componentInputParameter"].removeprefix("pipelinechannel--")]

    def _filled(self, text):
        placeholder = r"\{\{\$\.inputs\.parameters\['pipelinechannel--(\w+)'\]\}\}"
        return re.sub(placeholder, lambda found: self._arguments[found[1]], text)


def package_for(pipeline, *sets):
    """As `submit` would upload and start it."""
    params = load_params("laptop", [f"cluster.images={json.dumps(IMAGES)}", *sets])
    arguments = Launch(here(), on_cluster=True)._pods(params).model_dump(mode="json")
    return Package(with_constants(compiled(pipeline).read_text(), params.cluster, arguments), arguments)


def variables_of(pod, config_maps):
    """What kubelet gives the container, where those ConfigMaps exist."""
    given = {}

    def expanded(found):
        return given.get(found[1], found[0]) if found[1] else "$"

    for variable in pod["spec"]["containers"][0]["env"]:
        if "value" in variable:
            given[variable["name"]] = re.sub(r"\$\$|\$\((\w+)\)", expanded, variable["value"])
        elif source := variable["valueFrom"].get("configMapKeyRef"):
            if source["key"] in (data := config_maps.get(source["name"], {})):
                given[variable["name"]] = data[source["key"]]
            else:
                assert source["optional"], f"the pod would not start without {source}"
    return given


def mounted_at(pod):
    """The name of what is mounted at each path."""
    return {mount["mountPath"]: mount["name"] for mount in pod["spec"]["containers"][0]["volumeMounts"]}


def ids_named_in(value):
    """OpenShift's restricted-v2 takes these only from a range that it draws for each namespace."""
    if isinstance(value, list):
        return [found for entry in value for found in ids_named_in(entry)]
    if not isinstance(value, dict):
        return []
    return [key for key in ("runAsUser", "fsGroup") if key in value] + ids_named_in(list(value.values()))
