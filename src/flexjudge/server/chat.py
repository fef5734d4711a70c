"""The OpenAI-compatible routes. They are checked here, and answered by the engine's own server."""

from collections.abc import AsyncIterator
from typing import Any

import httpx2
from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge.limits import OWNER
from flexjudge.judge.scratch import Scratch
from flexjudge.server.chat_bodies import ChatBody, CompletionBody, Generation, ResponseBody
from flexjudge.server.engine import EngineProcess
from flexjudge.server.failures import StatusError
from flexjudge.server.served import Served
from flexjudge.server.uploads import uploaded

_TIMEOUT = 600


def chat_routes(served: Served, engine: EngineProcess) -> APIRouter:
    router = APIRouter(responses={"4XX": {"description": "Refused here, or by the engine in its own words."}})
    # The guard bounds the requests, so the pool need not.
    client = httpx2.AsyncClient(timeout=_TIMEOUT, trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))
    scratch = Scratch()

    def check_media(body: Generation) -> None:
        """Only plain media reach the engine, whose decoder would open the files that a playlist names."""
        for kind, url in body.media():
            with scratch.checked_file(kind, uploaded(f"The {kind}", kind, url)):
                pass

    async def forwarded(route: str, body: Generation) -> Response:
        if body.model is not None and body.model not in served.aliases:
            raise StatusError(404, f"No such model is served here. Ask for {served.name}.")
        fields = body.model_dump(exclude_none=True) | {"model": engine.model_name}
        if lacked := fields.keys() & engine.lacks:
            raise InputError(f"{min(lacked)} is not supported by this model's engine.")
        await run_in_threadpool(check_media, body)
        url = await run_in_threadpool(engine.started)
        try:
            reply = await client.send(client.build_request("POST", f"{url}/v1/{route}", json=fields), stream=True)
        except httpx2.TransportError as error:
            raise ServiceError(str(error)) from None
        return StreamingResponse(_relayed(reply), reply.status_code, media_type=reply.headers.get("Content-Type"))

    @router.get("/v1/models")
    async def models() -> dict[str, Any]:
        """Each name of the one model."""
        shared = {"object": "model", "created": 0, "owned_by": OWNER, "root": served.weights}
        return {"object": "list", "data": [{"id": alias, **shared} for alias in served.aliases]}

    @router.post("/v1/chat/completions")
    async def chat_completions(body: ChatBody) -> Response:
        """The bare model, with none of the judge's prompt."""
        return await forwarded("chat/completions", body)

    @router.post("/v1/completions")
    async def completions(body: CompletionBody) -> Response:
        return await forwarded("completions", body)

    @router.post("/v1/responses")
    async def responses(body: ResponseBody) -> Response:
        return await forwarded("responses", body)

    return router


async def _relayed(reply: httpx2.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in reply.aiter_bytes():
            yield chunk
    finally:
        await reply.aclose()
