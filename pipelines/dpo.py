from kfp import dsl

from components.ending import finish
from components.lookup import lookup
from components.preferences import prefer, register_policy, tune_policy
from pipelines.pods import Pods, pipeline


@pipeline
def dpo(pods: Pods, lookup_plan: str, plan: str) -> None:
    """Have a judge choose between a policy's answers, tune the policy on its choices, and register the result."""
    with dsl.ExitHandler(pods.finishing(finish(promotes=False))):
        found = pods.cpu(lookup(plan=lookup_plan), cached=False).outputs
        preferring = prefer(plan=plan, data=found["distill_data"], occasion=found["occasion"])
        rows = pods.gpu(preferring, "judge").outputs["rows"]
        tuning = tune_policy(plan=plan, data=found["train_data"], store_state=found["store_state"], rows=rows)
        model = pods.gpu(tuning, "train").outputs["model"]
        pods.cpu(register_policy(plan=plan, rows=rows, model=model), cached=False)
