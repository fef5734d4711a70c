from typing import NamedTuple

from components import stage


@stage
def lookup(plan: str) -> NamedTuple(
    "outputs",
    distill_data=str,
    curate_data=str,
    train_data=str,
    evaluate_data=str,
    data_commit=str,
    occasion=str,
    store_state=str,
):
    """Find out what the data and the store are now."""
    from collections import namedtuple

    from flexjudge.pipeline.lookup import Lookup, look_up
    from flexjudge.pipeline.task import task

    with task("lookup") as this:
        found = look_up(this.workspace, Lookup.model_validate_json(plan))
    outputs = namedtuple(
        "outputs", "distill_data curate_data train_data evaluate_data data_commit occasion store_state"
    )
    data = found.data
    return outputs(
        data.distill, data.curate, data.train, data.evaluate, found.data_commit, found.occasion, found.store_state
    )
