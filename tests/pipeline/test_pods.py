"""What a task's pod gets from the profile, the ConfigMaps and the secret."""

import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from flexjudge.errors import InputError
from flexjudge.params.cluster import ROLES
from flexjudge.params.load import load_params
from flexjudge.pipeline import variables
from flexjudge.pipeline.kfp.constants import with_constants
from flexjudge.pipeline.kfp.local import compiled
from flexjudge.pipeline.kfp.runner import _for_this_machine
from tests.support.commands import ROOT
from tests.support.task_pods import ids_named_in, mounted_at, package_for, variables_of

PIPELINES = "retrain", "sweep", "promote", "dpo", "check"
TLS = YAML(typ="safe").load(ROOT / "manifests/components/private-ca/settings.yaml")


@pytest.fixture
def taken_up(monkeypatch):
    """Gives the variables of KFP's launcher and those of the task, in a pod whose secret has these keys."""

    def start(pod, config_maps=(), secret=(), launchers=()):
        folder = Path("secret").absolute()
        (folder / "..data").mkdir(parents=True)
        for key, value in dict(secret).items():
            (folder / key).write_text(value)
        assert mounted_at(pod)[str(variables.SECRET_FOLDER)] == "flexjudge"
        in_pod = dict(launchers) | variables_of(pod, dict(config_maps))
        with monkeypatch.context() as patch:
            patch.setattr(variables, "SECRET_FOLDER", folder)
            patch.setattr(os, "environ", dict(in_pod))
            variables.take_up()
            return in_pod, os.environ

    return start


def amounts(pod):
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    return requests["cpu"], requests["memory"], variables_of(pod, {})["OMP_NUM_THREADS"]


@pytest.mark.parametrize(
    ("pipeline", "roles"),
    [
        ("retrain", {"distill-shard": "teacher", "train": "train", "evaluate-suite": "judge"}),
        ("sweep", {"distill": "teacher", "train": "train", "measure-trial": "judge", "evaluate": "judge"}),
        ("check", {"check-machine": "teacher", "check-machine-2": "train", "check-machine-3": "judge"}),
        ("dpo", {"prefer": "judge", "tune-policy": "train"}),
    ],
)
def test_each_role_has_its_own_cpus_and_memory_and_its_threads_follow_them(pipeline, roles):
    pods = package_for(
        pipeline,
        "cluster.cpu={teacher: 2500m, train: 16, judge: 500m}",
        "cluster.memory={teacher: 48Gi, train: 240Gi, judge: 24Gi}",
        "cluster.gpus={train: 4, judge: 1}",
    ).pods()
    expected = {"teacher": ("2500m", "48Gi", "3"), "train": ("16", "240Gi", "4"), "judge": ("500m", "24Gi", "1")}
    for task, pod in pods.items():
        assert amounts(pod) == expected.get(roles.get(task), ("500m", "2Gi", "1")), task


def test_one_value_serves_all_roles():
    cluster = load_params("laptop", ["cluster={cpu: 1, memory: 8Gi}"]).cluster
    assert [cluster.requests(role) for role in ROLES] == [{"nvidia.com/gpu": "0", "cpu": "1", "memory": "8Gi"}] * 3


@pytest.mark.parametrize("profile", sorted(path.stem for path in (ROOT / "params").glob("flex-*.yaml")))
def test_only_training_asks_for_the_optimizers_memory(profile):
    memory = {role: int(amount.removesuffix("Gi")) for role, amount in load_params(profile).cluster.memory}
    assert 2 * max(memory["teacher"], memory["judge"]) < memory["train"]


def test_a_run_on_this_machine_is_not_held_to_a_pods_threads():
    assert "OMP_NUM_THREADS" not in str(_for_this_machine(compiled("dpo")))


def test_the_loops_have_a_cap_and_a_sweep_still_takes_one_trial_at_a_time():
    assert package_for("retrain").loop_limits() == [4, 4]
    assert package_for("retrain", "cluster.max_parallel=2").loop_limits() == [2, 2]
    assert package_for("sweep", "cluster.max_parallel=8").loop_limits() == [1]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_the_defaults_leave_the_compiled_pipeline_as_it_is(pipeline):
    text, cluster = compiled(pipeline).read_text(), load_params("laptop").cluster
    arguments = {f"{role}_{amount}": given for role in ROLES for amount, given in (("cpu", "4"), ("gpus", "0"))}
    assert with_constants(text, cluster, arguments) == text


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_pod_gets_the_profiles_labels_and_variables_and_names_no_user(pipeline):
    sets = "cluster.labels={kueue.x-k8s.io/queue-name: gpus, cost: 4100}", "cluster.env.NCCL_IB_DISABLE=1"
    labels = {"app.kubernetes.io/name": "flexjudge-task", "kueue.x-k8s.io/queue-name": "gpus", "cost": "4100"}
    for pod in package_for(pipeline, *sets).pods().values():
        assert pod["metadata"]["labels"] == labels and variables_of(pod, {})["NCCL_IB_DISABLE"] == "1"
        assert ids_named_in(pod) == [] and pod["spec"]["containers"][0]["securityContext"]["runAsNonRoot"]


