"""What every request passes before any route sees it: who may call, and the size of the body.

It also watches the connection, so that work stops when its caller hangs up.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from fastapi import Depends
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flexjudge.errors import ServiceError
from flexjudge.judge import limits
from flexjudge.server.address import Access
from flexjudge.server.capacity import Capacity
from flexjudge.server.failures import Failure, StatusError, log_without_content
from flexjudge.server.metrics import Metrics
from flexjudge.server.switch import Visit

_DISCARD_SECONDS = 5
_HUNG_UP = 499
"""nginx's status for a request whose client did not wait."""


async def _visit_of(request: Request) -> Visit:
    visit: Visit = request.scope["visit"]
    return visit


ThisVisit = Annotated[Visit, Depends(_visit_of)]
"""For a route. The caller leaves on being answered, or by hanging up."""


class Guard:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app, self._access, self._metrics = app, access, metrics
        self._bytes = Capacity(limits.QUEUE_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        visit = scope["visit"] = Visit()
        start, exchange = time.monotonic(), _Exchange(receive, send, visit.leave)
        try:
            await self._admit_and_answer(Request(scope, exchange.receive), exchange, visit)
        except ClientDisconnect:
            exchange.status = _HUNG_UP
        except StatusError as error:
            await exchange.fail(error.failure)
        except ServiceError:
            await exchange.fail(Failure(error="The model's engine did not answer.", status=503))
        except Exception as error:
            log_without_content(error)
            await exchange.fail(Failure(error="The server failed. Its log says where.", status=500))
        finally:
            visit.leave()
        return self._metrics.count_request(scope["path"], exchange.status, time.monotonic() - start, visit.answered_by)

    async def _admit_and_answer(self, request: Request, exchange: "_Exchange", visit: Visit) -> None:
        self._access.require(request.scope["path"], request.headers)
        if request.method != "POST":
            return await self._app(request.scope, exchange.receive, exchange.send)
        _check_size(int(request.headers.get("Content-Length", 0)))
        messages: asyncio.Queue[Message] = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": await self._body(request, visit)})
        answering = asyncio.ensure_future(self._app(request.scope, messages.get, exchange.send))
        # After the body, the only message is that the connection has closed or the reply is complete.
        closing = asyncio.ensure_future(exchange.receive())
        try:
            await asyncio.wait([answering, closing], return_when=asyncio.FIRST_COMPLETED)
            if not (answering.done() or exchange.is_answered):
                raise ClientDisconnect
            return await answering
        finally:
            answering.cancel()
            closing.cancel()

    async def _body(self, request: Request, visit: Visit) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(limits.UPLOAD_SECONDS):
                async for chunk in request.stream():
                    _check_size(len(body) + len(chunk))
                    self._bytes.reserve(len(chunk), visit)
                    body += chunk
        except TimeoutError:
            raise StatusError(408, f"The body did not arrive within {limits.UPLOAD_SECONDS} seconds.") from None
        return bytes(body)


class _Exchange:
    """One request's messages, in and out."""

    def __init__(self, receive: Receive, send: Send, release: Callable[[], None]) -> None:
        """`release` frees what the request holds. It runs before the reply ends, so the next request finds room."""
        self.status, self.is_answered = 0, False
        self._receive, self._send, self._release = receive, send, release
        self._uploading = True

    async def receive(self) -> Message:
        message = await self._receive()
        self._uploading = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self.is_answered = True
            self._release()
        await self._send(message)

    async def fail(self, failure: Failure) -> None:
        if self.status:
            return  # A streamed reply has begun, and can only be cut short.
        self._release()
        response = failure.response()
        await self.send({"type": "http.response.start", "status": failure.status, "headers": response.raw_headers})
        await self.send({"type": "http.response.body", "body": response.body, "more_body": True})
        # Closing on a client that is still sending would reset the connection, and it would never read the refusal.
        with suppress(TimeoutError):
            async with asyncio.timeout(_DISCARD_SECONDS):
                while self._uploading:
                    await self.receive()
        await self.send({"type": "http.response.body"})


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise StatusError(413, f"The body is over the limit of {limits.BODY_BYTES:,} bytes.")
