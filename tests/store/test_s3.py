"""Conditional writes, against services that do not behave."""

from contextlib import contextmanager

import pytest

from flexjudge.errors import RefusedError, ServiceError
from flexjudge.store import s3
from tests.support.endpoint import http_server
from tests.support.here import here
from tests.support.services import needs_services


@contextmanager
def service(monkeypatch, objects, conflicts=0, conditional=True):
    """PutObject and HeadObject as S3 documents them. The first writes of `entry` meet one that is under way."""
    remaining = iter(range(conflicts))

    def respond(handler, _):
        key = handler.path.removeprefix("/bucket").strip("/")
        if handler.command == "HEAD":
            return (200, b"", {"x-amz-meta-writer": objects.get(key, "")}) if key in objects or not key else (404, b"")
        if key == "entry" and next(remaining, None) is not None:
            return 409, b"<Error><Code>ConditionalRequestConflict</Code></Error>"
        if conditional and key in objects and handler.headers["If-None-Match"] == "*":
            return 412, b"<Error><Code>PreconditionFailed</Code></Error>"
        objects[key] = handler.headers["x-amz-meta-writer"]
        return 200, b""

    with http_server(respond) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        monkeypatch.setattr(s3, "_CONFLICT_PAUSES", (0, 0, 0))
        yield s3.S3Store("s3://bucket")


def test_a_service_that_ignores_the_condition_is_refused_before_it_can_overwrite(monkeypatch):
    objects = {"entry": "the first writer"}
    with service(monkeypatch, objects, conditional=False) as store, pytest.raises(RefusedError, match="If-None-Match"):
        store.create("entry", b"second")
    assert objects["entry"] == "the first writer"


def test_a_conflict_is_tried_again(monkeypatch):
    with service(monkeypatch, {}, conflicts=2) as store:
        assert store.create("entry", b"first") and not store.create("entry", b"second")
    with service(monkeypatch, {}, conflicts=3) as store, pytest.raises(ServiceError, match="Run the command again"):
        store.create("entry", b"first")


@pytest.mark.parametrize("kind", ["folder", pytest.param("s3", marks=needs_services)])
def test_names_are_those_directly_in_a_folder(kind, request):
    if kind == "s3":
        request.getfixturevalue("s3")
    store = here().store
    for key in ("top/a", "top/b/inner", "top/b/other", "top/c", "topmost/d"):
        store.write(key, b"")
    assert (store.names("top"), store.names("top", after="a"), store.names("none")) == (["a", "b", "c"], ["b", "c"], [])
