from components import stage


@stage
def promote_version(plan: str, request: str) -> None:
    """Verify a version again, and make it the champion."""
    import json

    from flexjudge import progress
    from flexjudge.kubeflow.task import task
    from flexjudge.release.promotion import Releaser

    with task("promote", plan) as this:
        result = Releaser(this.params).promote(**json.loads(request))
        this.report(result)
        progress.note(f"v{result.champion} is the champion")
