"""`judge.precision: int8`, with a tiny real model."""

import shutil
import socket
from collections import OrderedDict
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import LlamaConfig, LlamaModel

from flexjudge.errors import InputError
from flexjudge.judge import asking
from flexjudge.judge.asking import protocol_of
from flexjudge.models.backend import ALTERNATIVES, Prompt, Request
from flexjudge.models.finding import find_model
from flexjudge.models.transformers import LocalBackend, conversions, images, int8, openings, prefixes
from flexjudge.models.transformers.conversions import TensorDigests
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.profile import ModelParams
from flexjudge.records.items import Item, Media
from flexjudge.sources.synthetic import generate
from tests.support.here import here
from tests.support.tiny import QUESTION

ITEM = Item(question="q", response_a="", response_b="", label="a")


def settings(precision="int8", **judge):
    judge |= {"precision": precision, "scores": "expected", "decoding": {"temperature": 0, "max_new_tokens": 4}}
    return JudgeSettings(prompt={}, judge=judge)


def chances(backend, requests):
    """Of the likeliest tokens at each step of each reply."""
    replies = backend.generate(requests)
    return torch.tensor([[chance for _, chance in token.chances] for reply in replies for token in reply.tokens])


def changed(folder, part, noise):
    copy = shutil.copytree(folder, Path(part))
    torch.manual_seed(0)
    weights = load_file(copy / "model.safetensors")
    weights |= {name: tensor + noise * torch.randn_like(tensor) for name, tensor in weights.items() if part in name}
    save_file(weights, copy / "model.safetensors")
    return copy


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.setattr(images, "_recent", OrderedDict())
    return folder / "flexjudge/converted"


@pytest.fixture
def requests(tiny):
    photos = [Media("image", tiny / f"data/suites/{n}.png") for n in range(3)]
    clip = next(islice(generate(here(), "videos", 0, Item), 1)).media()[0]
    parts = [(medium, QUESTION + "\nA: red" * n) for medium in (*photos, clip) for n in (0, 2, 7)]
    return [Request(ITEM, "ab", 0, Prompt(found)) for found in (*parts, (QUESTION,))]


@pytest.mark.slow
def test_int8_is_close_to_float_and_keeps_its_own_encodings(tiny, requests):
    exact, rounded = (chances(LocalBackend(tiny / "base", settings(how)), requests) for how in ("float", "int8"))
    assert 1e-5 < (exact - rounded).abs().max() < 0.05
    assert len(images._recent) == 2 * 4


def test_nothing_else_in_a_batch_changes_a_bit_of_what_the_decoder_gives(tiny, requests, monkeypatch):
    backend, states = LocalBackend(tiny / "base", settings()), []
    monkeypatch.setattr(backend._engine, "_writing_head", lambda given: states.append(given) or given[:, :20])
    monkeypatch.setattr(backend, "_has_ended", lambda *_: False)

    def seen(batches):
        states.clear()
        for batch in batches:
            backend.generate(batch)
        return {tuple(state) for state in torch.cat(states).tolist()}

    alone = seen([request] for request in requests)
    assert len(alone) == 4 * len(requests)
    monkeypatch.setattr(prefixes, "_EXACT_CHUNK", 77)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert seen([requests]) == alone
    backend._engine._openings = openings.Openings()
    assert seen([requests[3:6], requests[::-1]]) == alone


@pytest.mark.parametrize(("room", "is_kept"), [(openings.KEPT_BYTES, True), (1, False)])
def test_a_later_batch_reads_only_what_follows_a_picture(tiny, requests, monkeypatch, room, is_kept):
    monkeypatch.setattr(openings, "KEPT_BYTES", room)
    backend, read, run = LocalBackend(tiny / "base", settings("float")), [], prefixes.run_decoder
    monkeypatch.setattr(prefixes, "run_decoder", lambda *given: read.append(given[1].shape[1]) or run(*given))
    first, again = (chances(backend, requests[:1]) for _ in range(2))
    assert torch.allclose(first, again, atol=1e-5)
    assert (read[1] < read[0]) == is_kept
    photo, words = requests[0].prompt.parts
    for other in (requests[3].prompt, Prompt(("A: red", photo, words))):
        backend.generate([Request(ITEM, "ab", 0, other)])
        assert read[-1] >= read[0]


@pytest.mark.slow
def test_checkpoints_share_a_converted_encoder_and_never_a_changed_decoder(tiny, requests, cache):
    base = chances(LocalBackend(tiny / "base", settings()), requests[:1])
    before = set(cache.iterdir())
    tuned = chances(LocalBackend(shutil.copytree(tiny / "base", Path("copy")), settings()), requests[:1])
    assert torch.equal(base, tuned) and set(cache.iterdir()) == before
    tuned = chances(LocalBackend(changed(tiny / "base", "text_model.layers", 0.1), settings()), requests[:1])
    assert not torch.equal(base, tuned) and len(set(cache.iterdir()) - before) == 1


