"""Every layer is tuned, or the model is refused."""

import re

import pytest

from flexjudge.errors import InputError
from flexjudge.models.pretrained import skeleton
from flexjudge.params.profile import TrainParams
from flexjudge.training.selection import decoder_layers, trainable


@pytest.mark.parametrize("lora", [None, {"rank": 2}], ids=["in full", "LoRA"])
@pytest.mark.parametrize("kind", ["vl", "vl3", "qwen35", "omni", "omni3", "gemma", "llama"])
def test_attention_alone_is_tuned_in_every_layer(kind, lora, random_model):
    model = skeleton(random_model(kind))
    layers = model.config.get_text_config().num_hidden_layers
    tuned = trainable(model, TrainParams(weights="attention", lora=lora))
    names = [name for name, tensor in tuned.named_parameters() if tensor.requires_grad]
    found = [re.search(r"(?<!tower)\.layers\.(\d+)\.(self|linear)_attn\.\w*proj", name) for name in names]
    assert {int(match[1]) for match in found} == set(range(layers))


def test_a_layer_with_no_attention_is_refused(random_model):
    model = skeleton(random_model("qwen35"))
    layer = decoder_layers(model)[0]
    layer.mixer = layer._modules.pop("linear_attn")
    with pytest.raises(InputError, match=r"only 3 of the 4 layers .* Set train.weights=decoder"):
        trainable(model, TrainParams(weights="attention"))
