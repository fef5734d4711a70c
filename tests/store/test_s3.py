"""Services that speak S3 in their own way, and buckets that ask more of a write."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest
from boto3.s3.transfer import TransferConfig

from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.store import s3
from tests.support.endpoint import http_server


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


@contextmanager
def every_kind_of_write(monkeypatch):
    """Writes in each way that the store has. Yields the method, path and headers of each request."""
    seen, created = [], set()

    def respond(handler, _):
        seen.append((handler.command, handler.path, {name.lower(): value for name, value in handler.headers.items()}))
        if handler.headers["If-None-Match"] and handler.path in created:
            return 412, b"<Error><Code>PreconditionFailed</Code></Error>"
        created.add(handler.path)
        body = b"<Result><UploadId>1</UploadId></Result>" if handler.command == "POST" else b""
        return 200, body, {"ETag": '"1"'}

    Path("small").write_bytes(b"x")
    Path("large").write_bytes(b"x" * 20)
    monkeypatch.setattr(s3, "_TRANSFER", TransferConfig(multipart_threshold=10))
    with http_server(respond) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        store = s3.S3Store("s3://bucket")
        store.write("written", b"x")
        assert store.create("created", b"x")
        store.upload("small", Path("small"))
        store.upload("large", Path("large"))
        yield seen


def test_neither_the_store_nor_mlflow_sends_the_checksums_that_other_services_refuse(monkeypatch):
    from mlflow.store.artifact.s3_artifact_repo import S3ArtifactRepository

    for name in ("AWS_REQUEST_CHECKSUM_CALCULATION", "AWS_RESPONSE_CHECKSUM_VALIDATION"):
        monkeypatch.delenv(name, raising=False)
    with every_kind_of_write(monkeypatch) as seen:
        # MLflow keeps its clients by endpoint.
        monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", f"http://{seen[0][2]['host']}")
        S3ArtifactRepository("s3://bucket/mlflow").log_artifact("small")
        list(s3.S3Store("s3://bucket").chunks("small"))
    assert {"/bucket/mlflow/small", "/bucket/large?uploads"} <= {path for _, path, _ in seen}
    assert [name for *_, headers in seen for name in headers if "checksum" in name or "trailer" in name] == []


def test_a_bucket_that_needs_checksums_can_have_them(monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    with every_kind_of_write(monkeypatch) as seen:
        assert all("x-amz-checksum-crc32" in headers for method, _, headers in seen if method == "PUT")


def test_every_write_has_the_headers_that_mlflow_is_told_to_send(monkeypatch):
    arguments = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "1234", "Metadata": {"team": "judges"}}
    monkeypatch.setenv("MLFLOW_S3_UPLOAD_EXTRA_ARGS", json.dumps(arguments))
    with every_kind_of_write(monkeypatch) as seen:
        # A multipart upload says it once, at its start.
        writes = {path: headers for method, path, headers in seen if method != "HEAD" and "uploadId" not in path}
    names = "x-amz-server-side-encryption", "x-amz-server-side-encryption-aws-kms-key-id", "x-amz-meta-team"
    assert len(writes) == 5 and "x-amz-meta-writer" in writes["/bucket/created"]
    assert all([headers[name] for name in names] == ["aws:kms", "1234", "judges"] for headers in writes.values())


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("ServerSideEncryption=AES256", "must be a JSON object"),
        ('["AES256"]', "must be a JSON object"),
        ('{"Encryption": "AES256"}', "has Encryption, which is none"),
        ('{"SSECustomerKey": "hunter2hunter2"}', "KServe could not read"),
    ],
)
def test_upload_arguments_that_cannot_be_used_are_refused(monkeypatch, value, cause):
    monkeypatch.setenv("MLFLOW_S3_UPLOAD_EXTRA_ARGS", value)
    with pytest.raises(InputError, match=cause) as refusal, service(monkeypatch, {}):
        pass
    assert "hunter2" not in str(refusal.value)
