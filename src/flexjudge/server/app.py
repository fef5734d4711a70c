"""Put the routes together, behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from flexjudge import __version__
from flexjudge.errors import InputError
from flexjudge.judge.remote import ServerHealth
from flexjudge.monitoring.recording import Recorder
from flexjudge.server.address import Access
from flexjudge.server.capacity import MOST_PATIENT, ReplyQueue
from flexjudge.server.chat import chat_routes
from flexjudge.server.failures import Failure, failure_of, schema_error
from flexjudge.server.guard import Guard
from flexjudge.server.metrics import Metrics
from flexjudge.server.switch import Switch
from flexjudge.server.verdicts import verdict_routes

# For requests that are being refused, and those whose caller has gone while their last batch runs.
_SPARE_THREADS = 64


def create_app(switch: Switch, access: Access, queue_pairs: int, recorder: Recorder | None = None) -> FastAPI:
    queue = ReplyQueue(queue_pairs)
    metrics = Metrics(switch, queue, recorder)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # A request that waited for a thread could not join a batch.
        current_default_thread_limiter().total_tokens = queue.size + MOST_PATIENT + _SPARE_THREADS
        yield

    app = FastAPI(
        title="flexjudge",
        version=__version__,
        lifespan=lifespan,
        # Those pages load their scripts from a third party.
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(verdict_routes(switch, queue, metrics, recorder))
    app.include_router(chat_routes(switch, queue))
    app.add_middleware(Guard, access=access, metrics=metrics)

    @app.get("/health")
    async def health() -> ServerHealth:
        """The server listens only once its model is loaded, so any answer means that it is ready."""
        served = switch.current.served
        return ServerHealth(
            version=served.version, weights=served.weights, engine=served.engine, problem=switch.problem
        )

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        return Response(metrics.text() + switch.current.engine.metrics(), media_type=CONTENT_TYPE_LATEST)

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
