"""The page's routes. The server draws each item, and the page's script only swaps it in."""

import threading
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from flexjudge import progress
from flexjudge.errors import FAILURES, FlexjudgeError, explained
from flexjudge.labelling.guard import guard
from flexjudge.labelling.views import media_in_order, view_of
from flexjudge.pages import render
from flexjudge.records.base import validated
from flexjudge.records.items import Pair, Single
from flexjudge.records.labels import Annotation
from flexjudge.sources import molecules
from flexjudge.sources.playable import playable
from flexjudge.uses.labels.worklist import Worklist

_STATIC = Path(__file__).parent / "static"
_CONVERSIONS_KEPT = 16


def create_app(worklist: Worklist, secret: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(_routes(worklist), prefix=f"/{secret}")
    app.mount(f"/{secret}/static", StaticFiles(directory=_STATIC))
    app.middleware("http")(partial(guard, secret))
    for failure in FAILURES:
        app.add_exception_handler(failure, _as_text)
    return app


def _as_text(_: Request, raised: Exception) -> Response:
    error: FlexjudgeError = explained(raised)
    progress.note(str(error))
    return PlainTextResponse(str(error), 422)


def _routes(worklist: Worklist) -> APIRouter:
    routes, turn = APIRouter(), threading.Lock()
    items = {worklist.batch.fingerprints[item.id]: item for item in worklist.batch.items}
    converted = lru_cache(maxsize=_CONVERSIONS_KEPT)(playable)

    def item_of(fingerprint: str) -> Pair | Single:
        if fingerprint not in items:
            raise HTTPException(404)
        return items[fingerprint]

    def drawn(template: str) -> HTMLResponse:
        return HTMLResponse(render(template, package="flexjudge.labelling", **view_of(worklist)))

    @routes.get("/")
    def page() -> HTMLResponse:
        with turn:
            return drawn("page.html")

    @routes.post("/answers")
    def answer(item: Annotated[str, Body()], answer: Annotated[Any, Body()]) -> HTMLResponse:
        """An answer names its item, so one from a tab that has fallen behind still reaches the item that was seen."""
        as_shown = validated(Annotation, {"id": item, "label": answer}, "The answer").label
        with turn:
            worklist.answer(item_of(item), as_shown)
            if not worklist.upcoming(1):
                progress.note("That was the last item. Press Ctrl-C to stop.")
            return drawn("view.html")

    @routes.post("/skipped")
    def return_to_skipped() -> HTMLResponse:
        with turn:
            worklist.return_to_skipped()
            return drawn("view.html")

    @routes.get("/media/{fingerprint}/{number}")
    def medium(fingerprint: str, number: int) -> Response:
        """By its place on the page, since a file's name may say which response is the better."""
        item = item_of(fingerprint)
        media = media_in_order(item, worklist.order_of(item))
        if not 0 <= number < len(media):
            raise HTTPException(404)
        found = converted(media[number])
        if isinstance(found.content, Path):
            return FileResponse(found.content, media_type=found.content_type)
        return Response(found.content, media_type=found.content_type)

    @routes.get("/molecules/{fingerprint}")
    def molecule(fingerprint: str) -> Response:
        return Response(molecules.drawing(item_of(fingerprint).smiles or ""), media_type="image/png")

    return routes
