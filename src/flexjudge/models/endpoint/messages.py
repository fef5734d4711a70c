"""Requests in the form that OpenAI-compatible servers take."""

import base64
import os
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Any

from flexjudge.models.backend import Prompt
from flexjudge.params.judge import MediaParams
from flexjudge.records.files import reading
from flexjudge.records.items import Media
from flexjudge.sources import media as decoder

_CONTINUING = {"continue_final_message": True, "add_generation_prompt": False}
"""vLLM's way to go on with a reply that has been started."""


@dataclass(frozen=True)
class _Encoded:
    part: dict[str, Any]
    frames: int = 0
    seconds: float = 0


class ChatWriter:
    def __init__(self, params: MediaParams) -> None:
        self._params = params
        # An item's orders and votes follow one another, so a few entries encode each medium once.
        self._encoded = lru_cache(maxsize=16)(lambda media, _version: self._encode(media))
        self._turns = [Lock() for _ in range(min(os.cpu_count() or 1, 8))]

    def fields(self, prompt: Prompt) -> dict[str, Any]:
        """Those of a request that say what is asked."""
        encoded = {media: self._current(media) for media in prompt.media}
        fields: dict[str, Any] = {"messages": prompt.messages(lambda media: encoded[media].part)}
        if prompt.start:
            fields["messages"].append({"role": "assistant", "content": prompt.start})
            fields |= _CONTINUING
        clips = [encoded[media] for media in prompt.media if media.kind == "video"]
        return fields | (_timing(clips) if clips else {})

    def _current(self, media: Media) -> _Encoded:
        # A program may write each new picture over the last one.
        with reading(media.path):
            status = media.path.stat()
        # Threads that want the same medium wait for the first, and only a few decode at a time.
        with self._turns[hash(media) % len(self._turns)]:
            return self._encoded(media, (status.st_mtime_ns, status.st_size))

    def _encode(self, media: Media) -> _Encoded:
        """Media is decoded and encoded again, so a file that is not media never leaves the machine."""
        decoded = decoder.decode(media, self._params)
        match media.kind:
            case "image":
                url = f"data:image/png;base64,{decoder.image_base64(decoded, 'PNG')}"
                return _Encoded({"type": "image_url", "image_url": {"url": url}})
            case "video":
                frames = ",".join(decoder.image_base64(frame, "JPEG") for frame in decoded.frames)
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
