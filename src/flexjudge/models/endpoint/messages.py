"""Requests in the form that OpenAI-compatible servers take."""

import base64
from dataclasses import dataclass
from functools import partial
from typing import Any

from flexjudge.models.backend import Prompt
from flexjudge.models.endpoint.parameters import CONTINUING
from flexjudge.models.endpoint.pictures import compact_url, exact_url
from flexjudge.models.media_cache import MediaCache
from flexjudge.models.vllm_frames import Frames
from flexjudge.params.judge import MediaParams
from flexjudge.records.items import Media
from flexjudge.sources import media as decoder


@dataclass(frozen=True)
class _Encoded:
    part: dict[str, Any]
    frames: int = 0
    seconds: float = 0


class ChatWriter:
    def __init__(self, params: MediaParams, exact: bool = False, frames: Frames | None = None) -> None:
        """With `exact`, an image or a clip arrives with the very pixels that a model in this process would be given."""
        self._frames = frames or Frames(params)
        self._encoded = MediaCache(partial(_encode, params, exact, self._frames))

    def fields(self, prompt: Prompt) -> dict[str, Any]:
        """Those of a request that say what is asked."""
        prompt = self._frames.spelt_out(prompt)
        encoded = {media: self._encoded.get(media) for media in prompt.media}
        fields: dict[str, Any] = {"messages": prompt.messages(lambda media: encoded[media].part)}
        if prompt.start:
            fields["messages"].append({"role": "assistant", "content": prompt.start})
            fields |= CONTINUING
        clips = [encoded[media] for media in prompt.media if media.kind == "video"]
        return fields | (_timing(clips) if clips else {})


def _encode(params: MediaParams, exact: bool, source: Frames, media: Media) -> _Encoded:
    """Media is decoded and encoded again, so neither its metadata nor a file that is not media leaves the machine."""
    decoded = source.decode(media)
    match media.kind:
        case "image":
            url = exact_url(decoded) if exact else compact_url(decoded, media.path, params.image_edge)
            return _Encoded({"type": "image_url", "image_url": {"url": url}})
        case "video":
            # vLLM takes frames only under the name of JPEG, and reads each by its content.
            frames = ",".join(decoder.image_base64(frame, "PNG" if exact else "JPEG") for frame in decoded.frames)
            part = {"type": "video_url", "video_url": {"url": f"data:video/jpeg;base64,{frames}"}}
            return _Encoded(part, len(decoded.frames), decoded.seconds)
        case "audio":
            data = base64.b64encode(decoder.wav_bytes(decoded)).decode()
            return _Encoded({"type": "input_audio", "input_audio": {"data": data, "format": "wav"}})


def _timing(clips: list[_Encoded]) -> dict[str, Any]:
    """vLLM takes bare frames to be a second apart, and keeps 32. It takes one rate for all the clips of a request."""
    rate = sum(clip.frames for clip in clips) / sum(clip.seconds for clip in clips)
    # Qwen's omni models read the second field, and other models the first.
    return {"media_io_kwargs": {"video": {"fps": rate, "num_frames": -1}}, "mm_processor_kwargs": {"fps": rate}}
