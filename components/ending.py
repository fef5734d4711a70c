from components import stage


@stage
def blocked_regressed() -> None:
    """Fail, so that the run shows as blocked. The gate's task has the report."""
    from flexjudge.pipeline.task import task

    with task("blocked"):
        raise SystemExit("The gate found a regression. The candidate is registered as blocked.")


@stage
def blocked_inconclusive() -> None:
    """Fail, so that the run shows as blocked. The gate's task has the report."""
    from flexjudge.pipeline.task import task

    with task("blocked"):
        raise SystemExit("The gate's evidence is inconclusive. The candidate is registered, and its report says why.")


@stage
def finish(promotes: bool) -> None:
    """Post the outcome to the webhook, and close the MLflow runs that were left open."""
    from flexjudge.pipeline import outcome
    from flexjudge.pipeline.task import task

    with task("finish") as this:
        outcome.finish(this.workspace, promotes)
