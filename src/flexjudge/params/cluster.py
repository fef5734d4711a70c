"""How a pipeline runs on Kubernetes."""

from typing import Annotated, Any

from pydantic import AfterValidator, NonNegativeInt

from flexjudge.params.judge import ModelName
from flexjudge.params.section import Section
from flexjudge.params.serving import Namespace, Quantity


def _by_digest(image: str) -> str:
    if "@sha256:" not in image:
        raise ValueError("name the image by digest, as NAME@sha256:... A tag can move unseen by KFP's cache.")
    return image


Image = Annotated[str, AfterValidator(_by_digest)]


class Images(Section):
    ops: Image
    train: Image
    infer: Image


class Gpus(Section):
    teacher: NonNegativeInt = 0
    train: NonNegativeInt = 0
    judge: NonNegativeInt = 0


class ClusterParams(Section):
    namespace: Namespace = "kubeflow"
    experiment: str = "flexjudge"
    images: Images | None = None
    accelerator: str = "nvidia.com/gpu"
    gpus: Gpus = Gpus()
    memory: Quantity = "16Gi"
    """For each task that runs a model."""
    node_selector: dict[str, str] = {}
    tolerations: tuple[dict[str, Any], ...] = ({"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},)
    cache_volume: str = "flexjudge-cache"
    secret: str = "flexjudge"
    service_account: str = "flexjudge-trainer"
    promoter_account: str = "flexjudge-promoter"
    repository: ModelName | None = None
    """The workspace's git URL. With it, a recurring run looks its data revision up each time."""
