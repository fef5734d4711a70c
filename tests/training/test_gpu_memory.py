"""A GPU's memory is handed back, and running out of it is explained."""

import weakref

import pytest
import torch

from flexjudge.models import pretrained
from flexjudge.training import launch
from tests.support.commands import cli
from tests.support.tiny import install
from tests.support.training import dpo_job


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
