"""Who may use the page: only someone who has its address, and only from the page itself."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

_OWN_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; media-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # What is labelled stays out of the browser's cache on disk.
    "Cache-Control": "no-store",
}


async def guard(secret: str, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    refusal = _refusal(secret, request)
    response = PlainTextResponse(refusal, 403) if refusal else await answer(request)
    response.headers.update(_HEADERS)
    return response


def _refusal(secret: str, request: Request) -> str | None:
    host = request.headers.get("Host", "")
    # Any site can point its own name at 127.0.0.1.
    if host.partition(":")[0].lower() not in _OWN_NAMES:
        return "The labelling page answers only as 127.0.0.1 or localhost."
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        return "The labelling page does not answer other sites."
    given = request.scope["path"].removeprefix("/").partition("/")[0]
    if not secrets.compare_digest(given.encode(errors="replace"), secret.encode()):
        return "Open the whole address that `flexjudge label` printed. It is new each time that the command starts."
    return None
