"""KFP's server, and how it and Argo are set up."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from flexjudge.errors import InputError
from flexjudge.pipeline.doctor.checks import Diagnostic, Site

_ARGO_SETTINGS = "workflow-controller-configmap"
_USUAL_NAMESPACE = "kubeflow"
_USUAL_SECRET = "mlpipeline-minio-artifact"


def server(site: Site) -> str:
    found = site.kfp.describe()
    if not site.kfp.multi_user and site.find("services", "ml-pipeline") is None:
        raise InputError(
            "A standalone server starts runs in its own namespace, "
            f"and it is not in {site.params.cluster.namespace}. Apply the overlay there, and set cluster.namespace."
        )
    return found


def retries(site: Site) -> str:
    """KFP 2.17 cannot set a task's retry policy, so Argo's default decides."""
    settings = site.find("configmaps", _ARGO_SETTINGS) or site.require("configmaps", _ARGO_SETTINGS, _USUAL_NAMESPACE)
    defaults = _setting(settings, "workflowDefaults") or _setting(settings, "config").get("workflowDefaults", {})
    strategy = defaults.get("spec", {}).get("templateDefaults", {}).get("retryStrategy", {})
    # Argo's own default is OnFailure, or Always where there is an expression.
    policy = strategy.get("retryPolicy") or ("Always" if "expression" in strategy else "OnFailure")
    if policy != "Always":
        missed = "a pod whose node is gone" if policy == "OnFailure" else "an evicted pod"
        raise InputError(f"Argo's retry policy is {policy}, which does not retry {missed}.")
    if "expression" not in strategy:
        raise InputError("Argo retries every failure, so it would repeat a blocked run and a failed promotion.")
    return "Argo retries a pod that was evicted or lost"


def artifact_store(site: Site) -> str:
    """Where KFP keeps what tasks hand to each other: traces, rows and evidence, but no weights."""
    launcher = site.find("configmaps", "kfp-launcher") or {}
    root = launcher.get("data", {}).get("defaultPipelineRoot") or "minio://mlpipeline/v2/artifacts"
    if secret := _secret_for(root, _setting(launcher, "providers")):
        site.require("secrets", secret)
        for account in (site.params.cluster.service_account, site.params.cluster.promoter_account):
            if not site.may(account, resource="secrets", verb="get", name=secret):
                raise InputError(f"{account} may not read {secret}, the secret of KFP's store.")
    claim = site.find("persistentvolumeclaims", "seaweedfs-pvc") if root.startswith("minio://") else None
    size = f", on a volume of {claim['spec']['resources']['requests']['storage']}" if claim else ""
    return f"{root.partition('?')[0]}{size}"


def _secret_for(root: str, providers: dict[str, Any]) -> str | None:
    """As the launcher chooses it: the first override that fits the root, or else the provider's default."""
    scheme, _, place = root.partition("://")
    provider = providers.get(scheme)
    if not provider:
        return _USUAL_SECRET if scheme == "minio" else None
    overrides = provider.get("overrides") or provider.get("Overrides") or ()
    fitting = (o for o in overrides if f"{place}/".startswith(f"{o.get('bucketName')}/{o.get('keyPrefix', '')}"))
    credentials = next(fitting, provider.get("default", {})).get("credentials", {})
    return None if credentials.get("fromEnv") else credentials.get("secretRef", {}).get("secretName")


def _setting(config_map: dict[str, Any], key: str) -> dict[str, Any]:
    try:
        return YAML(typ="safe").load(config_map.get("data", {}).get(key, "")) or {}
    except YAMLError:
        raise InputError(f"{key} in the ConfigMap {config_map['metadata']['name']} is not valid YAML.") from None


CHECKS = (
    Diagnostic(
        "KFP", server, "Set --host or KF_PIPELINES_ENDPOINT, KF_PIPELINES_TOKEN if it asks for one, and --namespace."
    ),
    Diagnostic(
        "retries",
        retries,
        f"Run `kubectl -n kubeflow patch configmap {_ARGO_SETTINGS} --patch-file manifests/argo-retries.yaml`.",
    ),
    Diagnostic(
        "KFP's store", artifact_store, "Name that secret as KFP_STORE_SECRET in your overlay, and apply it again."
    ),
)
