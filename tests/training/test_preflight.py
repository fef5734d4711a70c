"""What a profile needs is proven before any weights are downloaded."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from components.check import check_machine
from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.models import hardware
from flexjudge.models.needs import check_before_download
from flexjudge.params.cluster import ROLES
from flexjudge.params.judge import JUDGE_FILE
from flexjudge.params.load import load_params
from flexjudge.params.profile import ModelParams
from flexjudge.pipeline.doctor import machines
from flexjudge.pipeline.doctor.checks import Site
from flexjudge.stages import preflight
from tests.support.commands import cli, write_lines
from tests.support.here import here
from tests.support.kfp import kubeflow_running
from tests.support.sizes import CONFIGS, GPU_PROFILES
from tests.support.task_pods import IMAGES
from tests.support.tiny import pair

GB = 10**9
BASE = "Qwen/Qwen2.5-VL-7B-Instruct"
LORA = "train.lora={rank: 16}", "train.zero=0", "train.offload_optimizer=false"
# As torch raises it, at the first use of a GPU.
OLD_DRIVER = """
class cuda:
    device_count = staticmethod(lambda: 1)
bfloat16 = None
def ones(*_, **__):
    raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")
"""


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """Gives a model's configuration, and never its weights."""

    def snapshot(repository, revision, files):
        assert "*.safetensors" not in files
        CONFIGS[repository]().save_pretrained(folder := Path("hub", repository))
        return folder, "commit"

    monkeypatch.setattr("flexjudge.models.finding.snapshot", snapshot)


@pytest.fixture
def check(monkeypatch):
    def on_a_machine(*settings, profile="flex-vl-7b", gpus=4, card=85, memory=256, disk=200):
        proven = []
        cards = hardware.Cards(gpus, card * GB)
        monkeypatch.setattr(hardware, "prove_gpus", lambda _, library: proven.append(library) or cards)
        monkeypatch.setattr(hardware, "main_memory", lambda: memory * GB)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk * GB))
        preflight.check_run(here(), load_params(profile, settings))
        return set(proven)

    return on_a_machine


@pytest.mark.parametrize("profile", GPU_PROFILES)
def test_each_gpu_profile_fits_the_node_that_it_names(profile, check):
    assert check(profile=profile, disk=80) == {"triton", "deepspeed", "vllm"}


def test_only_what_the_profile_uses_is_asked_for(check):
    plain = "judge.engine=transformers", "teacher.model=http://127.0.0.1:9/v1"
    assert check(*LORA, *plain, gpus=1, card=24, memory=32, disk=50) == {"triton"}
    assert check(profile="laptop", memory=0, disk=0) == set()


@pytest.mark.parametrize(
    ("settings", "machine", "message"),
    [
        ((), {"memory": 128}, r"at least 137\.\d GB of main memory, and there is 128.0 GB. Set train.lora"),
        (("train.offload_optimizer=false",), {"gpus": 1}, r"at least 108\.\d GB on each GPU, and there is 85.0 GB"),
        (LORA, {"card": 16}, r"at least 16\.6 GB on each GPU"),
        (("train.gpu=false",), {"gpus": 1, "card": 12}, r"JudgeLRM-7B needs at least 15\.2 GB of GPU memory"),
        ((), {"disk": 60}, r"at least 63\.\d GB free .*16\.6 GB for the export.*there is 60.0 GB"),
        (("train.save_steps=8",), {}, r"182\.\d GB for training.*leave train.save_steps out"),
    ],
)
def test_a_machine_that_is_too_small_is_refused_with_both_figures(settings, machine, message, check):
    with pytest.raises(FlexjudgeError, match=message):
        check(*settings, **machine)


def test_weights_that_are_here_already_need_no_room(check):
    (folder := Path("hub/nuojohnchen/JudgeLRM-7B")).mkdir(parents=True)
    (folder / "model.safetensors").touch()
    os.truncate(folder / "model.safetensors", 16 * GB)
    assert check(disk=60)


