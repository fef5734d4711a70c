"""A store in an S3 bucket. Credentials and the endpoint come from the usual AWS settings."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import S3Transfer, TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from flexjudge.errors import InputError, ServiceError
from flexjudge.store import CHUNK_BYTES
from flexjudge.store.bucket import WRITER, Bucket

# Parts are read from disk as they are sent, so memory does not grow with the file.
_TRANSFER = TransferConfig(multipart_threshold=64 << 20, multipart_chunksize=64 << 20, max_concurrency=4)
_DELETED_AT_ONCE = 1000
_CONFLICT_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_UPLOAD_ARGUMENTS = "MLFLOW_S3_UPLOAD_EXTRA_ARGS"


class S3Store(Bucket):
    def __init__(self, location: str, endpoint: str | None = None, region: str | None = None) -> None:
        """`endpoint` and `region` take the place of the environment's."""
        super().__init__(location, "S3", "If-None-Match")
        self._extra = _upload_arguments()
        # MLflow reads the same objects, and prefers its own variable.
        where = {"endpoint_url": endpoint or os.environ.get("MLFLOW_S3_ENDPOINT_URL") or None, "region_name": region}
        with self._errors():
            # An impatient first call reports a service that is down within seconds. Transfers may then take their time.
            _client(timeout=8, attempts=2, **where).head_bucket(Bucket=self._bucket)
            self._client = _client(timeout=60, attempts=4, **where)

    def sizes(self, prefix: str) -> dict[str, int]:
        folder = f"{self._prefix}{prefix}/"
        with self._errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=folder)
            listed = (entry for page in pages for entry in page.get("Contents", []))
            return {e["Key"].removeprefix(folder): e["Size"] for e in listed if not e["Key"].endswith("/")}

    def names(self, prefix: str, after: str = "") -> list[str]:
        folder = f"{self._prefix}{prefix}/"
        start = {"StartAfter": folder + after} if after else {}
        keys: list[str] = []
        with self._errors():
            paginator = self._client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self._bucket, Prefix=folder, Delimiter="/", **start):
                keys += [entry["Key"] for entry in page.get("Contents", [])]
                keys += [entry["Prefix"] for entry in page.get("CommonPrefixes", [])]
        return sorted({name for key in keys if (name := key.removeprefix(folder).rstrip("/")) > after})

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._errors():
            try:
                body = self._client.get_object(**self._at(key))["Body"]
            except self._client.exceptions.NoSuchKey:
                raise FileNotFoundError(self.uri(key)) from None
            with body:
                yield from body.iter_chunks(CHUNK_BYTES)

    def write(self, key: str, data: bytes) -> None:
        with self._errors():
            self._client.put_object(**self._at(key), Body=data, **self._extra)

    def _put_if_absent(self, key: str, data: bytes, writer: str) -> bool:
        extra = self._extra | {"Metadata": self._extra.get("Metadata", {}) | {WRITER: writer}}
        with self._errors():
            for pause in _CONFLICT_PAUSES:
                try:
                    self._client.put_object(**self._at(key), Body=data, IfNoneMatch="*", **extra)
                    return True
                except ClientError as error:
                    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                    if status == HTTPStatus.PRECONDITION_FAILED:
                        return False
                    if status != HTTPStatus.CONFLICT:
                        raise
                # Another write to the key is under way, and may yet fail.
                time.sleep(pause)
        raise ServiceError(f"Every write to {self.uri(key)} met another that was under way. Run the command again.")

    def _writer_of(self, key: str) -> str | None:
        with self._errors():
            metadata = self._client.head_object(**self._at(key))["Metadata"]
        # Some servers give the names back capitalized.
        return {name.lower(): value for name, value in metadata.items()}.get(WRITER)

    def upload(self, key: str, path: Path) -> None:
        with self._errors():
            self._client.upload_file(str(path), self._bucket, self._prefix + key, dict(self._extra), Config=_TRANSFER)

    def delete(self, key: str) -> None:
        with self._errors():
            self._client.delete_object(**self._at(key))

    def delete_all(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _DELETED_AT_ONCE):
            some = keys[start : start + _DELETED_AT_ONCE]
            if not self._deleted_together(some):
                for key in some:
                    self.delete(key)

    def _deleted_together(self, keys: Sequence[str]) -> bool:
        """Some services that speak S3 lack this call, or the checksum that boto3 sends with it."""
        objects = [{"Key": self._prefix + key} for key in keys]
        with self._errors():
            try:
                answer = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True})
            except ClientError:
                return False
        return not answer.get("Errors")

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise ServiceError(f"{self._title} failed: {error}") from None


def _client(timeout: int, attempts: int, **where: str | None) -> Any:
    # Several services that speak S3 refuse the checksums that boto3 adds by default, and our own digests do that job.
    # In the environment, since MLflow's client writes to the same service and takes no setting for it.
    os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    os.environ.setdefault("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
    config = Config(
        connect_timeout=4, read_timeout=timeout, retries={"mode": "standard", "total_max_attempts": attempts}
    )
    return boto3.client("s3", config=config, **where)


def _upload_arguments() -> dict[str, Any]:
    """What the bucket's policy asks of every write, such as an encryption header, as MLflow is told it."""
    try:
        arguments = json.loads(os.environ.get(_UPLOAD_ARGUMENTS) or "{}")
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise InputError(f'{_UPLOAD_ARGUMENTS} must be a JSON object, such as {{"ServerSideEncryption": "aws:kms"}}.')
    if unknown := sorted(arguments.keys() - set(S3Transfer.ALLOWED_UPLOAD_ARGS)):
        raise InputError(f"{_UPLOAD_ARGUMENTS} has {unknown[0]}, which is none of boto3's upload arguments.")
    if "SSECustomerKey" in arguments:
        raise InputError(
            f"{_UPLOAD_ARGUMENTS} has SSECustomerKey, and KServe could not read what is stored under it. "
            "Use ServerSideEncryption, with SSEKMSKeyId for a key of your own."
        )
    return arguments
