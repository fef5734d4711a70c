"""What only a pod can tell: the driver, vLLM, DeepSpeed, and the memory and disk that it really gets."""

from flexjudge import progress
from flexjudge.errors import FlexjudgeError, ServiceError
from flexjudge.pipeline.arguments import Launch
from flexjudge.pipeline.doctor.checks import Diagnostic, Site
from flexjudge.pipeline.kfp.remote import OverdueError, Started


def gpu_pods(site: Site) -> str:
    params = site.params
    if not (params.train.gpu or "vllm" in (params.teacher.engine, params.judge.engine)):
        return "not started, since the profile needs no GPU"
    parameters = Launch(site.workspace, on_cluster=True, data_rev=site.data_rev).check(params)
    started = site.kfp.submit("check", parameters.for_kfp(), promotes=False)
    progress.note(f"a pod of each role is checking itself, once GPUs are free: {started.link}")
    try:
        ended = site.kfp.wait(started, site.timeout)
    except OverdueError:
        waiting = "".join(f" {reason}." for reason in _why_waiting(site, started))
        # Left in the queue, it would take the GPUs from a real run later.
        site.kfp.stop(started)
        raise FlexjudgeError(
            f"They had not ended after {site.timeout:g} s, so their run was stopped.{waiting} "
            f"If the GPUs are only busy, raise --timeout. See {started.link}"
        ) from None
    if ended.exit_code:
        raise FlexjudgeError(ended.failure or f"A pod ended before it could say why. See {started.link}")
    return "each role's pod has the driver, the libraries, the memory and the disk that it needs"


def _why_waiting(site: Site, run: Started) -> list[str]:
    """What the scheduler and kubelet say of its pods that have not started. Nothing, with no right to list pods."""
    selectors = {"labelSelector": f"pipeline/runid={run.id}", "fieldSelector": "status.phase=Pending"}
    try:
        pods = site.cluster.items(f"/api/v1/namespaces/{site.params.cluster.namespace}/pods", **selectors)
    except ServiceError:
        return []
    reasons = []
    for pod in pods:
        status = pod["status"]
        accounts = [condition for condition in status.get("conditions", ()) if condition["type"] == "PodScheduled"]
        accounts += [container["state"].get("waiting", {}) for container in status.get("containerStatuses", ())]
        messages = (account["message"].rstrip(".") for account in accounts if account.get("message"))
        reasons += [f"{pod['metadata']['name']} waits: {message}" for message in messages]
    return reasons


CHECK = Diagnostic("GPU pods", gpu_pods, "Mend the node or the image, or raise cluster.gpus, memory or the volume.")
