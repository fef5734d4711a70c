"""The requests of `benchmarks.judging_speed` as an inspect_ai task."""

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.solver import generate


@task
def judging(samples):
    return Task(json_dataset(samples), solver=generate())
