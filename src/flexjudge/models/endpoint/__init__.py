"""Any OpenAI-compatible endpoint.

A request that fails is tried again (`retry`), without any field that was rejected (`parameters`). If it still fails,
either the item is at fault, and its reply says so, or the endpoint is, and the run stops (`faults`).
"""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from queue import Empty, LifoQueue
from threading import BoundedSemaphore, Event
from typing import Any, Protocol

import httpx2

from flexjudge import __version__, progress
from flexjudge.errors import InputError, ServiceError
from flexjudge.models.backend import ALTERNATIVES, Reply, Request
from flexjudge.models.endpoint import faults
from flexjudge.models.endpoint.completions import reply_of
from flexjudge.models.endpoint.faults import Fault, FaultKind
from flexjudge.models.endpoint.messages import ChatWriter
from flexjudge.models.endpoint.parameters import Changes, change_for, fields_of
from flexjudge.models.endpoint.retry import Retry
from flexjudge.models.ordered_map import ordered_map
from flexjudge.models.special_tokens import SpecialTokens
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import quoted

_OF_THE_ITEM = (FaultKind.BLOCKED, FaultKind.TOO_LONG)
_OF_EITHER = (FaultKind.REJECTED, FaultKind.BROKEN, FaultKind.SILENT)
# A shorter key is a placeholder such as "none", and an ordinary word in a reply.
_SHORTEST_REAL_KEY = 8


class Sender(Protocol):
    def send(self, route: str, body: dict[str, Any] | None) -> httpx2.Response:
        """`route` is under the API's base. With no body, it is a GET."""


