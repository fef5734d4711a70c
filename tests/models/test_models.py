"""Training and judging with a tiny real model."""

import shutil
from collections import Counter
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from flexjudge.models.backend import Choice, Prompt, Request
from flexjudge.models.transformers import LocalBackend
from flexjudge.models.transformers.images import ImageEncoder
from flexjudge.params.load import load_params
from flexjudge.records.items import Item, Media
from flexjudge.sources.synthetic import generate
from flexjudge.training.export import seal
from tests.support.commands import cli, read_lines, write_lines
from tests.support.here import here
from tests.support.judgments import failures
from tests.support.services import answers, eventually, free_port, running
from tests.support.tiny import QUESTION, install


@pytest.fixture
def trained(tiny, embedded, build_once):
    def train(folder):
        for stage in ("distill", "curate", "train"):
            cli(stage)
        shutil.move("build", folder)

    install(tiny)
    install(build_once("trained", train))
    return Path("build/train/checkpoint")


def test_training_changes_the_decoder_layers_alone(trained):
    before, after = load_file("base/model.safetensors"), load_file(trained / "model.safetensors")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "text_model.layers" in name or "text_model.norm" in name}


@pytest.mark.slow
@pytest.mark.parametrize("lora", ["null", "{rank: 2}"])
def test_attention_tuning_changes_the_decoders_projections_alone(tiny, trained, monkeypatch, lora):
    monkeypatch.setattr("flexjudge.stages.train.fresh_process", lambda: nullcontext(lambda _: None))
    cli("train", "--set=train.weights=attention", f"--set=train.lora={lora}")
    before, after = load_file("base/model.safetensors"), load_file(trained / "model.safetensors")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "text_model" in name and ".self_attn." in name}


@pytest.mark.slow
def test_the_loss_covers_the_completion_and_its_end_token(trained, monkeypatch):
    from transformers import AutoTokenizer

    from flexjudge.training.cpu import CpuTrainer

    supervised, compute_loss = [], CpuTrainer.compute_loss

    def spy(self, model, inputs, *rest, **options):
        supervised.extend(
            AutoTokenizer.from_pretrained("base").decode(row[row != -100]).strip() for row in inputs["labels"]
        )
        return compute_loss(self, model, inputs, *rest, **options)

    monkeypatch.setattr(CpuTrainer, "compute_loss", spy)
    cli("train")
    rows = read_lines("build/curate/rows.jsonl")
    assert sorted(supervised) == sorted(row["completion"][0]["content"] + "<end_of_utterance>" for row in rows)


@pytest.mark.slow
def test_a_loss_that_is_not_finite_fails_and_keeps_the_last_checkpoint(trained):
    before = (trained / "model.safetensors").read_bytes()
    assert "The loss was nan" in cli("train", "--set", "train.learning_rate=1e30", code=1).err
    assert (trained / "model.safetensors").read_bytes() == before


def test_training_refuses_media_and_other_peoples_folders(trained):
    assert "holds other files" in cli("train", "--out", "data", code=2).err
    row = read_lines("build/curate/rows.jsonl")[0]
    row["prompt"][0]["content"] = [{"type": "image"}]
    assert "line 1: prompt.0.content" in cli("train", "--rows", write_lines("rows.jsonl", [row]), code=2).err


@pytest.mark.slow
def test_a_damaged_connector_is_blocked_by_the_image_checks(trained):
    """An injected fault: the language model is untouched, so text is judged as well as before."""
    broken = shutil.copytree(trained, Path("broken"))
    weights = load_file(broken / "model.safetensors")
    save_file(
        {name: tensor * ("connector" not in name) for name, tensor in weights.items()}, broken / "model.safetensors"
    )
    assert "does not match the checkpoint's manifest" in cli("evaluate", broken, code=5).err
    seal(broken, load_params("laptop").settings)
    told = [row | {"cluster": row["id"]} for row in read_lines("data/train/prompts.jsonl")]
    cli("evaluate", broken, "--for-gate", "--set", f"evaluate.suites.text.source={write_lines('text.jsonl', told)}")
    decision = cli("gate", "--evidence", "build/evaluate", "--out", "report", "--json", code=3).json
    assert {"colors against base", "perception against base", "colors with media against without"} <= set(
        failures(decision)
    )
    assert {check["modality"] for check in failures(decision).values()} == {"image"}
    assert "data:image/jpeg;base64," in Path("report/report.html").read_text()


def test_log_probabilities_equal_those_of_a_plain_forward_pass(tiny):
    from PIL import Image
    from transformers import AutoModelForImageTextToText, AutoProcessor

    image, endings = tiny / "data/suites/0.png", (" red", " a shade of blue")
    choices = [Choice(Prompt((Media("image", image), QUESTION * n)), "It is", endings) for n in (1, 2)]
    found = LocalBackend(tiny / "base", load_params("laptop-pairs").settings).log_probabilities(choices)[0]
    model, processor = (
        AutoModelForImageTextToText.from_pretrained(tiny / "base"),
        AutoProcessor.from_pretrained(tiny / "base"),
    )
    for ending, value in zip(endings, found, strict=True):
        text = f"user: <image>{QUESTION}<end_of_utterance>\nassistant: It is{ending}"
        inputs = processor(text=[text], images=[[Image.open(image)]], return_tensors="pt")
        each = model(**inputs).logits[0, :-1].log_softmax(-1).gather(1, inputs["input_ids"][0, 1:, None])
        assert value == pytest.approx(each[-len(processor.tokenizer.encode(ending)) :].sum().item(), abs=1e-3)


