"""Requests in the form that OpenAI-compatible servers and vLLM's `chat` both take."""

import base64
from functools import lru_cache
from typing import Any

from flexjudge.judge import media as decoder
from flexjudge.judge.prompts import Prompt
from flexjudge.params.judge import MediaParams
from flexjudge.records.items import Media

CONTINUING: dict[str, Any] = {"continue_final_message": True, "add_generation_prompt": False}
"""vLLM's way to go on with a reply that has been started."""


class ChatWriter:
    def __init__(self, params: MediaParams) -> None:
        self._params = params
        # An item's orders and votes follow one another, so a few entries encode each medium once.
        self._part = lru_cache(maxsize=16)(self._encode)

    def messages(self, prompt: Prompt) -> list[Any]:
        return prompt.messages(self._part) + ([{"role": "assistant", "content": prompt.start}] if prompt.start else [])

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
