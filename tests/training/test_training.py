"""The full-scale recipe's code, on tiny models of the real architectures."""

import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from flexjudge.params.judge import MediaParams
from flexjudge.params.profile import TrainParams
from flexjudge.release.followers.mlflow.tracking import Tracking
from flexjudge.training import launch, worker
from flexjudge.training.jobs import TrainingJob, TrainingResult
from tests.support.commands import ROOT, cli, shell
from tests.support.here import here
from tests.support.qwen import profile, tensors
from tests.support.services import free_port

CHECKPOINT = Path("build/train/checkpoint")


def changed_tensors(base, folder=CHECKPOINT):
    """Also checks that the export has the base's names, shapes and files."""
    before, after = tensors(base), tensors(folder)
    assert {name: t.shape for name, t in before.items()} == {name: t.shape for name, t in after.items()}
    assert {path.name for path in base.iterdir()} <= {path.name for path in Path(folder).iterdir()}
    return {name for name in before if not torch.equal(before[name], after[name])}


def language_tensors(base):
    return {name for name in tensors(base) if not any(part in name for part in ("visual", "audio_tower", "talker"))}


@pytest.fixture
def vl(random_model, embedded):
    profile(base := random_model("vl"))
    cli("distill")
    cli("curate")
    return base


@pytest.mark.parametrize("kind", ["vl", "omni"])
@pytest.mark.slow
@pytest.mark.repeats("omni")
def test_qwen_goes_through_the_whole_pipeline(kind, random_model, embedded):
    probes = {"perception": "images", "motion": "videos"} | ({"hearing": "sounds"} if kind == "omni" else {})
    profile(base := random_model(kind), **probes)
    decision = cli("run", "--json", code=3).json["decision"]
    assert {line["suite"] for line in decision["scores"]} == {"images", "images (scored)", "images (ranked)", *probes}
    assert "coverage" not in {check["kind"] for check in decision["checks"]}
    (stored,) = Path(".flexjudge/store/checkpoints").iterdir()
    assert changed_tensors(base, stored) == language_tensors(base)
    assert json.loads((stored / "config.json").read_text()) == json.loads((base / "config.json").read_text())
    assert cli("audit", "v1", "--json").json["ok"]


def test_zero_2_and_3_on_two_ranks_export_the_bases_tensors(vl, gpu_python):
    exported = {}
    for stage in (2, 3):
        settings = f"--set=train.zero={stage}", "--set=train.processes=2", "--set=train.save_steps=1"
        shell(gpu_python, "-m", "flexjudge", "train", *settings, "--set=train.offload_optimizer=true")
        assert changed_tensors(vl) == language_tensors(vl)
        exported[stage] = tensors(CHECKPOINT)
    torch.testing.assert_close(exported[2], exported[3], atol=2e-4, rtol=0)


def test_a_gpus_trainer_in_bf16_under_zero_3_on_two_ranks_has_the_cpus_loss_and_exports(vl, gpu_python, monkeypatch):
    monkeypatch.setattr("flexjudge.stages.train.fresh_process", lambda: nullcontext(lambda _: None))
    expected = cli("train", "--set=train.batch_size=4", "--out=one", "--json").json["losses"]
    monkeypatch.setattr(sys, "executable", gpu_python)
    monkeypatch.setattr(launch, "_WORKER", "tests.support.gpu_trainer")
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{ROOT}/src")
    losses = cli("train", "--set=train.zero=3", "--set=train.processes=2", "--json").json["losses"]
    assert losses == pytest.approx(expected, rel=0.01)
    # In bf16, a norm's weights of 1 are too coarse for so small a step.
    assert changed_tensors(vl) >= {name for name in language_tensors(vl) if "norm" not in name}


@pytest.mark.slow
def test_lora_is_merged_into_the_decoders_own_tensors(vl):
    cli("train", "--set=train.lora={rank: 2}")
    assert changed_tensors(vl) == {name for name in language_tensors(vl) if name.endswith("proj.weight")}


@pytest.mark.slow
def test_keep_base_takes_back_that_share_of_the_training(vl):
    cli("train", "--set=train.learning_rate=1e-2", "--out=whole")
    cli("train", "--set=train.learning_rate=1e-2", "--set=train.keep_base=0.25")
    before, whole = tensors(vl), tensors(Path("whole"))
    expected = {name: 0.25 * tensor + 0.75 * whole[name] for name, tensor in before.items()}
    torch.testing.assert_close(tensors(CHECKPOINT), expected)


@pytest.mark.slow
def test_rows_with_and_without_images_train_together_except_under_zero_3(vl):
    cli("curate", "--set=curate.printed_rows=4")
    assert "4 with images" in cli("train").err
    assert changed_tensors(vl) == language_tensors(vl)
    assert "ZeRO-3" in cli("train", "--set=train.zero=3", code=2).err


