"""`submit` and `schedule`, through KFP's real client."""

import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from flexjudge.pipeline import outcome
from flexjudge.pipeline.kfp.remote import Server, Started
from tests.support.commands import ROOT, cli
from tests.support.endpoint import http_server
from tests.support.here import here
from tests.support.judges import graded
from tests.support.kfp import TOKEN, kubeflow_running
from tests.support.task_pods import IMAGES, variables_of

OPTIONS = "--images=images.json", "--namespace=team", "--set=cluster.gpus={teacher: 2, train: 4, judge: 1}"


@pytest.fixture(params=[True])
def kubeflow(request, factory, monkeypatch):
    factory.configure(student={"model": str(Path("base").absolute())})
    Path("images.json").write_text(json.dumps(IMAGES))
    with kubeflow_running(monkeypatch, request.param) as server:
        yield server


def declared(pipeline):
    spec = next(YAML(typ="safe").load_all(ROOT / f"pipelines/compiled/{pipeline}.yaml"))
    return set(spec["root"]["inputDefinitions"]["parameters"])


@pytest.mark.parametrize("kubeflow", [True, False], indirect=True, ids=["multi-user", "standalone"])
def test_submit_uploads_once_and_prints_the_link(kubeflow):
    for n in range(5):
        kubeflow.add("pipeline_versions", display_name=f"older-{n}")
    links = [cli("submit", *OPTIONS).out.strip() for _ in range(2)]
    assert [len(kubeflow.kept[kind]) for kind in ("pipelines", "pipeline_versions", "experiments")] == [1, 6, 1]
    run = kubeflow.kept["runs"][1]
    assert links[1].endswith(f"/#/runs/details/{run.run_id}") and run.service_account == "flexjudge-trainer"
    # A spec in the request would be the client's copy, with caching overridden for every task.
    assert run.pipeline_spec is None and run.pipeline_version_reference["pipeline_version_id"]
    given = run.runtime_config["parameters"]
    assert set(given) == declared("retrain") and TOKEN not in json.dumps(given)
    assert (given["train_image"], given["train_gpus"], given["suites"]) == (IMAGES["train"], "4", ["text"])


def test_runs_and_schedules_get_the_profiles_constants_as_a_version_that_is_uploaded_once(kubeflow):
    own = "--set=cluster.labels.team=judges", "--set=cluster.env.NCCL_DEBUG=y", "--set=cluster.max_parallel=2"
    cli("submit", *OPTIONS)
    cli("submit", *OPTIONS, *own)
    cli("schedule", *OPTIONS, *own)
    plain, *others = *kubeflow.kept["runs"], *kubeflow.kept["recurring_runs"]
    assert len(kubeflow.kept["pipeline_versions"]) == len(others) == 2
    for run in others:
        package = kubeflow.package_of(run)
        pod = package.pods()["train"]
        assert (pod["metadata"]["labels"]["team"], variables_of(pod, {})["NCCL_DEBUG"]) == ("judges", "y")
        # KFP's cache goes by the parameters.
        assert package.loop_limits() == [2, 2] and run.runtime_config == plain.runtime_config


def test_a_new_image_or_setting_changes_only_the_inputs_of_the_tasks_that_use_it(kubeflow):
    def changed(*words):
        cli("submit", *OPTIONS, *words)
        first, last = (kubeflow.kept["runs"][n].runtime_config["parameters"] for n in (0, -1))
        return {name for name in first if first[name] != last[name]} - {"register_plan", "lookup_plan"}

    assert changed() == changed() == set()
    assert changed("--set=train.epochs=2") == {"train_plan"} and changed("--set=cluster.cpu.judge=1") == {"judge_cpu"}
    assert changed(f"--set=cluster.images.train=other@sha256:{'1' * 64}") == {"train_plan", "train_image"}
    assert "by digest" in cli("submit", *OPTIONS, "--set=cluster.images.ops=ops:latest", code=2).err


@pytest.mark.parametrize(
    ("words", "pipeline", "account"),
    [
        (["--promote"], "retrain", "promoter"),
        (["--pipeline=promote", "--model=v3"], "promote", "promoter"),
        (["--pipeline=sweep"], "sweep", "trainer"),
    ],
)
def test_only_a_run_that_promotes_gets_the_promoters_account(kubeflow, words, pipeline, account):
    cli("submit", *OPTIONS, *words)
    (run,) = kubeflow.kept["runs"]
    assert run.service_account == f"flexjudge-{account}" and set(run.runtime_config["parameters"]) == declared(pipeline)


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        (["SUCCEEDED"], 0),
        (["FAILED", "condition-4", "blocked-regressed"], 3),
        (["FAILED", "blocked-inconclusive"], 4),
        (["FAILED", "train"], 1),
        (["CANCELED"], 1),
    ],
)
def test_wait_outlasts_an_outage_and_exits_with_the_gates_code(kubeflow, ending, code):
    kubeflow.polls = [["PENDING"], 503, ["RUNNING"], ending]
    assert cli("submit", *OPTIONS, "--wait", "--json", code=code).json["state"] == ending[0]
    assert all(f"\n        {task}:" in (ROOT / "pipelines/compiled/retrain.yaml").read_text() for task in ending[1:])


def test_wait_goes_by_the_store_since_kfp_stops_listing_the_tasks_of_a_long_run(kubeflow, monkeypatch):
    def waited(code):
        kubeflow.polls = [["FAILED"]]
        return " ".join(cli("submit", *OPTIONS, "--wait", code=code).out.split())

    # After the pipeline, its version and the experiment, these are the ids that the runs get.
    monkeypatch.setenv("FLEXJUDGE_KFP_RUN", "id-4")
    outcome.record(here(), "register", outcome.Reached(version=7, decision="regressed"))
    assert "The gate blocked v7 as regressed" in waited(3)
    monkeypatch.setenv("FLEXJUDGE_KFP_RUN", "id-5")
    outcome.record_failure(here(), "curate", "Too few rows.")
    assert "curate failed: Too few rows." in waited(1)


