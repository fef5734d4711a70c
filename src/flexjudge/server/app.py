"""Put the routes together, behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from flexjudge import __version__
from flexjudge.api import Answer
from flexjudge.errors import InputError
from flexjudge.judge.limits import served_name
from flexjudge.server.capacity import Capacity
from flexjudge.server.chat import chat_routes
from flexjudge.server.engine import EngineProcess
from flexjudge.server.failures import Failure, failure_of, schema_error
from flexjudge.server.guard import Guard
from flexjudge.server.metrics import Metrics
from flexjudge.server.served import Served
from flexjudge.server.verdicts import verdict_routes

_SPARE_THREADS = 8


def create_app(served: Served, answer: Answer, engine: EngineProcess, token: str | None, queue_items: int) -> FastAPI:
    queue = Capacity(queue_items)
    metrics = Metrics(served.version or served_name(served.weights), queue)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # A request that waited for a thread could not join a batch.
        current_default_thread_limiter().total_tokens = queue_items + _SPARE_THREADS
        yield

    app = FastAPI(
        title="flexjudge",
        version=__version__,
        lifespan=lifespan,
        # Those pages load their scripts from a third party.
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(verdict_routes(served, answer, queue, metrics))
    app.include_router(chat_routes(served, engine))
    app.add_middleware(Guard, token=token, queue=queue, metrics=metrics)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """The server listens only once its model is loaded, so any answer means that it is ready."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        return Response(metrics.text() + engine.metrics(), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(RequestValidationError)
    async def not_in_schema(_: Request, error: RequestValidationError) -> Response:
        return failure_of(schema_error(error.errors())).response()

    @app.exception_handler(InputError)
    async def bad_item(_: Request, error: InputError) -> Response:
        return failure_of(error).response()

    @app.exception_handler(HTTPException)
    async def no_such_route(_: Request, error: HTTPException) -> Response:
        response = Failure(error=error.detail, status=error.status_code).response()
        response.headers.update(error.headers or {})
        return response

    return app
