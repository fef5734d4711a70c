"""What a task's pod gets. The local runner ignores all of this."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kfp import dsl, kubernetes

from flexjudge.params.cluster import LIGHT_CPU, LIGHT_MEMORY, MODEL_CPU, MODEL_MEMORY, ROLES, PodRole
from flexjudge.pipeline.variables import CA_SETTINGS, NAMESPACE, SECRET_FOLDER, SETTINGS, WORKFLOW, name_in_pod

# KFP takes only a constant here. The container runtime's own 64 MB crashes data loaders and NCCL.
SHARED_MEMORY = "16Gi"
RETRIES = 2
# As in manifests/components/signing, whose ConfigMap sets the variables that point at these.
SIGNING = "flexjudge-signing"
TRUSTED_KEYS = "flexjudge-trusted-keys", "/keys/trusted"
SIGNING_KEY = "flexjudge-signing-key", "/keys/signing"
# As in manifests/components/private-ca, likewise.
TLS = "flexjudge-tls"
CERTIFICATES = "flexjudge-ca", "/keys/ca"
# Argo counts this from the start of the first attempt, and kills a retry that outlasts it. KFP's default is an hour.
RETRY_WITHIN = f"{30 * 24}h"

# Parameters that every pipeline has. `flexjudge submit` fills them from the profile's `cluster` section.
_DEFAULTS: dict[str, Any] = {
    "ops_image": "flexjudge-ops",
    "train_image": "flexjudge-train",
    "infer_image": "flexjudge-infer",
    "accelerator": "nvidia.com/gpu",
    **{f"{role}_gpus": "0" for role in ROLES},
    **{f"{role}_cpu": MODEL_CPU for role in ROLES},
    **{f"{role}_memory": MODEL_MEMORY for role in ROLES},
    "node_selector": {},
    "tolerations": [],
    "cache_volume": "flexjudge-cache",
    "secret": "flexjudge",
}


@dataclass(frozen=True)
class Pods:
    given: dict[str, Any]

    def cpu(self, task: Any, cached: bool = True) -> Any:
        task.set_cpu_request(LIGHT_CPU).set_memory_request(LIGHT_MEMORY).set_memory_limit("8Gi")
        task.set_env_variable("OMP_NUM_THREADS", "1")
        return self._common(task.set_caching_options(cached), "ops")

    def promoting(self, task: Any) -> Any:
        """No other task gets the private key, so code that trains or judges cannot sign a release."""
        kubernetes.use_secret_as_volume(task, *SIGNING_KEY, optional=True)
        kubernetes.use_config_map_as_env(task, SIGNING, {"SIGNING_KEY_FILE": "FLEXJUDGE_SIGNING_KEY"}, optional=True)
        return self.cpu(task, cached=False)

    def finishing(self, task: Any) -> Any:
        """Only the workflow tells a run that was cancelled from one that crashed."""
        kubernetes.use_field_path_as_env(task, WORKFLOW, "metadata.labels['workflows.argoproj.io/workflow']")
        kubernetes.use_field_path_as_env(task, NAMESPACE, "metadata.namespace")
        return self.cpu(task, cached=False)

    def gpu(self, task: Any, role: PodRole, cached: bool = True) -> Any:
        """A retry resumes from the cached replies or the saved state."""
        gpus, cpu, memory = (self.given[f"{role}_{amount}"] for amount in ("gpus", "cpu", "memory"))
        # With a count but no type, the cluster would request no GPU at all.
        task.set_accelerator_type(self.given["accelerator"]).set_accelerator_limit(gpus)
        task.set_cpu_request(cpu).set_memory_request(memory).set_memory_limit(memory)
        # KFP does not hand a parameter down into a loop or an exit handler for a resource request alone.
        task.register_pipeline_channels([self.given["accelerator"], gpus, cpu, memory])
        # KFP takes only a constant here, so `flexjudge submit` makes it follow the profile.
        task.set_env_variable("OMP_NUM_THREADS", MODEL_CPU)
        task.set_retry(RETRIES, backoff_duration="30s", backoff_max_duration=RETRY_WITHIN)
        kubernetes.empty_dir_mount(task, "shared-memory", "/dev/shm", medium="Memory", size_limit=SHARED_MEMORY)
        kubernetes.add_toleration_json(task, self.given["tolerations"])
        kubernetes.add_node_selector_json(task, self.given["node_selector"])
        return self._common(task.set_caching_options(cached), "train" if role == "train" else "infer")

    def _common(self, task: Any, image: str) -> Any:
        task.set_container_image(self.given[f"{image}_image"])
        kubernetes.mount_pvc(task, self.given["cache_volume"], "/cache")
        kubernetes.use_config_map_as_env(task, "flexjudge", _in_pod(SETTINGS), optional=True)
        kubernetes.use_secret_as_volume(task, self.given["secret"], str(SECRET_FOLDER), optional=True)
        kubernetes.use_config_map_as_volume(task, *TRUSTED_KEYS, optional=True)
        kubernetes.use_config_map_as_env(task, SIGNING, _in_pod(("FLEXJUDGE_TRUSTED_KEYS",)), optional=True)
        kubernetes.use_config_map_as_volume(task, *CERTIFICATES, optional=True)
        kubernetes.use_config_map_as_env(task, TLS, _in_pod(CA_SETTINGS), optional=True)
        kubernetes.use_field_path_as_env(task, "FLEXJUDGE_KFP_RUN", "metadata.labels['pipeline/runid']")
        kubernetes.add_pod_label(task, "app.kubernetes.io/name", "flexjudge-task")
        # No user id, since OpenShift admits only those of the namespace's own range.
        return kubernetes.set_security_context(task, run_as_non_root=True)


def _in_pod(names: tuple[str, ...]) -> dict[str, str]:
    return {name: name_in_pod(name) for name in names}


def pipeline(define: Callable[..., None]) -> Any:
    """Compile `define(pods, ...)` as a pipeline with its own parameters, followed by those of the pods."""
    own = list(inspect.signature(define).parameters.values())[1:]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shared = [inspect.Parameter(name, kind, default=value, annotation=type(value)) for name, value in _DEFAULTS.items()]

    def build(*values: Any) -> None:
        define(Pods(dict(zip(_DEFAULTS, values[len(own) :], strict=True))), *values[: len(own)])

    build.__name__, build.__doc__ = define.__name__, define.__doc__
    vars(build)["__signature__"] = inspect.Signature([*own, *shared])
    return dsl.pipeline(build, name=f"flexjudge-{define.__name__}")
