"""Where releases are served."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from flexjudge.params.judge import ModelName
from flexjudge.params.section import Named, Section, Share
from flexjudge.records.base import quoted

# The API server accepts names that KServe cannot turn into host names, so they are checked here.
DnsName = Annotated[str, StringConstraints(pattern=r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$")]
Namespace = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")]
Quantity = Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)?(m|[KMGT]i?)?$", coerce_numbers_to_str=True)]

AsText = BeforeValidator(lambda value: str(value).lower() if isinstance(value, int | float) else value)
"""For a value that Kubernetes wants as text, and that YAML reads as a number or as true."""

_LABEL_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = rf"([a-z0-9]([a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_LABEL_WORD}"
# Pods are found, routed to and kept private by these.
_TAKEN_LABELS = (
    r"app\.kubernetes\.io/(name|managed-by|version)"
    r"|(pipeline|workflows\.argoproj\.io|(serving|networking)\.(kserve\.io|knative\.dev))/.*"
)


def _valid_labels(labels: dict[str, str]) -> dict[str, str]:
    """Kubernetes itself would refuse a bad one only when the pod is made."""
    for key, value in labels.items():
        if not (re.fullmatch(_LABEL_KEY, key) and re.fullmatch(f"({_LABEL_WORD})?", value)):
            raise ValueError(
                f"{quoted(key)}: {quoted(value)} is no label. Use up to 63 letters and digits, with -, _ or . between."
            )
        if re.fullmatch(_TAKEN_LABELS, key):
            raise ValueError(
                f"{key} is set by flexjudge or by the controller that makes the pod. Choose another label."
            )
    return labels


Labels = Annotated[dict[str, Annotated[str, AsText]], Named, AfterValidator(_valid_labels)]


class ServingParams(Section):
    namespace: Namespace | None = None
    """Set it to have each release applied to Kubernetes."""
    context: str | None = None
    """A kubeconfig context. The default is the current one, or the pod's own service account."""
    name: DnsName = "flexjudge"
    """Of the InferenceService."""
    mode: Literal["knative", "standard"] = "knative"
    """KServe's deployment mode. Only `knative` can hold traffic back from a new revision."""
    public: bool = False
    """Whether KServe gives it a route from outside the Kubernetes cluster. Something on it must then check callers."""
    store_uri: Annotated[str, StringConstraints(pattern=r"^(pvc|s3|gs|az)://[^@?]*[^/@?]$")] | None = None
    """The store's root as KServe reads it, such as `pvc://CLAIM/PATH` for a folder on a volume."""
    runtime: str = "flexjudge-vllm"
    """The ServingRuntime, which names the server's image and command."""
    service_account: str = "flexjudge-server"
    """The account whose secret KServe fetches the weights with."""
    storage_container: str | None = None
    """A ClusterStorageContainer to fetch the weights with, where KServe's own has too little memory with its 1Gi."""
    replicas: PositiveInt = 1
    """The fewest pods."""
    max_replicas: PositiveInt | None = None
    """The most pods of one version that load may start. By default as many as `replicas`."""
    labels: Labels = {}
    """Further labels of the service and its pods, such as a cost centre."""
    accelerator: str = "nvidia.com/gpu"
    """The name under which nodes advertise their GPUs."""
    gpus: NonNegativeInt = 1
    """For each pod."""
    cpu: Quantity = "4"
    """For each pod. Rounded up, it is also the number of PyTorch's threads."""
    memory: Quantity = "32Gi"
    """For each pod."""
    node_selector: dict[str, str] = {}
    """The labels of the nodes that may serve. Knative needs its flag `kubernetes.podspec-nodeselector` for it."""
    tolerations: tuple[dict[str, Any], ...] | None = None
    """By default the accelerator's taint, but none under Knative, which needs `kubernetes.podspec-tolerations`."""
    timeout: PositiveFloat = 1200
    """Seconds for a revision to become ready and answer."""
    url: ModelName | None = None
    """Where the smoke test reaches the newest revision, if not at the address in the service's status."""
    record: Share = 0
    """The share of requests that a server keeps in the store, with their text, media and verdicts."""
    record_days: float = Field(default=30, gt=0, le=3650)
    """How long a recorded request is kept."""
    record_requests: PositiveInt = 20_000
    """The most that are kept. The oldest make room."""
    record_megabytes: PositiveInt = 2000
    """The most that they may take, likewise."""
    record_secret: DnsName = "flexjudge-recorder"
    """On KServe, the secret whose variables let a recording server write to the store."""
    fallback_secret: DnsName = "flexjudge-fallback"
    """On KServe, the secret whose variables hold the key of a cascade's fallback."""

    @model_validator(mode="after")
    def _replicas_in_order(self) -> Self:
        if self.max_replicas and self.max_replicas < self.replicas:
            raise ValueError(f"max_replicas is {self.max_replicas}, which is fewer than replicas, {self.replicas}.")
        return self