@pytest.mark.slow
def test_wait_prints_a_blocks_cause_and_advice_and_a_command_that_retrains_on_the_cluster(
    kubeflow, embedded, factory, monkeypatch
):
    factory.examine(graded(120), source=str(Path("exam.jsonl").absolute()))
    factory.champion()
    factory.version(tokens=5000)
    monkeypatch.setattr(Server, "submit", lambda *_, **__: Started(id="run-1", link="link"))
    monkeypatch.setenv("FLEXJUDGE_KFP_RUN", "run-1")
    outcome.record(here(), "register", outcome.Reached(version=2, decision="regressed"))
    kubeflow.polls = [["FAILED"], ["FAILED"]]
    shown = cli("submit", *OPTIONS, "--wait", code=3).out
    block = cli("submit", *OPTIONS, "--wait", "--json", code=3).json["block"]
    advice = block["decision"]["advice"][0]
    assert advice["cause"] == "cut off" and "regressed: text" in shown
    assert advice["finding"] in shown and advice["remedy"] in shown
    assert f"Report: {block['report']}" in shown
    again = f"flexjudge submit --wait --images images.json --namespace team --set '{OPTIONS[2][6:]}'"
    assert shown.endswith(f"Next: {again} --set judge.decoding.max_new_tokens=8192\n")


@pytest.mark.parametrize(
    "words", [["submit", *OPTIONS], ["schedule", *OPTIONS], ["doctor"]], ids=lambda words: words[0]
)
@pytest.mark.parametrize("token", ["", TOKEN])
def test_with_no_host_nothing_is_called(kubeflow, embedded, monkeypatch, words, token):
    monkeypatch.delenv("KF_PIPELINES_ENDPOINT")
    monkeypatch.setenv("KF_PIPELINES_TOKEN", token)
    monkeypatch.setattr("kfp_server_api.ApiClient.request", lambda *_, **__: pytest.fail("KFP's client made a call"))
    result = cli(*words, code=1 if words == ["doctor"] else 2)
    assert "address is unknown. Set KF_PIPELINES_ENDPOINT" in " ".join((result.out + result.err).split())


@pytest.fixture
def behind_an_api_server(kubeflow, monkeypatch):
    """KFP is in the namespace `team` of the kubeconfig's cluster."""
    status = {"kind": "Status", "reason": "NotFound", "message": 'services "ml-pipeline" not found'}

    def proxy(handler, body):
        _, found, handler.path = handler.path.partition("/api/v1/namespaces/team/services/ml-pipeline:http/proxy")
        # Like the real proxy, which cleans the path.
        handler.path = handler.path.replace("//", "/")
        return kubeflow.respond(handler, body) if found else (404, status)

    with http_server(proxy) as url:
        config = {
            "clusters": [{"name": "test", "cluster": {"server": url}}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        Path("kubeconfig").write_text(json.dumps(config))
        monkeypatch.setattr("kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION", "kubeconfig")
        for name in ("KF_PIPELINES_ENDPOINT", "KF_PIPELINES_TOKEN"):
            monkeypatch.delenv(name)
        yield


def test_kfp_is_reached_through_the_api_server_of_a_kubeconfig_that_has_a_token(kubeflow, behind_an_api_server):
    cli("submit", *OPTIONS)
    assert len(kubeflow.kept["runs"]) == 1


def test_a_namespace_without_kfp_is_named(behind_an_api_server):
    said = " ".join(cli("submit", "--images=images.json", "--namespace=other", code=1).err.split())
    assert "no KFP in the namespace other. Set cluster.namespace" in said


@pytest.mark.parametrize(
    ("body", "quoted"),
    [({"code": 13, "message": "no database"}, '"no database"'), ({}, '"{}"'), ([], '"[]"')],
)
def test_a_failure_of_kfp_is_quoted_by_its_message(kubeflow, monkeypatch, body, quoted):
    with http_server(lambda *_: (500, body)) as url:
        monkeypatch.setenv("KF_PIPELINES_ENDPOINT", url)
        assert f"failed (500): {quoted}" in " ".join(cli("submit", *OPTIONS, code=1).err.split())


def test_an_expired_token_is_named_and_not_shown(kubeflow):
    kubeflow.polls = [["RUNNING"], 401, 401]
    late = cli("submit", *OPTIONS, "--wait", code=1).err
    assert "may have expired" in late and "The run goes on" in late
    kubeflow.token = "another"
    early = cli("submit", *OPTIONS, code=1).err
    assert "may have expired" in early and TOKEN not in early + late and len(kubeflow.kept["runs"]) == 1


def test_schedule_replaces_its_own_recurring_run_on_any_page(kubeflow):
    for n in range(4):
        kubeflow.add("recurring_runs", display_name=f"other-{n}")
    assert cli("schedule", *OPTIONS, "--name=weekly").out.startswith("Created")
    assert cli("schedule", *OPTIONS, "--name=weekly", "--cron=30 4 * * 0").out.startswith("Updated")
    *others, ours = kubeflow.kept["recurring_runs"]
    assert len(others) == 4 and ours.trigger == {"cron_schedule": {"cron": "0 30 4 * * 0"}}
    assert ours.max_concurrency == 1 and ours.no_catchup
