"""Call a verdict server, with nothing but the standard library."""

import base64
import json
import random
import time
from collections.abc import Iterator, Sequence
from http.client import HTTPException
from typing import Any, Literal
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge import limits
from flexjudge.judge.asks import ITEM_ERRORS, AnyResult, Ask, AskKind, Outcome
from flexjudge.judge.judging import Comparison, Ranking, Score
from flexjudge.judge.limits import OWNER
from flexjudge.records.base import Record, validated

TIMEOUT = 600
"""Seconds to wait for one reply, and to keep trying a server that says it is full."""
RETRIES = 5
"""For a server that cannot be reached or is restarting."""

_RESULTS: dict[AskKind, type[AnyResult]] = {"compare": Comparison, "score": Score, "rank": Ranking}
_ROOM_FOR_BRACKETS = 1000


class ServerHealth(Record):
    """What a server says that it serves."""

    status: Literal["ok"] = "ok"
    version: str | None
    """Such as `v3`. A bare folder has none."""
    weights: str
    engine: str
    problem: str | None = None
    """Why a server that follows the champion may be behind."""


class RefusalError(ServiceError):
    """The server answered, with a status other than 200."""

    def __init__(self, url: str, reply: HTTPError, key: str) -> None:
        self.status = reply.code
        self.is_ours = OWNER in reply.headers.get("WWW-Authenticate", "")
        with reply:
            cause = reply.read(500).decode(errors="replace")
        advice = " Put the server's token in FLEXJUDGE_API_KEY." * (reply.code == 401)
        super().__init__(f"{url} answered {reply.code}: {cause.replace(key, '***') if key else cause}{advice}")


class VerdictClient:
    def __init__(self, url: str, timeout: float = TIMEOUT, retries: int = RETRIES, key: str = "") -> None:
        """`url` is the server's root, with or without `/v1`."""
        self.url = url
        self._root = url.rstrip("/").removesuffix("/v1")
        self._key = key
        self._timeout, self._retries = timeout, retries

    def is_verdict_server(self) -> bool:
        """Raises where it cannot tell, since a verdict server taken for a plain endpoint would get other prompts."""
        try:
            listing = self._call("v1/models")
        except RefusalError as refusal:
            if refusal.is_ours or refusal.status in (421, 429) or refusal.status >= 500:
                raise
            return False
        match listing:
            case {"data": [{"owned_by": owner}, *_]}:
                return bool(owner == OWNER)
            case _:
                return False

    def health(self) -> ServerHealth:
        match self._call("health"):
            case {"weights": str()} as reply:
                return validated(ServerHealth, _known_to(ServerHealth, reply), "The server's reply")
            case _:
                raise ServiceError(f"{self._root}/health names no weights. It is no verdict server, or an older one.")

    def judge(self, asks: Sequence[Ask]) -> list[Outcome]:
        return [_outcome(ask.task, reply) for ask, reply in zip(asks, self.replies(asks), strict=True)]

    def replies(self, asks: Sequence[Ask]) -> Iterator[dict[str, Any]]:
        """The server's own reply to each ask, which also names its version and weights."""
        bodies: list[bytes] = []
        for body in map(_body, asks):
            size = sum(map(len, bodies)) + len(body) + _ROOM_FOR_BRACKETS
            if bodies and (len(bodies) == limits.BATCH_ITEMS or size > limits.BODY_BYTES):
                yield from self._batch(bodies)
                bodies = []
            bodies.append(body)
        yield from self._batch(bodies) if bodies else ()

    def _batch(self, bodies: list[bytes]) -> list[dict[str, Any]]:
        data = b'{"items":[' + b",".join(bodies) + b"]}"
        if len(data) > limits.BODY_BYTES:
            return [{"error": f"The item is over the server's limit of {limits.BODY_BYTES:,} bytes.", "status": 413}]
        try:
            reply = self._call("v1/batch", data)
        except RefusalError as refusal:
            # A short queue, or a gateway in front, may take less than the usual limits.
            if refusal.status != 413:
                raise
            if len(bodies) == 1:
                return [{"error": str(refusal), "status": 413}]
            return self._batch(bodies[: len(bodies) // 2]) + self._batch(bodies[len(bodies) // 2 :])
        match reply:
            case {"results": list(results)} if len(results) == len(bodies):
                return results
            case _:
                raise ServiceError(f"{self._root}/v1/batch did not answer as a verdict server does.")

    def _call(self, route: str, data: bytes | None = None) -> Any:
        url, deadline = f"{self._root}/{route}", time.monotonic() + self._timeout
        pause, failures = 0.1, 0
        while True:
            try:
                return self._once(url, data)
            except ServiceError as error:
                status = error.status if isinstance(error, RefusalError) else 503
                failures += status != 429
                if status not in (429, 502, 503, 504) or failures > self._retries or time.monotonic() > deadline:
                    raise
            # Uneven, so that callers who were refused together do not return together.
            time.sleep(pause * (0.5 + random.SystemRandom().random()))
            pause = min(2 * pause, 4)

    def _once(self, url: str, data: bytes | None) -> Any:
        request = Request(url, data, {"Content-Type": "application/json"})
        if self._key:
            # A redirect may lead to another host.
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        try:
            with urlopen(request, timeout=self._timeout) as reply:
                content = reply.read()
        except HTTPError as reply:
            raise RefusalError(url, reply, self._key) from None
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            raise ServiceError(f"{url} could not be reached: {cause}") from None
        try:
            return json.loads(content)
        except ValueError:
            return None


def _body(ask: Ask) -> bytes:
    media = {
        field: [f"data:application/octet-stream;base64,{base64.b64encode(a.content).decode()}" for a in attachments]
        for field, attachments in ask.media.items()
    }
    scale = {"scale": ask.scale} if ask.task == "score" else {}
    return json.dumps({**ask.texts, **media, **scale, "votes": ask.votes}).encode()


def _outcome(task: AskKind, reply: dict[str, Any]) -> Outcome:
    if "error" in reply:
        return ITEM_ERRORS.get(reply.get("status", 422), InputError)(reply["error"])
    kind = _RESULTS[task]
    return validated(kind, _known_to(kind, reply), "The server's reply")


def _known_to(kind: type[Record], reply: dict[str, Any]) -> dict[str, Any]:
    """A newer server may say more."""
    return {name: value for name, value in reply.items() if name in kind.model_fields}
