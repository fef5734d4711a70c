"""Requests in the form that OpenAI-compatible servers and vLLM's `chat` both take."""

import base64
import os
from functools import lru_cache
from threading import Lock
from typing import Any

from flexjudge.judge import media as decoder
from flexjudge.judge.prompts import Prompt
from flexjudge.params.judge import MediaParams
from flexjudge.records.files import reading
from flexjudge.records.items import Media

CONTINUING: dict[str, Any] = {"continue_final_message": True, "add_generation_prompt": False}
"""vLLM's way to go on with a reply that has been started."""


class ChatWriter:
    def __init__(self, params: MediaParams) -> None:
        self._params = params
        # An item's orders and votes follow one another, so a few entries encode each medium once.
        self._encoded = lru_cache(maxsize=16)(lambda media, _version: self._encode(media))
        self._turns = [Lock() for _ in range(min(os.cpu_count() or 1, 8))]

    def messages(self, prompt: Prompt) -> list[Any]:
        started = [{"role": "assistant", "content": prompt.start}] if prompt.start else []
        return prompt.messages(self._part) + started

    def _part(self, media: Media) -> dict[str, Any]:
        # A program may write each new picture over the last one.
        with reading(media.path):
            status = media.path.stat()
        # Threads that want the same medium wait for the first, and only a few decode at a time.
        with self._turns[hash(media) % len(self._turns)]:
            return self._encoded(media, (status.st_mtime_ns, status.st_size))

    def _encode(self, media: Media) -> dict[str, Any]:
        """Media is decoded and encoded again, so a file that is not media never leaves the machine."""
        decoded = decoder.decode(media, self._params)
        match media.kind:
            case "image":
                url = f"data:image/png;base64,{decoder.image_base64(decoded, 'PNG')}"
                return {"type": "image_url", "image_url": {"url": url}}
            case "video":
                frames = ",".join(decoder.image_base64(frame, "JPEG") for frame in decoded.frames)
                return {"type": "video_url", "video_url": {"url": f"data:video/jpeg;base64,{frames}"}}
            case "audio":
                data = base64.b64encode(decoder.wav_bytes(decoded)).decode()
                return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}