@pytest.fixture
def children_import(monkeypatch):
    """torch counts a GPU, as it does whatever the driver. The children import the modules that a test writes."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setattr(hardware, "_outcome", hardware._outcome.__wrapped__)
    return lambda name, code: Path(f"{name}.py").write_text(code)


def test_an_old_driver_stops_a_run_at_once_and_the_right_one_is_named(children_import):
    children_import("torch", OLD_DRIVER)
    said = " ".join(cli("run", "--profile=flex-vl-7b", code=1).err.split())
    assert "too old (found version 12040)" in said and "driver 580" in said and not Path("hub").exists()


@pytest.mark.parametrize(
    "words",
    [
        ["distill", "--set=distill.prompts.source=pairs.jsonl"],
        ["evaluate", BASE],
        ["judge", BASE, "--file=pairs.jsonl"],
        ["import", BASE],
    ],
    ids=lambda words: words[0],
)
def test_an_old_driver_stops_a_single_command_before_its_download(words, children_import):
    children_import("torch", OLD_DRIVER)
    write_lines("pairs.jsonl", [pair(0)])
    assert "driver 580" in " ".join(cli(*words, "--profile=flex-vl-7b", code=1).err.split())


def test_an_old_driver_stops_dpo_before_any_answer_is_sampled(factory, children_import):
    factory.champion()
    children_import("torch", OLD_DRIVER)
    wanted = {"policy": {"model": BASE}, "prompts": {"source": "generated:scenes"}, "train": {"gpu": True}}
    assert "driver 580" in " ".join(cli("dpo", f"--set=preferences={json.dumps(wanted)}", code=1).err.split())


@pytest.mark.parametrize("reason", ["no GPU", "model.safetensors", JUDGE_FILE])
def test_work_that_may_need_no_engine_or_no_download_is_not_held_up(reason, children_import, monkeypatch):
    """Shards are gathered on a CPU, and a checkpoint names its own engine."""
    children_import("torch", OLD_DRIVER)
    with pytest.raises(FlexjudgeError, match="driver 580"):
        check_before_download(ModelParams(model=BASE), "vllm")
    if reason == "no GPU":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    else:
        Path("hub", BASE, reason).touch()
    check_before_download(ModelParams(model=BASE), "vllm")


@pytest.mark.parametrize(("library", "advice"), [("vllm", "extra `vllm`"), ("deepspeed", "extra"), ("triton", "gcc")])
def test_a_library_that_does_not_load_is_named_with_its_own_error(library, advice, children_import, monkeypatch):
    monkeypatch.setattr(hardware, "_MULTIPLY", "print(1, 2)")
    children_import(library, "raise ImportError('libcudart.so.13: cannot open shared object file')")
    with pytest.raises(FlexjudgeError, match=rf"{library} does not load: ImportError: libcudart.*\n.*{advice}"):
        hardware.prove_gpus("train.gpu", library)


def test_doctor_has_a_pod_of_each_role_check_itself_and_quotes_the_one_that_fails(monkeypatch):
    proven = []
    monkeypatch.setattr(hardware, "prove_gpus", lambda _, library: proven.append(library) or hardware.Cards(4, 85 * GB))
    monkeypatch.setattr(hardware, "main_memory", lambda: 64 * GB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=200 * GB))
    monkeypatch.setattr(progress, "listen", lambda _: None)
    with kubeflow_running(monkeypatch) as kubeflow:
        site = Site(here(), load_params("flex-vl-7b", [f"cluster.images={json.dumps(IMAGES)}"]), "HEAD", None, 60)
        wait = site.kfp.wait

        def run_the_pods(started, seconds):
            given = kubeflow.kept["runs"][-1].runtime_config["parameters"]
            monkeypatch.setenv("FLEXJUDGE_KFP_RUN", started.id)
            try:
                for role in ROLES:
                    check_machine.python_func(given["plan"], given["data"], role)
                kubeflow.polls = [["SUCCEEDED"]]
            except FlexjudgeError:
                kubeflow.polls = [["FAILED"]]
            return wait(started, seconds)

        monkeypatch.setattr(site.kfp, "wait", run_the_pods)
        with pytest.raises(FlexjudgeError, match=r"the train pod failed: .* main memory, and there is 64.0 GB"):
            machines.gpu_pods(site)
        proven.clear()
        monkeypatch.setattr(hardware, "main_memory", lambda: 256 * GB)
        assert "each role" in machines.gpu_pods(site) and proven == ["vllm", "triton", "deepspeed", "vllm"]
        assert "not started" in machines.gpu_pods(Site(here(), load_params("laptop"), "HEAD", None, 60))
        assert len(kubeflow.kept["runs"]) == 2 and not kubeflow.terminated


@pytest.mark.parametrize(
    "status",
    [
        {"conditions": [{"type": "PodScheduled", "status": "False", "message": "the cause."}]},
        {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff", "message": "the cause"}}}]},
    ],
)
def test_doctor_stops_pods_that_do_not_start_in_time_and_says_what_they_wait_for(status, monkeypatch):
    with kubeflow_running(monkeypatch) as kubeflow:
        site = Site(here(), load_params("flex-vl-7b", [f"cluster.images={json.dumps(IMAGES)}"]), "HEAD", None, 0)
        site.cluster = SimpleNamespace(items=lambda *_, **__: [{"metadata": {"name": "check-1"}, "status": status}])
        kubeflow.polls = [["RUNNING"]]
        with pytest.raises(FlexjudgeError, match=r"was stopped\. check-1 waits: the cause\. .*--timeout"):
            machines.gpu_pods(site)
        assert kubeflow.terminated == [run.run_id for run in kubeflow.kept["runs"]] != []


@pytest.mark.parametrize(("limit", "is_lower"), [("max", False), ("9223372036854771712", False), ("4096", True)])
def test_a_containers_limit_is_its_memory(limit, is_lower, monkeypatch):
    Path("memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(hardware, "_MEMORY_LIMITS", [Path("memory.max"), Path("absent")])
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert hardware.main_memory() == (4096 if is_lower else installed)
