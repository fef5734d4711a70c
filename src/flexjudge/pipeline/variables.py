"""The variables that a task's pod gets from the ConfigMap and the secret."""

import os

SETTINGS = (
    "MLFLOW_TRACKING_URI",
    "FLEXJUDGE_STORE",
    "AWS_ENDPOINT_URL",
    "AWS_DEFAULT_REGION",
    "HF_ENDPOINT",
    "HF_HUB_OFFLINE",
)
SECRETS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "MLFLOW_TRACKING_TOKEN",
    "MLFLOW_TRACKING_USERNAME",
    "MLFLOW_TRACKING_PASSWORD",
    "HF_TOKEN",
    "FLEXJUDGE_API_KEY",
    "FLEXJUDGE_GIT_TOKEN",
    "FLEXJUDGE_SERVE_TOKEN",
    "FLEXJUDGE_WEBHOOK",
)


def name_in_pod(name: str) -> str:
    """KFP's launcher runs in the same container, and would take our bucket's and MLflow's variables for its own."""
    return f"FLEXJUDGE_POD_{name}" if name.startswith(("AWS_", "MLFLOW_")) else name


def take_up() -> None:
    """Give the variables their usual names, in this process alone."""
    if name_in_pod("AWS_ACCESS_KEY_ID") in os.environ:
        # It would belong to the launcher's keys.
        os.environ.pop("AWS_SESSION_TOKEN", None)
    for name in (*SETTINGS, *SECRETS):
        if name_in_pod(name) in os.environ:
            os.environ[name] = os.environ[name_in_pod(name)]
