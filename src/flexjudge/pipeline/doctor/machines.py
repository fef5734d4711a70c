"""What only a pod can tell: the driver, vLLM, DeepSpeed, and the memory and disk that it really gets."""

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.pipeline.arguments import Launch
from flexjudge.pipeline.doctor.checks import Diagnostic, Site


def gpu_pods(site: Site) -> str:
    params = site.params
    if not (params.train.gpu or "vllm" in (params.teacher.engine, params.judge.engine)):
        return "not started, since the profile needs no GPU"
    parameters = Launch(site.workspace, on_cluster=True, data_rev=site.data_rev).check(params)
    started = site.kfp.submit("check", parameters.for_kfp(), promotes=False)
    progress.note(f"a pod of each role is checking itself, once GPUs are free: {started.link}")
    ended = site.kfp.wait(started)
    if ended.exit_code:
        raise FlexjudgeError(ended.failure or f"A pod ended before it could say why. See {started.link}")
    return "each role's pod has the driver, the libraries, the memory and the disk that it needs"


CHECK = Diagnostic("GPU pods", gpu_pods, "Mend the node or the image, or raise cluster.gpus, memory or the volume.")