@pytest.mark.parametrize("kind", [int8._ScaledByRow, int8._ScaledTogether])
def test_the_largest_products_do_not_overflow(kind):
    """One channel alone is spread evenly, so every input and every weight is as large as can be."""
    layer, vectors = torch.nn.Linear(64, 8).requires_grad_(False), torch.zeros(2, 64)
    layer.weight.zero_()[:, ::32], vectors[:, ::32] = 1, 1
    (graph,) = int8._graphs([layer], kind, vectors, None)
    Path("layer.onnx").write_bytes(int8._optimized(graph))
    (product,) = int8._RowsInThreads(Path("layer.onnx"), None)(vectors)
    assert torch.allclose(product, layer(vectors), atol=0.03)


@pytest.mark.slow
def test_the_likeliest_tokens_keep_their_float_logits():
    torch.manual_seed(0)
    head, states = torch.nn.Linear(32, 500, bias=False).requires_grad_(False), torch.randn(3, 32)
    quick = int8.quantize_decoder(SimpleNamespace(layers=[], config=LlamaConfig()), head, TensorDigests(None))(states)
    best, exact = quick.topk(ALTERNATIVES), head(states).topk(ALTERNATIVES)
    assert torch.equal(best.indices, exact.indices)
    assert torch.allclose(best.values, exact.values, atol=1e-5)
    assert 1e-3 < (quick - head(states)).abs().max() < 0.05


@pytest.mark.slow
def test_a_decoder_whose_matrices_all_have_one_shape_is_converted():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    decoder, vectors = LlamaModel(LlamaConfig(vocab_size=8, **sizes)), torch.randn(1, 3, 32) / 50
    head = torch.nn.Linear(32, 32, bias=False)
    with torch.no_grad():
        exact = decoder(inputs_embeds=vectors).last_hidden_state
        int8.quantize_decoder(decoder, head, TensorDigests(None))
        assert 0 < (decoder(inputs_embeds=vectors).last_hidden_state - exact).abs().max() < 0.05


def entry(key, made):
    def convert(path_of):
        made.append(key)
        for number in range(12):
            path_of(number).write_text(f"{key} {number}")

    with conversions.converted(key, convert) as files:
        assert [file.read_text() for file in files] == [f"{key} {number}" for number in range(12)]
        return files


@pytest.mark.parametrize(
    "damage",
    [
        lambda files, _: files[0].write_text("other"),
        lambda files, _: files[1].unlink(),
        lambda files, _: next(files[0].parent.glob("*.json")).write_text("{"),
        lambda files, other: shutil.rmtree(files[0].parent) or shutil.copytree(other[0].parent, files[0].parent),
    ],
)
def test_a_conversion_is_made_once_and_again_when_damaged_or_swapped(damage, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    made = []
    files, other, _ = entry("a", made), entry("b", made), entry("a", made)
    damage(files, other)
    entry("a", made)
    assert made == ["a", "b", "a"]


def test_the_least_used_conversions_go_and_none_needs_a_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(conversions, "KEPT_BYTES", 1)
    made = []
    for key in "abacab":
        entry(key, made)
    assert made == list("abcb")
    Path("file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert not entry("d", made)[0].exists()


def test_precision_is_part_of_the_protocol_and_float_is_not_stored():
    assert protocol_of(settings()) != protocol_of(settings("float"))
    assert "precision" not in settings("float").model_dump()["judge"]


def test_replies_of_other_int8_arithmetic_are_not_used_again(monkeypatch):
    before = protocol_of(settings()), protocol_of(settings("float"))
    monkeypatch.setattr(asking, "INT8_FORMAT", asking.INT8_FORMAT + 1)
    assert protocol_of(settings()) != before[0] and protocol_of(settings("float")) == before[1]


def test_what_cannot_run_int8_refuses_it(random_model):
    with pytest.raises(ValueError, match="`precision: int8` is for a CPU"):
        settings(engine="vllm")
    with pytest.raises(InputError, match="works for SmolVLM and Llama"):
        LocalBackend(random_model("vl"), settings())
    with socket.create_server(("127.0.0.1", 0)) as ours, pytest.raises(InputError, match="chooses its own arithmetic"):
        find_model(here(), ModelParams.named(f"http://127.0.0.1:{ours.getsockname()[1]}/v1#m")).open(settings())
