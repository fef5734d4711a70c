"""The variables that a task's pod gets from the ConfigMaps, the profile and the secret."""

import os
import re
from pathlib import Path

from flexjudge.params.cluster import VARIABLE_NAME

SETTINGS = (
    "MLFLOW_TRACKING_URI",
    "FLEXJUDGE_STORE",
    "AWS_ENDPOINT_URL",
    "AWS_DEFAULT_REGION",
    "HF_ENDPOINT",
    "HF_HUB_OFFLINE",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
)
"""The keys of the overlay's ConfigMap. KFP can take them only by name."""
CA_SETTINGS = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO")
"""Each library has its own name for the file of trusted certificates."""
SECRET_FOLDER = Path("/keys/secret")
"""The secret is mounted, so that its keys need not be known when the pipeline is compiled."""
WORKFLOW, NAMESPACE = "FLEXJUDGE_WORKFLOW", "FLEXJUDGE_WORKFLOW_NAMESPACE"
"""Where a run's last task finds the Argo workflow that it belongs to."""

_HELD_BACK = "FLEXJUDGE_POD_"
_OF_THE_LAUNCHER = r"(AWS|AZURE|GOOGLE|MLFLOW|SSL_CERT)_.*|.*_PROXY|REQUESTS_CA_BUNDLE"


def name_in_pod(name: str) -> str:
    """KFP's launcher runs in the same container, and would take our store's, proxy's and CA's variables for its own."""
    return _HELD_BACK + name if re.fullmatch(_OF_THE_LAUNCHER, name.upper()) else name


def take_up() -> None:
    """Give the variables their usual names, in this process alone."""
    ours = {name.removeprefix(_HELD_BACK): value for name, value in os.environ.items() if name.startswith(_HELD_BACK)}
    ours |= _secrets()
    if "AWS_ACCESS_KEY_ID" in ours:
        # It would belong to the launcher's keys.
        os.environ.pop("AWS_SESSION_TOKEN", None)
    os.environ.update(ours)


def _secrets() -> dict[str, str]:
    """A key such as `account.json` stays a file, for a variable to name. So does one that no variable could hold."""
    files = (path for path in SECRET_FOLDER.glob("*") if re.fullmatch(VARIABLE_NAME, path.name))
    values = {path.name: os.fsdecode(path.read_bytes()) for path in files}
    return {name: value for name, value in values.items() if "\0" not in value}