def test_a_user_id_can_be_named():
    (pod,) = package_for("promote", "cluster.user=1000770000").pods().values()
    assert pod["spec"]["containers"][0]["securityContext"]["runAsUser"] == 1000770000


def test_the_task_gets_every_variable_and_kfps_launcher_none_that_it_would_heed(taken_up):
    own = "{HTTPS_PROXY: 'http://mine.test:3128', HF_ENDPOINT: 'https://hub.test', FLEXJUDGE_CONCURRENCY: 32,"
    own += " GOOGLE_APPLICATION_CREDENTIALS: /keys/secret/account.json, NOTE: '$(HF_ENDPOINT) $$ é', FLAG: true}"
    shared = {key: f"shared {key}" for key in variables.SETTINGS}
    secret = {"AWS_ACCESS_KEY_ID": "ours", "AZURE_STORAGE_ACCOUNT_KEY": "a", "FLEXJUDGE_API_KEY_JUDGE_TEST": "k"}
    theirs = {"AWS_ACCESS_KEY_ID": "theirs", "AWS_SESSION_TOKEN": "theirs"}
    pod = package_for("dpo", f"cluster.env={own}").pods()["tune-policy"]
    launcher, task = taken_up(
        pod,
        {"flexjudge": shared, "flexjudge-tls": TLS["data"]},
        secret | {"account.json": "{}", "keystore": "\0"},
        theirs,
    )
    profiles = {
        "HTTPS_PROXY": "http://mine.test:3128",
        "HF_ENDPOINT": "https://hub.test",
        "FLEXJUDGE_CONCURRENCY": "32",
        "GOOGLE_APPLICATION_CREDENTIALS": "/keys/secret/account.json",
        "NOTE": "$(HF_ENDPOINT) $$ é",
        "FLAG": "true",
    }
    assert task.items() >= (shared | TLS["data"] | profiles | secret).items()
    assert not task.keys() & {"AWS_SESSION_TOKEN", "account.json", "keystore", "..data"}
    heeded = "AWS_", "AZURE_", "GOOGLE_", "MLFLOW_", "SSL_", "HTTP", "NO_PROXY"
    assert {name: value for name, value in launcher.items() if name.startswith(heeded)} == theirs
    # These are read when a library is imported, before the task has done anything.
    assert launcher.keys() >= {"HF_ENDPOINT", "HF_HUB_OFFLINE", "OMP_NUM_THREADS"}
    assert {mounted_at(pod)[str(Path(path).parent)] for path in TLS["data"].values()} == {"flexjudge-ca"}


def test_with_no_keys_of_ours_a_role_of_the_account_still_works(taken_up):
    role = {"AWS_ROLE_ARN": "arn:aws:iam::1:role/r", "AWS_SESSION_TOKEN": "t"}
    launcher, task = taken_up(package_for("promote").pods()["promote-version"], launchers=role)
    assert task == launcher and "SSL_CERT_FILE" not in task


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("env.HF_TOKEN=hidden", "looks like a secret"),
        ("env.FLEXJUDGE_API_KEY_JUDGE_TEST=hidden", "looks like a secret"),
        ("env.AZURE_STORAGE_CONNECTION_STRING=hidden", "looks like a secret"),
        ("env.HTTPS_PROXY=http://me:hidden@proxy.test", "looks like a secret"),
        ("env.HTTPS_PROXY=me:hidden@proxy.test:3128", "looks like a secret"),
        ("env.FLEXJUDGE_TRUSTED_KEYS=/tmp", "set by the pipeline"),
        ("env.A='{{workflow.name}}'", "Argo would take"),
        ("env={A B: c}", "no variable's name"),
        ("labels.team=judges and critics", "is no label"),
        ("labels={app.kubernetes.io/name: other}", "is set by flexjudge"),
        ("labels={pipeline/runid: other}", "is set by flexjudge"),
        ("memory.trian=8Gi", "Did you mean train"),
        ("max_parallel=0", "greater than 0"),
    ],
)
def test_a_setting_that_would_leak_or_fail_in_the_pod_is_refused_here(setting, message):
    with pytest.raises(InputError, match=message) as refusal:
        load_params("laptop", [f"cluster.{setting}"])
    assert "hidden" not in str(refusal.value)
