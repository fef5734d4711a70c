"""A GPU's memory is handed back, and running out of it is explained."""

import weakref

import pytest
import torch

from flexjudge.models import pretrained
from flexjudge.params.judge import MediaParams
from flexjudge.training import launch
from flexjudge.training.activations import keep_what_fits
from tests.support.commands import cli
from tests.support.tiny import install
from tests.support.training import dpo_job


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "setting"),
    [(["train"], "train.batch_size"), (["evaluate", "base", "--profile=laptop"], "evaluate.batch_size")],
)
def test_running_out_names_the_setting_to_lower(words, setting, tiny, embedded, monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError("Tried to allocate 2 GiB.")

    install(tiny)
    cli("distill")
    cli("curate")
    monkeypatch.setattr(torch.nn.Embedding, "forward", full)
    said = cli(*words, code=1).err
    assert setting in said and "Tried to allocate 2 GiB." in said


@pytest.mark.parametrize(("free", "recomputed"), [(10, []), (4, [2, 3]), (0, [0, 1, 2, 3])])
def test_layers_are_recomputed_once_activations_fill_half_of_the_free_memory(
    free, recomputed, random_model, monkeypatch
):
    """Here each layer's activations take 1 MB."""
    model, _ = pretrained.load(random_model("qwen35"), MediaParams())
    model.train().activation_checkpointing_enable()
    gradients, ran = sum(tensor.nbytes for tensor in model.parameters()), []
    for number, layer in enumerate(model.get_decoder().layers):
        layer.mlp.register_forward_pre_hook(lambda *_, number=number: ran.append(number))

    def statistics():
        return {"allocated_bytes": {"all": {"current": len(ran) * 10**6}}}

    monkeypatch.setattr(torch.cuda, "memory_stats_as_nested_dict", statistics)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 0)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free * 10**6 + gradients, 0))
    keep_what_fits(model)
    model(torch.tensor([[1, 2, 3]]), use_cache=False).logits.sum().backward()
    assert sorted(ran[4:]) == recomputed


@pytest.mark.slow
def test_training_in_this_process_frees_its_models_and_then_torchs_cache(tiny, monkeypatch):
    weights, still_held, load = [], [], pretrained.load

    def watched(*given, **options):
        model, processor = load(*given, **options)
        weights.extend(map(weakref.ref, model.parameters()))
        return model, processor

    monkeypatch.setattr(pretrained, "load", watched)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: still_held.append(sum(w() is not None for w in weights)))
    launch.run(dpo_job(tiny / "base", "full"), lambda _: None)
    assert weights and still_held[-1:] == [0]
