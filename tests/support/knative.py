"""The pod that KServe asks Knative for, and the fields of it that Knative refuses with its default feature flags.

Written from Knative Serving at commit 98e5ef9: `pkg/apis/serving/fieldmask.go`, and the flags' defaults in
`pkg/apis/config/features.go`.
"""

import math


def _fields(whole="", **masked):
    """A mask. A field that maps to None may hold anything."""
    return dict.fromkeys(whole.split()) | masked


_KEY = _fields("name key optional")
_SOURCE = _fields("name optional")
_PROBE = _fields(
    "initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold terminationGracePeriodSeconds",
    exec=_fields("command"),
    httpGet=_fields("host path scheme httpHeaders port"),
    tcpSocket=_fields("host port"),
    grpc=_fields("port service"),
)
_CONTAINER = _fields(
    "name image imagePullPolicy command args workingDir terminationMessagePath terminationMessagePolicy",
    env=_fields("name value", valueFrom=_fields(configMapKeyRef=_KEY, secretKeyRef=_KEY)),
    envFrom=_fields("prefix", configMapRef=_SOURCE, secretRef=_SOURCE),
    ports=_fields("name containerPort protocol"),
    resources=_fields("requests limits"),
    livenessProbe=_PROBE,
    readinessProbe=_PROBE,
    startupProbe=_PROBE,
    securityContext=_fields(
        "readOnlyRootFilesystem runAsUser runAsGroup runAsNonRoot allowPrivilegeEscalation seccompProfile",
        capabilities=_fields("drop"),
    ),
    volumeMounts=_fields("name readOnly mountPath subPath"),
)
_POD = _fields(
    "serviceAccountName imagePullSecrets enableServiceLinks",
    containers=_CONTAINER,
    volumes=_fields("name secret configMap projected emptyDir"),
)

# KServe reads these itself, and passes none of them on in the pod's spec.
_OF_THE_RUNTIME = {"annotations", "labels", "supportedModelFormats", "containers"}
_OF_THE_PREDICTOR = {"minReplicas", "maxReplicas", "canaryTrafficPercent", "storageContainerName", "model"}
_OF_THE_MODEL = {"modelFormat", "runtime", "storageUri"}


def pod_of(runtime, service):
    """KServe lays the service's container over the runtime's. It joins their arguments, and their variables by name."""
    predictor = service["spec"]["predictor"]
    (under,) = runtime["spec"]["containers"]
    over = _without(predictor["model"], _OF_THE_MODEL)
    variables = {}
    for variable in (*under.get("env", ()), *over.get("env", ())):
        variables.setdefault(variable["name"], {}).update(variable)
    container = under | over | {"args": under.get("args", []) + over.get("args", []), "env": list(variables.values())}
    pod = _without(runtime["spec"], _OF_THE_RUNTIME) | _without(predictor, _OF_THE_PREDICTOR)
    return pod | {"containers": [container]}


def scale_of(service):
    """The fewest and the most pods that Knative is told. KServe gives no upper bound where the service has none."""
    predictor = service["spec"]["predictor"]
    return predictor.get("minReplicas", 1), predictor.get("maxReplicas") or math.inf


def _without(fields, names):
    return {name: value for name, value in fields.items() if name not in names}


def refused(value, mask=_POD, path=""):
    """The paths that Knative's webhook would list after "must not set the field(s)"."""
    if mask is None:
        return []
    if isinstance(value, list):
        return [found for index, entry in enumerate(value) for found in refused(entry, mask, f"{path}[{index}]")]
    paths = []
    for name, entry in value.items():
        place = f"{path}.{name}" if path else name
        paths += refused(entry, mask[name], place) if name in mask else [place]
    return paths
