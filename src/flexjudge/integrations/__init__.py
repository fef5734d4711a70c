"""Adapters for the tools that want a judge. Each imports its tool only when it is called.

`judge` is a `Judge`, or anything that `Judge.load` takes, such as a verdict server's URL.
"""

from flexjudge.integrations.inspect_ai import inspect_scorer
from flexjudge.integrations.mlflow import mlflow_scorer
from flexjudge.integrations.trl import trl_reward
from flexjudge.integrations.verl import compute_score

__all__ = ["compute_score", "inspect_scorer", "mlflow_scorer", "trl_reward"]
