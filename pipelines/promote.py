from components.promote import promote_version
from pipelines.pods import Pods, pipeline


@pipeline
def promote(pods: Pods, plan: str, request: str) -> None:
    """Promote a version, under the one service account that may change serving."""
    pods.promoting(promote_version(plan=plan, request=request))
