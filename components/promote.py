from components import stage


@stage
def promote_version(plan: str, request: str) -> None:
    """Verify a version again, and make it the champion."""
    from flexjudge import progress
    from flexjudge.params.stages import ReleaseStage
    from flexjudge.pipeline import outcome
    from flexjudge.pipeline.task import task
    from flexjudge.release.promotion import Promotion, Releaser

    with task("promote", plan) as this:
        result = Releaser(this.workspace, this.params(ReleaseStage)).promote(Promotion.model_validate_json(request))
        outcome.record(this.workspace, "promote", outcome.Reached(version=result.champion, awaits=result.awaits))
        this.report(result)
        progress.note("it waits for approval" if result.awaits else f"v{result.champion} is the champion")
