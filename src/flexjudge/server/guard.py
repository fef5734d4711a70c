"""What every request passes before any route sees it: the token, the queue, and the size of its body."""

import asyncio
import secrets
import time
from contextlib import ExitStack, suppress

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flexjudge.errors import ServiceError
from flexjudge.judge import limits
from flexjudge.server.capacity import Capacity
from flexjudge.server.failures import Failure, StatusError, log_without_content
from flexjudge.server.metrics import Metrics

OPEN_ROUTES = ("/health",)
"""A readiness probe sends no token."""

_DISCARD_SECONDS = 5


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, queue: Capacity, metrics: Metrics) -> None:
        self._app, self._token, self._queue, self._metrics = app, token, queue, metrics
        self._bytes = Capacity(limits.QUEUE_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, exchange = time.monotonic(), _Exchange(receive, send)
        try:
            await self._admit_and_answer(Request(scope, exchange.receive), exchange)
        except ClientDisconnect:
            return None
        except StatusError as error:
            await exchange.fail(error.failure)
        except ServiceError:
            await exchange.fail(Failure(error="The model's engine did not answer.", status=503))
        except Exception as error:
            log_without_content(error)
            await exchange.fail(Failure(error="The server failed. Its log says where.", status=500))
        return self._metrics.count_request(scope["path"], exchange.status, time.monotonic() - start)

    async def _admit_and_answer(self, request: Request, exchange: "_Exchange") -> None:
        if self._token and request.scope["path"] not in OPEN_ROUTES:
            _check_token(request, self._token)
        with ExitStack() as held:
            if request.method == "POST":
                _check_size(int(request.headers.get("Content-Length", 0)))
                held.enter_context(self._queue.reserve(1))
                exchange.put_back(await self._body(request, held))
            await self._app(request.scope, exchange.receive, exchange.send)

    async def _body(self, request: Request, held: ExitStack) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(limits.UPLOAD_SECONDS):
                async for chunk in request.stream():
                    _check_size(len(body) + len(chunk))
                    held.enter_context(self._bytes.reserve(len(chunk)))
                    body += chunk
        except TimeoutError:
            raise StatusError(408, f"The body did not arrive within {limits.UPLOAD_SECONDS} seconds.") from None
        return bytes(body)


class _Exchange:
    """One request's messages, in and out."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self.status = 0
        self._receive, self._send = receive, send
        self._body: bytes | None = None
        self._uploading = True

    def put_back(self, body: bytes) -> None:
        self._body = body

    async def receive(self) -> Message:
        if self._body is not None:
            body, self._body = self._body, None
            return {"type": "http.request", "body": body}
        message = await self._receive()
        self._uploading = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        await self._send(message)

    async def fail(self, failure: Failure) -> None:
        if self.status:
            return  # A streamed reply has begun, and can only be cut short.
        response = failure.response()
        await self.send({"type": "http.response.start", "status": failure.status, "headers": response.raw_headers})
        await self.send({"type": "http.response.body", "body": response.body, "more_body": True})
        # Closing on a client that is still sending would reset the connection, and it would never read the refusal.
        with suppress(TimeoutError):
            async with asyncio.timeout(_DISCARD_SECONDS):
                while self._uploading:
                    await self.receive()
        await self.send({"type": "http.response.body"})


def _check_token(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), token.encode()):
        raise StatusError(401, "Send the server's token in the header Authorization: Bearer TOKEN.")


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise StatusError(413, f"The body is over the limit of {limits.BODY_BYTES:,} bytes.")