@pytest.mark.slow
def test_training_resumes_where_it_was_preempted_and_streams_each_loss_once(vl, monkeypatch):
    whole = cli("train", "--set=train.save_steps=1", "--out=whole", "--json").json
    steps, begin = [], worker._Watcher.on_step_begin

    def preempted(self, args, state, *rest, **options):
        steps.append(state.global_step)
        if steps == [0, 1, 2]:
            raise OSError("pre-empted")
        return begin(self, args, state, *rest, **options)

    monkeypatch.setattr(worker._Watcher, "on_step_begin", preempted)
    cli("train", "--set=train.save_steps=1", code=1)
    assert not CHECKPOINT.exists()
    resumed = cli("train", "--set=train.save_steps=1", "--json").json
    assert steps == [0, 1, 2, 2, 3] and (resumed["losses"], resumed["weights"]) == (whole["losses"], whole["weights"])
    with Tracking(here()).client() as client:
        (run,) = client.search_runs(["1"], f"tags.`flexjudge.key` = '{resumed['run_key']}'")
        assert [m.value for m in client.get_metric_history(run.info.run_id, "train/loss")] == whole["losses"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("name", ["flex-vl-7b", "flex-omni-7b", "flex-mol-llama"])
def test_a_gpu_profile_with_no_gpu_fails_before_any_download(name, monkeypatch):
    monkeypatch.setattr("flexjudge.models.finding.snapshot", lambda *_: pytest.fail("downloaded"))
    assert "no GPU is visible" in cli("run", "--profile", name, code=1).err


@pytest.mark.slow
def test_a_loss_of_zero_fails(vl, monkeypatch):
    from flexjudge.training.cpu import CpuTrainer

    compute = CpuTrainer.compute_loss
    monkeypatch.setattr(CpuTrainer, "compute_loss", lambda *given, **options: 0 * compute(*given, **options))
    assert "The loss was 0.0 at step 1" in cli("train", code=1).err


@pytest.mark.slow
def test_qwens_labels_end_with_its_end_of_turn_token(vl, monkeypatch):
    from flexjudge.training.cpu import CpuTrainer

    labels, compute = [], CpuTrainer.compute_loss

    def spy(self, model, inputs, *rest, **options):
        labels.extend(self.processing_class.decode(row[row != -100]).strip() for row in inputs["labels"])
        return compute(self, model, inputs, *rest, **options)

    monkeypatch.setattr(CpuTrainer, "compute_loss", spy)
    cli("train")
    assert len(labels) == 8 and all(t.startswith("<think>") and t.endswith("</answer><|im_end|>") for t in labels)


@pytest.mark.slow
def test_two_ranks_on_a_cpu_have_the_loss_of_one_with_twice_the_batch(vl):
    one = cli("train", "--set=train.batch_size=4", "--json").json["losses"]
    two = cli("train", "--set=train.batch_size=2", "--set=train.processes=2", "--json").json["losses"]
    assert two == pytest.approx(one, rel=0.01)


@pytest.mark.slow
def test_the_trainer_takes_rows_per_step_rows_in_each_step(vl):
    assert len(cli("train", "--set=train.rows_per_step=4", "--json").json["losses"]) == 8 // 4


def test_one_process_on_a_node_with_several_gpus_is_kept_to_one_of_them(monkeypatch):
    launched = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    monkeypatch.setattr(
        launch, "_torchrun", lambda job, *_: launched.append(job) or TrainingResult(losses=[]).save(job.outcome)
    )
    launch.run(TrainingJob(base="b", rows="r", work=".", params=TrainParams(processes=1), media=MediaParams()), print)
    assert [job.params.processes for job in launched] == [1]


def test_zero_3_writes_each_saved_state_once_and_resumes_from_it(vl, gpu_python):
    params = TrainParams(zero=3, save_steps=1, batch_size=4, warmup=0)
    TrainingJob(base=vl, rows="build/curate/rows.jsonl", work="work", params=params, media=MediaParams()).save(
        Path("job.json")
    )
    one_rank = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1"}
    env = one_rank | {"DS_ACCELERATOR": "cpu", "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": f"{ROOT}:{ROOT}/src"}

    def events(*flags):
        words = gpu_python, "-m", "tests.support.zero_saves", "job.json", *flags
        said = shell(*words, env=env | {"MASTER_PORT": str(free_port())}).out
        return [line for line in said.splitlines() if line.startswith(("step ", "wrote "))]

    assert events("--preempt") == ["step 1", "wrote checkpoint-1", "step 2"]
    assert events() == ["step 2"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["vl3", "qwen35", "omni3", "gemma"])
def test_other_families_train_their_decoder_layers_alone_and_then_judge(kind, random_model, embedded, monkeypatch):
    monkeypatch.setattr("flexjudge.stages.train.fresh_process", lambda: nullcontext(lambda _: None))
    profile(base := random_model(kind))
    cli("distill")
    cli("curate")
    cli("train", "--set=train.embeddings=false")
    changed = changed_tensors(base)
    layers = {match[0] for name in tensors(base) if (match := re.match(r"(?!.*(vis|audio)).*\.layers\.\d+\.", name))}
    for part in ("mlp", "(self|linear)_attn"):
        assert {layer for layer in layers for name in changed if re.match(layer + part, name)} == layers != set()
    assert not [name for name in changed if re.search("embed|lm_head|visual|vision|audio", name)]
    assert cli("evaluate", "--set=evaluate.suites.images.limit=2", "--json").json["suites"]["images"]["judgments"] == 4
