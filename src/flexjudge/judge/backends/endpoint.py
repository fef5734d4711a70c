"""Any OpenAI-compatible endpoint."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import openai

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.backends.chat import CONTINUING, ChatWriter
from flexjudge.params.judge import JudgeSettings

RETRIES = 5

_host_of_key: dict[str, str] = {}


def _key_for(url: str, any_key: bool) -> str:
    """A key for one service must not reach another. So never OPENAI_API_KEY, and the general key goes to one host."""
    host = urlsplit(url).hostname or ""
    variable = f"FLEXJUDGE_API_KEY_{re.sub('[^A-Z0-9]', '_', host.upper())}"
    if variable in os.environ or not any_key:
        return os.environ.get(variable, "").strip()
    key = os.environ.get("FLEXJUDGE_API_KEY", "").strip()
    if key and _host_of_key.setdefault(key, host) != host:
        raise InputError(
            f"FLEXJUDGE_API_KEY would go to {_host_of_key[key]} and {host}. Give each its own, as {variable}."
        )
    return key


class EndpointBackend:
    """`url` is the API's base, such as `http://host:8000/v1`, with `#NAME` where it serves several models."""

    def __init__(self, url: str, settings: JudgeSettings, timeout: float = 600, any_key: bool = True) -> None:
        self._url, _, self._model = url.partition("#")
        self._decoding, self._chats = settings.judge.decoding, ChatWriter(settings.judge.media)
        self._key, self._concurrency = _key_for(self._url, any_key), os.environ.get("FLEXJUDGE_CONCURRENCY") or "8"
        if not re.fullmatch("[1-9][0-9]{0,3}", self._concurrency):
            raise InputError("FLEXJUDGE_CONCURRENCY must be a whole number from 1 to 9999.")
        self._client = openai.OpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=openai.Timeout(timeout, connect=4),
        )
        self._model = self._model or self._only_model()

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        pool = ThreadPoolExecutor(int(self._concurrency))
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
