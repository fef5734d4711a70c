"""Encode each image once, across orders, samples, questions and checkpoints that share an encoder."""

import hashlib
import inspect
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from transformers.modeling_outputs import BaseModelOutputWithPooling

from flexjudge.judge.pretrained import encoder_parameters

KEPT_IMAGES = 256

_recent: OrderedDict[bytes, Any] = OrderedDict()


class ImageFeatures:
    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor.image_processor
        self._accepted = inspect.signature(model.get_image_features).parameters
        # The weights themselves are hashed: a checkpoint with a damaged encoder must not borrow sound features.
        self._encoder = hashlib.sha256(self._processor.to_json_string().encode())
        self._encoder.update(model.config.vision_config.to_json_string().encode())
        for tensor in encoder_parameters(model).values():
            self._encoder.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())

    def __call__(self, images: Sequence[Image.Image]) -> Any:
        return BaseModelOutputWithPooling(pooler_output=[self._encode(image) for image in images])

    def _encode(self, image: Image.Image) -> Any:
        digest = self._encoder.copy()
        digest.update(repr(image.size).encode() + image.tobytes())
        key = digest.digest()
        if key not in _recent:
            inputs = self._processor(images=[[image]], return_tensors="pt").to(self._model.device)
            outputs = self._model.get_image_features(
                **{name: inputs[name] for name in inputs if name in self._accepted}
            )
            _recent[key] = torch.cat(list(outputs.pooler_output))
            if len(_recent) > KEPT_IMAGES:
                _recent.popitem(last=False)
        _recent.move_to_end(key)
        return _recent[key]
