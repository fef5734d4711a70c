from typing import NamedTuple

from components import stage


@stage
def lookup(plan: str) -> NamedTuple(
    "outputs", distill_data=str, train_data=str, evaluate_data=str, data_commit=str, occasion=str
):
    """Find out what the data is now."""
    from collections import namedtuple

    from flexjudge.kubeflow.lookup import Lookup, look_up
    from flexjudge.kubeflow.task import task

    with task("lookup"):
        found = look_up(Lookup.model_validate_json(plan))
    outputs = namedtuple("outputs", ["distill_data", "train_data", "evaluate_data", "data_commit", "occasion"])
    return outputs(found.data.distill, found.data.train, found.data.evaluate, found.data_commit, found.occasion)