@pytest.fixture
def talkative(tiny):
    """The tiny model with noise on its weights, so that its replies vary in wording and length."""
    install(tiny)
    torch.manual_seed(0)
    weights = load_file("base/model.safetensors")
    save_file(
        {name: tensor + 0.06 * torch.randn_like(tensor) for name, tensor in weights.items()}, "base/model.safetensors"
    )
    images = [Media("image", Path(f"data/suites/{n}.png")) for n in range(4)]
    parts = [(*images[n % 3 : n % 3 + 1 + n % 2], QUESTION + "\nA: red" * n) for n in range(24)] + [(QUESTION,)]
    item = Item(question="q", response_a="", response_b="", label="a")
    return [Request(item, "ab", 100 * n + vote, Prompt(found)) for n, found in enumerate(parts) for vote in range(3)]


def backend(temperature, share=True, top_p=0.9):
    decoding = f"judge.decoding={{temperature: {temperature}, top_p: {top_p}, max_new_tokens: 40}}"
    return LocalBackend(Path("base"), load_params("laptop", [decoding]).settings, share)


def test_sharing_prefixes_changes_no_greedy_reply(talkative):
    shared = backend(0).generate(talkative)
    assert shared == backend(0, share=False).generate(talkative) and len({len(reply.text) for reply in shared}) > 3


def test_a_clip_gives_the_same_replies_as_in_transformers_and_is_encoded_once(talkative, monkeypatch):
    clips = [item.media()[0] for item in islice(generate(here(), "videos", 0, Item), 0, 8, 4)]
    prompts = [Prompt((clip, QUESTION + "\nA: red" * n)) for clip in clips for n in range(3)]
    requests = [Request(talkative[0].item, "ab", 0, prompt) for prompt in prompts]
    encode, encoded = ImageEncoder._encode, []
    monkeypatch.setattr(ImageEncoder, "_encode", lambda self, media: encoded.append(media) or encode(self, media))
    shared = backend(0).generate(requests)
    assert shared == backend(0, share=False).generate(requests) and len(set(shared)) > 1
    assert encoded == clips


def test_a_sampled_reply_does_not_depend_on_its_batch(talkative):
    judge = backend(1.0)
    together = judge.generate(talkative[:18])
    assert together == [judge.generate([request])[0] for request in talkative[:18]] and len(set(together)) > 9


def test_a_greedy_reply_does_not_depend_on_its_batch(talkative):
    judge = backend(0)
    assert judge.generate(talkative[::6]) == [judge.generate([request])[0] for request in talkative[::6]]


def test_judging_leaves_the_callers_random_numbers_alone(talkative):
    judge = backend(1.0, share=False)
    before = torch.get_rng_state()
    judge.generate(talkative[:2])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.slow
def test_sampling_follows_the_same_distribution_as_transformers(talkative):
    requests = [Request(talkative[0].item, "ab", n, talkative[-1].prompt) for n in range(600)]
    ours, theirs = (
        Counter(reply.text[:1] for reply in backend(2.0, share, 0.5).generate(requests)) for share in (True, False)
    )
    assert len(ours) > 2 and all(abs(ours[start] - theirs[start]) < 50 for start in ours | theirs)


def test_the_video_probe_runs_and_audio_is_refused_by_a_model_without_it(tiny):
    install(tiny)
    videos = "--set", "evaluate.probes.perception={source: 'generated:videos', limit: 8}"
    found = cli("evaluate", "base", "--profile=laptop", *videos, "--json").json["suites"]["perception"]
    assert (found["items"], found["unreadable"], len(found["slices"])) == (8, 0, 4)
    sounds = "--set", "evaluate.probes.perception={source: 'generated:sounds', limit: 3}"
    assert "has audio, which base does not take" in cli("evaluate", "base", "--profile=laptop", *sounds, code=2).err


def test_a_prompt_is_never_cut(tiny):
    install(tiny)
    long = write_lines(
        "long.jsonl", [{"id": "long", "question": "x " * 9000, "response_a": "a", "response_b": "b", "label": "a"}]
    )
    assert 'Item "long" takes' in cli("evaluate", "base", "--profile=laptop", "--suite", long, code=2).err


@pytest.mark.slow
def test_the_champion_judges_through_mlflow_and_over_http(trained, monkeypatch):
    import sys

    import mlflow

    cli("evaluate", "--for-gate")
    cli("gate", "--evidence", "build/evaluate", "--out", "build/gate")
    cli("register")
    cli("promote", "v1")
    assert len(list(Path(".flexjudge").rglob("*.safetensors"))) == 1 and not list(Path(".flexjudge").rglob("*.pkl"))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('.flexjudge/mlflow.db').absolute()}")
    pairs = [
        {"question": QUESTION, "response_a": "red", "response_b": "blue", "image": f"data/suites/{n}.png"}
        for n in (0, 1)
    ]
    assert list(mlflow.pyfunc.load_model("models:/flexjudge@champion").predict(pairs)["verdict"]) == ["a", "b"]

    port = free_port()
    with running([sys.executable, "-m", "flexjudge", "serve", "@champion", "--port", port], Path()):
        eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
        served = cli(
            "evaluate",
            f"http://127.0.0.1:{port}/v1",
            "--profile=laptop",
            "--set=evaluate.suites.colors.limit=4",
            "--json",
        )
    assert served.json["suites"]["colors"]["accuracy"] == 1
