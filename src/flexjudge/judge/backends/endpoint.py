"""Any OpenAI-compatible endpoint."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import openai

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.backends.chat import CONTINUING, ChatWriter
from flexjudge.params.judge import JudgeSettings

CONCURRENCY = 8
RETRIES = 5


class EndpointBackend:
    """`url` is the API's base, such as `http://host:8000/v1`, with `#NAME` where it serves several models."""

    def __init__(self, url: str, settings: JudgeSettings, timeout: float = 600) -> None:
        self._url, _, self._model = url.partition("#")
        self._decoding, self._chats = settings.judge.decoding, ChatWriter(settings.judge.media)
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
        pool = ThreadPoolExecutor(int(os.environ.get("FLEXJUDGE_CONCURRENCY") or CONCURRENCY))
        try:
            return list(pool.map(self._reply, requests, (self._chats.messages(request.prompt) for request in requests)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _reply(self, request: Request, messages: list[Any]) -> Reply:
        decoding, start = self._decoding, request.prompt.start
        with self._errors():
            completion = self._client.chat.completions.create(
                model=self._model,
                messages=messages,
                temperature=decoding.temperature,
                top_p=decoding.top_p,
                max_tokens=decoding.max_new_tokens,
                seed=request.seed,
                extra_body=CONTINUING if start else None,
            )
        choices = getattr(completion, "choices", None) or []
        if len(choices) != 1:
            raise ServiceError(f"The endpoint {self._url} gave {len(choices)} choices for one request.")
        return Reply(start + (choices[0].message.content or ""), cut_off=choices[0].finish_reason == "length")

    def _only_model(self) -> str:
        with self._errors():
            listed = list(self._client.models.list())
        # vLLM lists each alias of a model, with the same root.
        if len({getattr(model, "root", None) or model.id for model in listed}) != 1:
            raise InputError(f"{self._url} serves {len(listed)} models. Name one, as in {self._url}#NAME.")
        return listed[0].id

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIError as error:
            cause = error.message.replace(self._key, "***") if self._key else error.message
            raise ServiceError(f"The endpoint {self._url} failed: {cause[:500]}") from None
