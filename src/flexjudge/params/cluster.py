"""How a pipeline runs on Kubernetes."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, NonNegativeInt, PositiveInt, field_validator

from flexjudge.params.judge import ModelName
from flexjudge.params.section import Named, Section
from flexjudge.params.serving import AsText, Labels, Namespace, Quantity
from flexjudge.records.base import quoted

LIGHT_CPU, LIGHT_MEMORY = "500m", "2Gi"
"""What a task that runs no model requests."""
MODEL_CPU, MODEL_MEMORY = "4", "16Gi"
"""What one that runs a model requests by default."""
MAX_PARALLEL = 4

PodRole = Literal["teacher", "train", "judge"]
ROLES: tuple[PodRole, ...] = ("teacher", "train", "judge")

VARIABLE_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_SECRET_NAME = r"API_KEY|(^|_)(KEY|KEY_ID|TOKEN|PASSWORD|SECRET|WEBHOOK|CONNECTION_STRING)$"
_PASSWORD_IN_URL = r"://[^/\s]*@|^[^/\s:]+:[^/\s]+@"
_SET_BY_THE_POD = ("FLEXJUDGE_KFP_RUN", "FLEXJUDGE_TRUSTED_KEYS", "FLEXJUDGE_SIGNING_KEY")


def _by_digest(image: str) -> str:
    if "@sha256:" not in image:
        raise ValueError("name the image by digest, as NAME@sha256:... A tag can move unseen by KFP's cache.")
    return image


ImageDigest = Annotated[str, AfterValidator(_by_digest)]


class Images(Section):
    ops: ImageDigest
    train: ImageDigest
    infer: ImageDigest


class Gpus(Section):
    teacher: NonNegativeInt = 0
    train: NonNegativeInt = 0
    judge: NonNegativeInt = 0


class Cpus(Section):
    teacher: Quantity = MODEL_CPU
    train: Quantity = MODEL_CPU
    judge: Quantity = MODEL_CPU


class Memory(Section):
    teacher: Quantity = MODEL_MEMORY
    train: Quantity = MODEL_MEMORY
    judge: Quantity = MODEL_MEMORY


def _public_variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not re.fullmatch(VARIABLE_NAME, name):
            raise ValueError(f"{quoted(name)} is no variable's name. Use letters, digits and _.")
        if name in _SET_BY_THE_POD:
            raise ValueError(f"{name} is set by the pipeline itself.")
        if re.search(_SECRET_NAME, name.upper()) or re.search(_PASSWORD_IN_URL, value):
            raise ValueError(f"{name} looks like a secret, and KFP shows these to all. Put it in the tasks' secret.")
        if "{{" in value:
            raise ValueError(f"{name} holds {{{{, which Argo would take for a template. Put it in the tasks' secret.")
    return variables


Variables = Annotated[dict[str, Annotated[str, AsText]], Named, AfterValidator(_public_variables)]


class ClusterParams(Section):
    namespace: Namespace = "kubeflow"
    """Where runs start. A standalone KFP server starts them in its own namespace, so name that one."""
    experiment: str = "flexjudge"
    """The KFP experiment that runs are listed under."""
    images: Images | None = None
    """By digest, as `make images` writes them."""
    accelerator: str = "nvidia.com/gpu"
    """The name under which nodes advertise their GPUs."""
    gpus: Gpus = Gpus()
    """For each task that runs the teacher, trains, or judges."""
    cpu: Cpus = Cpus()
    """Likewise, or one value for all three. A task has a thread for each CPU, shared among its GPUs' processes."""
    memory: Memory = Memory()
    """Likewise, or one value for all three."""
    max_parallel: PositiveInt = MAX_PARALLEL
    """The most pods that a run has at once for the teacher's shards, or for the suites."""
    env: Variables = {}
    """Further variables of every task. Secret ones go in the secret."""
    labels: Labels = {}
    """Further labels of every task's pod, such as Kueue's queue or a cost centre."""
    user: PositiveInt | None = None
    """The user id of every task. By default Kubernetes assigns one, or else it is the images' own."""
    node_selector: dict[str, str] = {}
    """The labels of the nodes that may run a model."""
    tolerations: tuple[dict[str, Any], ...] = ({"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},)
    """Of the tasks that run a model."""
    cache_volume: str = "flexjudge-cache"
    """The claim that holds downloads and saved training states."""
    # KFP names the volume after the secret, and a volume's name has a namespace's form.
    secret: Namespace = "flexjudge"
    """The secret with the tasks' keys and tokens. Each of its keys becomes a variable."""
    service_account: str = "flexjudge-trainer"
    """Of a run that does not promote."""
    promoter_account: str = "flexjudge-promoter"
    """Of a run that promotes."""
    repository: ModelName | None = None
    """The workspace's git URL. With it, a recurring run looks its data revision up each time."""

    @field_validator("cpu", "memory", mode="before")
    @classmethod
    def _one_value_for_all(cls, given: Any) -> Any:
        return dict.fromkeys(ROLES, given) if isinstance(given, str | int | float) else given

    def requests(self, role: PodRole) -> dict[str, str]:
        """What a task in that role asks of a node."""
        gpus, cpu, memory = (getattr(amounts, role) for amounts in (self.gpus, self.cpu, self.memory))
        return {self.accelerator: str(gpus), "cpu": cpu, "memory": memory}
