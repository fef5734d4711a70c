"""Runs that nobody watches: an evicted one, a scheduled one, and a sweep."""

import json
import re

from flexjudge.params.cluster import ClusterParams
from flexjudge.pipeline.kfp.remote import Server
from tests.cluster.site import task_of, until
from tests.support.here import here

LONG_TRAINING = "--set=train.epochs=200", "--set=train.learning_rate=1e-6", "--set=train.save_steps=50"


def steps(site, pod):
    return [int(step) for step in re.findall(r"step (\d+)/800", site.log(pod))]


def test_an_evicted_training_resumes_and_the_run_finishes(site, workspace, listener):
    run = workspace.flexjudge("submit", "--json", *LONG_TRAINING).json["id"]

    def training_pods():
        return [pod for pod in site.task_pods(run) if task_of(pod) == "train"]

    (evicted,) = until(training_pods)
    until(lambda: max(steps(site, evicted), default=0) > 100, every=0.5)
    name = evicted["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/{site.namespace}/pods/{name}/eviction"
    site.kubectl("create", f"--raw={path}", "--filename=-", input=json.dumps(eviction))

    assert site.ended(f"--selector=pipeline/runid={run}")["status"]["phase"] == "Succeeded"
    (resumed,) = (pod for pod in training_pods() if pod["metadata"]["name"] != name)
    assert 100 < steps(site, resumed)[0] < 800
    assert len(workspace.audit("v1")["lineage"]["train"]["losses"]) == 800
    assert listener.heard(run) == ("SUCCEEDED", "succeeded", "pass")


def test_a_schedule_fires(site, workspace, listener):
    client = Server(here(), None, ClusterParams(namespace=site.namespace)).client
    schedule = workspace.flexjudge("schedule", "--json", "--cron=* * * * *", *LONG_TRAINING).json["id"]
    try:
        experiment = client.get_recurring_run(schedule).experiment_id

        def started():
            runs = client.list_runs(experiment_id=experiment, sort_by="created_at desc").runs or ()
            return next((run.run_id for run in runs if run.recurring_run_id == schedule), None)

        run = until(started)
        client.disable_recurring_run(schedule)
        assert site.ended(f"--selector=pipeline/runid={run}")["status"]["phase"] == "Succeeded"
        assert listener.heard(run) == ("SUCCEEDED", "succeeded", "pass")
    finally:
        client.delete_recurring_run(schedule)


def test_the_default_sweep_finishes(site, workspace, listener):
    quick = "--set=curate.rows=1000", "--set=train.batch_size=100", "--set=train.learning_rate=1e-5"
    run = workspace.submit("--pipeline=sweep", "--set=distill.prompts.source=data/train/many.jsonl", *quick)
    tasks = site.tasks(run)
    # The trials share one teacher, whose traces the later ones take from the cache.
    assert [tasks.count(task) for task in ("distill", "train", "choose", "register")] == [1, 4, 1, 1]
    assert listener.heard(run) == ("SUCCEEDED", "succeeded", "pass")
