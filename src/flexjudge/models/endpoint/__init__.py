"""Any OpenAI-compatible endpoint.

A request that fails is tried again (`retry`), without any field that was rejected (`parameters`). If it still fails,
either the item is at fault, and its reply says so, or the endpoint is, and the run stops (`faults`). A reply
is then held against what the endpoint says that it read (`reading`).
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import BoundedSemaphore, Event
from typing import Any, Protocol

import httpx2

from flexjudge import progress
from flexjudge.errors import InputError, ServiceError
from flexjudge.models.backend import ALTERNATIVES, Reply, Request
from flexjudge.models.endpoint import faults
from flexjudge.models.endpoint.completions import counts_of, reply_of
from flexjudge.models.endpoint.connections import Connections, Credentials, deployment_in
from flexjudge.models.endpoint.faults import Fault, FaultKind
from flexjudge.models.endpoint.messages import ChatWriter
from flexjudge.models.endpoint.parameters import START, Changes, change_for, fields_of, in_words
from flexjudge.models.endpoint.reading import CUT, UNCHECKED, ReadingCheck, Turns
from flexjudge.models.endpoint.retry import RETRIES, Retry
from flexjudge.models.ordered_map import ordered_map
from flexjudge.models.special_tokens import SpecialTokens
from flexjudge.models.vllm_frames import Frames
from flexjudge.models.vllm_text import AS_WRITTEN, up_to_its_verdict
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import quoted

_OF_THE_ITEM = (FaultKind.BLOCKED, FaultKind.TOO_LONG)
_OF_EITHER = (FaultKind.REJECTED, FaultKind.BROKEN, FaultKind.SILENT)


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
        headers: Mapping[str, str] | None = None,
        concurrency: int | None = None,
        special: SpecialTokens | None = None,
        connections: Sender | None = None,
        frames: Frames | None = None,
    ) -> None:
        """`special` is given where the model's tokenizer is known.

        `connections` lead to an engine of our own. That is asked just as it was when it was gated, in this process.
        `frames` goes with them.
        """
        is_hosted = connections is None
        self._is_hosted = is_hosted
        self._special = special
        self._url, _, name = url.partition("#")
        self.concurrency = concurrency or _concurrency()
        # Threads that share this back end share the limit too.
        self._slots = BoundedSemaphore(self.concurrency)
        self._decoding = settings.judge.decoding
        self._extra = settings.judge.extra_body if is_hosted else AS_WRITTEN
        is_expected = settings.judge.scores == "expected"
        self._chances = {"logprobs": True, "top_logprobs": ALTERNATIVES} if is_expected else {}
        self._says_yes_or_no = settings.prompt.answer == "yes_no"
        self._chats = ChatWriter(settings.judge.media, exact=not is_hosted, frames=frames)
        self._credentials = Credentials(key, headers or {})
        self._connections = connections or Connections(self._url, self._credentials, timeout)
        self._reading = ReadingCheck(self._url) if is_hosted and not os.environ.get(UNCHECKED) else None
        self._retry = Retry(self._url)
        self._changes: Changes = {}
        self._answered: tuple[Request, dict[str, Any]] | None = None
        """The last request that got a reply, with what it asked."""
        self._has_answered = Event()
        self._noted: set[str] = set()
        self._model = name or deployment_in(self._url) or self._only_model()

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        return [reply for _, reply in ordered_map(requests, self.reply, self.concurrency)]

    def reply(self, request: Request, stop: Event) -> Reply:
        asked = self._chats.fields(self._special.kept_out_of(request.prompt) if self._special else request.prompt)
        try:
            return self._checked(request, asked, stop, RETRIES)
        except Fault as fault:
            if fault.kind not in _OF_EITHER or stop.is_set():
                return self._failure(request, fault)
        self._require_health(request, stop)
        # An outage may have ended only now.
        try:
            return self._checked(request, asked, stop, retries=0)
        except Fault as fault:
            return self._failure(request, fault)

    def _checked(self, request: Request, asked: dict[str, Any], stop: Event, retries: int) -> Reply:
        """A reply counts only if the endpoint read all that it was sent."""
        reply, completion = self._retry.call(lambda: self._complete(request, asked), stop, retries)
        if reply.failure:
            return reply
        self._answered = request, asked
        self._has_answered.set()
        if not self._reading:
            return reply

        def count(messages: Turns) -> int:
            try:
                _, other = self._retry.call(lambda: self._complete(request, asked | {"messages": messages}), stop)
            except Fault as fault:
                if fault.kind not in _OF_THE_ITEM + _OF_EITHER:
                    raise
                return 0
            return counts_of(other)[0]

        read, cached = counts_of(completion)
        if self._reading.was_cut(asked["messages"], read, cached, count):
            said = f"{self._url} read only {read:,} tokens of it. Raise its context length, or name another model."
            self._note_once(CUT, f"no reply to item {quoted(request.item.id)} ({CUT}). {said}")
            return Reply("", failure=CUT, usage=reply.usage)
        self._reading.require_media(asked["messages"], read, count)
        return reply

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

    def _complete(self, request: Request, asked: dict[str, Any]) -> tuple[Reply, Any]:
        """With the completion that it was read from. A change of parameters is kept only once it has worked."""
        completion, changes = self._negotiated(request, asked)
        reply = reply_of(completion, request, changes)
        if self._chances and not reply.tokens and self._may_hold_a_verdict(reply):
            raise ServiceError(f"`judge.scores: expected` needs log-probabilities, which {self._url} does not give.")
        self._changes = self._changes | changes
        for name, instead in changes.items():
            self._note_once(name, f"{self._url} {in_words(name, instead)}")
        if not self._is_hosted:
            reply = up_to_its_verdict(reply, request)
        return reply, completion

    def _may_hold_a_verdict(self, reply: Reply) -> bool:
        """Some hosts give no log-probabilities for thinking. A yes or no comes first, and so outlasts a cut."""
        said = reply.text.rpartition("</think>")[2].strip()
        return bool(said) and (self._says_yes_or_no or not reply.cut_off)

    def _negotiated(self, request: Request, asked: dict[str, Any]) -> tuple[Any, Changes]:
        changes = self._changes
        while True:
            fields = fields_of(asked | self._chances, self._decoding, request.seed, changes, self._extra)
            try:
                return self._call("chat/completions", {"model": self._model, **fields}), changes
            except Fault as fault:
                if fault.kind == FaultKind.CUT_OFF:
                    return {"choices": [{"finish_reason": "length"}]}, changes
                if not (change := change_for(fault, fields, self._extra)):
                    raise
                changes = changes | change
            if START in changes and self._decoding.waits:
                raise InputError(
                    f"{self._url} cannot go on with a started reply, as vLLM's server can. "
                    "Set judge.decoding.waits or teacher.decoding.waits to 0."
                )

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
        text = self._credentials.hidden_in_reply(response.text)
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
        if named := [name for name in self._extra if name in fault.cause or name in fault.fields]:
            advice += f" {named[0]} comes from judge.extra_body or teacher.extra_body."
        elif self._chances and "logprobs" in " ".join([fault.cause, *fault.fields]):
            advice += (
                f" `judge.scores: expected` asks for the {ALTERNATIVES} likeliest tokens. Where it gives fewer, put "
                "their number in judge.extra_body.top_logprobs. Where it gives none, set judge.scores to written."
            )
        return ServiceError(f"The endpoint {self._url} failed: {self._said(fault).rstrip('.')}.{advice}")

    def _said(self, fault: Fault) -> str:
        """One short line, without a secret."""
        return " ".join(self._credentials.hidden_in_error(fault.cause).split())[:500]

    def _note_once(self, topic: str, text: str) -> None:
        if topic not in self._noted:
            self._noted.add(topic)
            progress.note(text)


def _concurrency() -> int:
    given = os.environ.get("FLEXJUDGE_CONCURRENCY") or "8"
    if not re.fullmatch("[1-9][0-9]{0,3}", given):
        raise InputError("FLEXJUDGE_CONCURRENCY must be a whole number from 1 to 9999.")
    return int(given)
