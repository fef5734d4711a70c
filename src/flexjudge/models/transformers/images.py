"""Encode each image and clip once, across orders, samples, questions, and checkpoints that share an encoder."""

from dataclasses import dataclass
from threading import Lock
from typing import Any

import torch
from cachetools import LRUCache

from flexjudge.models.pretrained import encoder_parameters
from flexjudge.models.transformers.conversions import TensorDigests
from flexjudge.models.transformers.plain import video_arguments
from flexjudge.params.judge import JudgeParams
from flexjudge.records.base import digest_of
from flexjudge.records.files import file_digest
from flexjudge.records.items import Media
from flexjudge.sources.media import decode

KEPT_IMAGES = 256


@dataclass(frozen=True, eq=False)
class Encoded:
    placeholder: str
    text: str
    """What the placeholder expands to. For a clip, that includes words on the time of each frame."""
    vectors: Any
    """The decoder's input for each token of that text that stands for a part of a picture."""


_recent: LRUCache[str, Encoded] = LRUCache(KEPT_IMAGES)
# All judges in this process share those, and each may have a thread of its own.
_recent_lock = Lock()


class ImageEncoder:
    def __init__(self, model: Any, processor: Any, params: JudgeParams, digests: TensorDigests) -> None:
        self._model, self._processor, self._params = model, processor, params.media
        # The weights themselves are hashed: a checkpoint with a damaged encoder must not borrow sound features.
        weights = digests.of("encoder", encoder_parameters(model).values(), model.config.vision_config.to_json_string())
        self._digest = digest_of([weights, params.precision, params.media, *_settings_of(processor)])
        if params.precision == "int8":
            from flexjudge.models.transformers.int8 import quantize_encoder

            quantize_encoder(model, weights)

    def __call__(self, media: Media) -> Encoded:
        key = self._digest + media.kind + file_digest(media.path)
        with _recent_lock:
            encoded = _recent.get(key)
        if encoded is None:
            encoded = self._encode(media)
            with _recent_lock:
                _recent[key] = encoded
        return encoded

    def _encode(self, media: Media) -> Encoded:
        decoded = [[decode(media, self._params)]]
        if media.kind == "video":
            placeholder, given = self._processor.video_token, video_arguments(decoded)
        else:
            placeholder, given = self._processor.image_token, {"images": decoded}
        inputs = self._processor(text=[placeholder], **given, add_special_tokens=False, return_tensors="pt")
        pixels, mask = (inputs[name].to(self._model.device) for name in ("pixel_values", "pixel_attention_mask"))
        features = self._model.get_image_features(pixels, mask)
        text = self._processor.tokenizer.decode(inputs["input_ids"][0])
        return Encoded(placeholder, text, torch.cat(list(features.pooler_output)))


def _settings_of(processor: Any) -> list[object]:
    images, clips = processor.image_processor, processor.video_processor
    return [images.to_json_string(), clips.to_json_string(), processor.tokenizer.get_added_vocab()]
