"""vLLM's SmolVLM takes no video. To that model a clip is only words and pictures, so it is sent as those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from flexjudge.models.backend import Prompt
from flexjudge.models.media_cache import MediaCache
from flexjudge.params.judge import MediaParams
from flexjudge.records.items import Media
from flexjudge.sources.media import Clip, decode


@dataclass(frozen=True)
class _Frame(Media):
    """An image, whose path is its clip's."""

    number: int = 0


class Frames:
    def __init__(self, params: MediaParams, processor: Any = None) -> None:
        """For any other model's processor, or none, clips stay as they are."""
        self._params, self._processor = params, processor
        # vLLM would tile a frame as it does any image, which the model's own processor never does.
        self._spells_out = type(processor).__name__ == "SmolVLMProcessor" and not params.split_images
        self._clips = MediaCache(self._resized)

    def spelt_out(self, prompt: Prompt) -> Prompt:
        return replace(prompt, parts=tuple(piece for part in prompt.parts for piece in self._pieces(part)))

    def decode(self, media: Media) -> Any:
        """Any medium of a prompt that was spelt out."""
        if isinstance(media, _Frame):
            return self._clips.get(Media("video", media.path)).frames[media.number]
        return decode(media, self._params)

    def _pieces(self, part: str | Media) -> Iterator[str | Media]:
        if isinstance(part, str) or part.kind != "video" or not self._spells_out:
            yield part
            return
        *captions, ending = self._words_around_frames(self._clips.get(part))
        for number, caption in enumerate(captions):
            yield caption
            yield _Frame("image", part.path, number)
        yield ending

    def _words_around_frames(self, clip: Clip) -> list[str]:
        from transformers.video_utils import VideoMetadata

        whole: str = self._processor.replace_video_token({"video_metadata": [VideoMetadata(**clip.metadata)]}, 0)
        untiled_image = self._processor.replace_image_token({"rows": [[0]], "cols": [[0]]}, 0)
        return whole.split(untiled_image)

    def _resized(self, media: Media) -> Clip:
        """As the processor resizes a clip. Its frames then have the size at which images are left alone."""
        clip: Clip = decode(media, self._params)
        as_bytes = {"do_rescale": False, "do_normalize": False, "do_sample_frames": False, "return_tensors": "pt"}
        (frames,) = self._processor.video_processor([clip.pixels], **as_bytes)["pixel_values"]
        return replace(clip, frames=[Image.fromarray(frame.permute(1, 2, 0).byte().numpy()) for frame in frames])
