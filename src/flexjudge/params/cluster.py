"""How a pipeline runs on Kubernetes."""

from typing import Annotated, Any

from pydantic import AfterValidator, NonNegativeInt

from flexjudge.params.judge import ModelName
from flexjudge.params.section import Section
from flexjudge.params.serving import Namespace, Quantity

LIGHT_CPU, LIGHT_MEMORY = "500m", "2Gi"
"""What a task that runs no model requests."""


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
    cpu: Quantity = "4"
    """For each task that runs a model."""
    memory: Quantity = "16Gi"
    """For each task that runs a model."""
    node_selector: dict[str, str] = {}
    """The labels of the nodes that may run a model."""
    tolerations: tuple[dict[str, Any], ...] = ({"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},)
    """Of the tasks that run a model."""
    cache_volume: str = "flexjudge-cache"
    """The claim that holds downloads and saved training states."""
    secret: str = "flexjudge"
    """The secret with the tasks' keys and tokens."""
    service_account: str = "flexjudge-trainer"
    """Of a run that does not promote."""
    promoter_account: str = "flexjudge-promoter"
    """Of a run that promotes."""
    repository: ModelName | None = None
    """The workspace's git URL. With it, a recurring run looks its data revision up each time."""
