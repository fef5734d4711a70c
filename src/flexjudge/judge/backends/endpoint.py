"""Any OpenAI-compatible endpoint."""

import base64
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import openai

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge import media as decoder
from flexjudge.judge.backends import Reply, Request
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.items import Media

CONCURRENCY = 8
RETRIES = 4


class EndpointBackend:
    """`url` is the API's base, such as `http://host:8000/v1`, with `#NAME` where it serves several models."""

    def __init__(self, url: str, settings: JudgeSettings, timeout: float = 600) -> None:
        self._url, _, self._model = url.partition("#")
        self._params = settings.judge
        # Not OPENAI_API_KEY: a key for one service must not be sent to whichever URL a profile names.
        self._key = os.environ.get("FLEXJUDGE_API_KEY", "").strip()
        self._client = openai.OpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=openai.Timeout(timeout, connect=4),
        )
        self._model = self._model or self._only_model()

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            return list(pool.map(self._reply, requests))

    def _reply(self, request: Request) -> Reply:
        messages: Any = request.prompt.messages(self._part)
        decoding = self._params.decoding
        with self._errors():
            completion = self._client.chat.completions.create(
                model=self._model,
                messages=messages,
                temperature=decoding.temperature,
                top_p=decoding.top_p,
                max_tokens=decoding.max_new_tokens,
                seed=request.seed,
            )
        choices = getattr(completion, "choices", None) or []
        if len(choices) != 1:
            raise ServiceError(f"The endpoint {self._url} gave {len(choices)} choices for one request.")
        return Reply(choices[0].message.content or "", cut_off=choices[0].finish_reason == "length")

    def _part(self, media: Media) -> dict[str, Any]:
        """Media is decoded and encoded again, so a file that is not media never leaves the machine."""
        decoded = decoder.decode(media, self._params.media)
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

    def _only_model(self) -> str:
        with self._errors():
            names = [model.id for model in self._client.models.list()]
        if len(names) != 1:
            raise InputError(f"{self._url} serves {len(names)} models. Name one, as in {self._url}#NAME.")
        return names[0]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIError as error:
            cause = error.message.replace(self._key, "***") if self._key else error.message
            raise ServiceError(f"The endpoint {self._url} failed: {cause[:500]}") from None
