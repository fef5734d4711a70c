"""The page's routes. The server draws each item, and the page's script only swaps it in."""

import re
import threading
import traceback
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from flexjudge import progress
from flexjudge.errors import FAILURES, explained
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
    app.add_exception_handler(Exception, _as_crash)
    return app


def _as_text(_: Request, raised: Exception) -> Response:
    error = explained(raised)
    progress.note(str(error))
    return PlainTextResponse(str(error), 422)


def _as_crash(_: Request, raised: Exception) -> Response:
    progress.note("".join(traceback.format_exception(raised)))
    return PlainTextResponse("flexjudge failed. The terminal says where.", 500)


def _part_of(content: bytes, content_type: str, wanted: str) -> Response:
    """A browser lets people seek in a clip only where it can ask for a range of its bytes."""
    found = re.fullmatch(r"bytes=(\d{1,18})-(\d{0,18})", wanted)
    part = found and content[int(found[1]) : int(found[2] or len(content)) + 1]
    if not (found and part):
        return Response(content, media_type=content_type)
    span = f"bytes {int(found[1])}-{int(found[1]) + len(part) - 1}/{len(content)}"
    return Response(part, 206, {"Content-Range": span, "Accept-Ranges": "bytes"}, content_type)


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
    def medium(fingerprint: str, number: int, request: Request) -> Response:
        """By its place on the page, since a file's name may say which response is the better."""
        item = item_of(fingerprint)
        media = media_in_order(item, worklist.order_of(item))
        if not 0 <= number < len(media):
            raise HTTPException(404)
        found = converted(media[number])
        if isinstance(found.content, Path):
            return FileResponse(found.content, media_type=found.content_type)
        return _part_of(found.content, found.content_type, request.headers.get("Range", ""))

    @routes.get("/molecules/{fingerprint}")
    def molecule(fingerprint: str) -> Response:
        return Response(molecules.drawing(item_of(fingerprint).smiles or ""), media_type="image/png")

    return routes
