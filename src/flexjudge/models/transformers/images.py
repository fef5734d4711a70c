"""Encode each image once, across orders, samples, questions, and checkpoints that share an encoder."""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import torch

from flexjudge.models.pretrained import encoder_parameters
from flexjudge.params.judge import MediaParams
from flexjudge.records.files import file_digest
from flexjudge.records.items import Media
from flexjudge.sources.media import decode

KEPT_IMAGES = 256


@dataclass(frozen=True, eq=False)
class Encoded:
    tokens: list[int]
    """What the image's placeholder expands to."""
    vectors: Any
    """The decoder's input for each of those tokens that stands for a part of the image."""


_recent: OrderedDict[str, Encoded] = OrderedDict()


class ImageEncoder:
    def __init__(self, model: Any, processor: Any, params: MediaParams) -> None:
        self._model, self._processor, self._params = model, processor, params
        self._digest = _digest_of_encoder(model, processor, params)

    def __call__(self, image: Media) -> Encoded:
        key = self._digest + file_digest(image.path)
        encoded = _recent.pop(key, None) or self._encode(image)
        _recent[key] = encoded
        if len(_recent) > KEPT_IMAGES:
            _recent.popitem(last=False)
        return encoded

    def _encode(self, image: Media) -> Encoded:
        inputs = self._processor(
            text=[self._processor.image_token],
            images=[[decode(image, self._params)]],
            add_special_tokens=False,
            return_tensors="pt",
        ).to(self._model.device)
        features = self._model.get_image_features(inputs["pixel_values"], inputs["pixel_attention_mask"])
        return Encoded(inputs["input_ids"][0].tolist(), torch.cat(list(features.pooler_output)))


def _digest_of_encoder(model: Any, processor: Any, params: MediaParams) -> str:
    """The weights themselves are hashed: a checkpoint with a damaged encoder must not borrow sound features."""
    settings = (
        params,
        processor.image_processor.to_json_string(),
        model.config.vision_config.to_json_string(),
        processor.tokenizer.get_added_vocab(),
    )
    digest = hashlib.sha256(repr(settings).encode())
    for tensor in encoder_parameters(model).values():
        flat = tensor.detach().cpu().contiguous().view(-1)
        digest.update(flat.view(torch.uint8).numpy())
    return digest.hexdigest()