class EndpointBackend:
    """`url` is the API's base, such as `http://host:8000/v1`, with `#NAME` where it serves several models."""

    def __init__(
        self,
        url: str,
        settings: JudgeSettings,
        timeout: float = 600,
        key: str = "",
        concurrency: int | None = None,
        special: SpecialTokens | None = None,
        connections: Sender | None = None,
    ) -> None:
        """`special` is given where the model's tokenizer is known."""
        self._special = special
        self._url, _, name = url.partition("#")
        self.concurrency = concurrency or _concurrency()
        # Threads that share this back end share the limit too.
        self._slots = BoundedSemaphore(self.concurrency)
        self._decoding = settings.judge.decoding
        is_expected = settings.judge.scores == "expected"
        self._chances = {"logprobs": True, "top_logprobs": ALTERNATIVES} if is_expected else {}
        self._chats = ChatWriter(settings.judge.media)
        self._key = key
        self._connections = connections or _Connections(self._url, self._key, timeout)
        self._retry = Retry(self._url)
        self._changes: Changes = {}
        self._answered: tuple[Request, dict[str, Any]] | None = None
        """The last request that got a reply, with what it asked."""
        self._has_answered = Event()
        self._noted: set[str] = set()
        self._model = name or self._only_model()

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        return [reply for _, reply in ordered_map(requests, self.reply, self.concurrency)]

    def reply(self, request: Request, stop: Event) -> Reply:
        asked = self._chats.fields(self._special.kept_out_of(request.prompt) if self._special else request.prompt)
        try:
            return self._retry.call(lambda: self._complete(request, asked), stop)
        except Fault as fault:
            if fault.kind not in _OF_EITHER or stop.is_set():
                return self._failure(request, fault)
        self._require_health(request, stop)
        # An outage may have ended only now.
        try:
            return self._retry.call(lambda: self._complete(request, asked), stop, retries=0)
        except Fault as fault:
            return self._failure(request, fault)

    def _require_health(self, failed: Request, stop: Event) -> None:
        """An item is to blame only if the endpoint answers another request: one that it has answered before, if any."""
        self._has_answered.wait(1)
        plain = replace(failed, prompt=replace(failed.prompt, parts=("Reply with the word OK.",)))
        request, asked = self._answered or (plain, self._chats.fields(plain.prompt))
        try:
            self._retry.call(lambda: self._complete(request, asked), stop, retries=1)
        except Fault as fault:
            raise self._outage(fault) from None

    def _failure(self, request: Request, fault: Fault) -> Reply:
        if fault.kind not in _OF_THE_ITEM + _OF_EITHER:
            raise self._outage(fault) from None
        self._note_once(fault.kind, f"no reply to item {quoted(request.item.id)} ({fault.kind}). {self._said(fault)}")
        return Reply("", failure=fault.kind.value)

    def _complete(self, request: Request, asked: dict[str, Any]) -> Reply:
        """A change of parameters is kept for later requests only once it has worked."""
        changes = self._changes
        while True:
            try:
                fields = fields_of(asked | self._chances, self._decoding, request.seed, changes)
                completion = self._call("chat/completions", {"model": self._model, **fields})
                break
            except Fault as fault:
                if not (change := change_for(fault, changes)):
                    raise
                changes = changes | change
        reply = reply_of(completion, request, changes)
        if self._chances and reply.tokens is None and not (reply.failure or reply.cut_off):
            raise ServiceError(f"`judge.scores: expected` needs log-probabilities, which {self._url} does not give.")
        self._changes = self._changes | changes
        for name, instead in changes.items():
            self._note_once(name, f"{self._url} rejects {name}, so {instead or 'nothing'} is sent in its place")
        if not reply.failure:
            self._answered = request, asked
            self._has_answered.set()
        return reply

    def _only_model(self) -> str:
        advice = f"Name one, as in {self._url}#NAME."
        try:
            listing = self._retry.call(lambda: self._call("models"), Event())
        except Fault as fault:
            if fault.kind == FaultKind.REJECTED:
                raise ServiceError(f"{self._url} does not list its models ({self._said(fault)}). {advice}") from None
            raise self._outage(fault) from None
        entries = listing.get("data") if isinstance(listing, dict) else None
        if not isinstance(entries, list):
            raise ServiceError(f"{self._url}/models is no list of models. Is that URL the base of the API?")
        models = [entry for entry in entries if isinstance(entry, dict) and "id" in entry]
        # vLLM lists each alias of a model, with the same root.
        if len({str(model.get("root") or model["id"]) for model in models}) != 1:
            raise InputError(f"{self._url} serves {len(models)} models. {advice}")
        return str(models[0]["id"])

    def _call(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """The JSON of a successful reply, or a Fault."""
        try:
            with self._slots:
                response = self._connections.send(route, body)
        except httpx2.RequestError as error:
            raise faults.of_transport(error) from None
        # What an endpoint says is stored, and some quote the request's headers.
        text = response.text.replace(self._key, "***") if len(self._key) >= _SHORTEST_REAL_KEY else response.text
        try:
            found = json.loads(text)
        except ValueError:
            if response.is_success:
                raise Fault(FaultKind.BROKEN, f"its reply is not JSON: {text or 'it is empty'}") from None
            found = text
        if not response.is_success or (isinstance(found, dict) and found.get("error")):
            raise faults.of_error(found, response.status_code, response.headers)
        return found

    def _outage(self, fault: Fault) -> ServiceError:
        advice = " Check FLEXJUDGE_API_KEY and its account." if fault.kind == FaultKind.DENIED else ""
        return ServiceError(f"The endpoint {self._url} failed: {self._said(fault).rstrip('.')}.{advice}")

    def _said(self, fault: Fault) -> str:
        """One short line, without the key."""
        cause = fault.cause.replace(self._key, "***") if self._key else fault.cause
        return " ".join(cause.split())[:500]

    def _note_once(self, topic: str, text: str) -> None:
        if topic not in self._noted:
            self._noted.add(topic)
            progress.note(text)


def _concurrency() -> int:
    given = os.environ.get("FLEXJUDGE_CONCURRENCY") or "8"
    if not re.fullmatch("[1-9][0-9]{0,3}", given):
        raise InputError("FLEXJUDGE_CONCURRENCY must be a whole number from 1 to 9999.")
    return int(given)


class _Connections:
    """A client for each request in flight. A shared one polls all its connections, under a lock, every time."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        self._idle: LifoQueue[httpx2.Client] = LifoQueue()
        self._options: dict[str, Any] = {
            "base_url": url,
            "headers": {"Authorization": f"Bearer {key or 'none'}", "User-Agent": f"flexjudge/{__version__}"},
            "timeout": httpx2.Timeout(timeout, connect=4),
            "verify": httpx2.create_ssl_context(),
            # httpx leaves the key out where a redirect goes to another host.
            "follow_redirects": True,
        }

    def send(self, route: str, body: dict[str, Any] | None) -> httpx2.Response:
        try:
            client = self._idle.get_nowait()
        except Empty:
            client = httpx2.Client(**self._options)
        try:
            return client.request("POST" if body else "GET", route, json=body)
        finally:
            self._idle.put(client)
