"""A store in an S3 bucket. Credentials and the endpoint come from the usual AWS settings."""

import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from flexjudge.errors import RefusedError, ServiceError
from flexjudge.store import CHUNK_BYTES

# Parts are read from disk as they are sent, so memory does not grow with the file.
_TRANSFER = TransferConfig(multipart_threshold=64 << 20, multipart_chunksize=64 << 20, max_concurrency=4)
_DELETED_AT_ONCE = 1000
_CONFLICT_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_PROOF = "conditional-writes"
"""An empty object that is written twice, to show that the service refuses the second write."""


class S3Store:
    def __init__(self, location: str) -> None:
        self._location = location.rstrip("/")
        self._bucket, _, prefix = self._location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._is_proved = False
        with self._errors():
            # An impatient first call reports a service that is down within seconds. Transfers may then take their time.
            _client(timeout=8, attempts=2).head_bucket(Bucket=self._bucket)
            self._client = _client(timeout=60, attempts=4)

    def uri(self, key: str) -> str:
        return f"{self._location}/{key}"

    def path(self, key: str) -> None:
        return None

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
            self._client.put_object(**self._at(key), Body=data)

    def create(self, key: str, data: bytes) -> bool:
        if not self._is_proved and self._created(_PROOF, b"") and self._created(_PROOF, b""):
            raise RefusedError(
                f"The S3 store {self._location} ignores If-None-Match, so one release could overwrite another. "
                "Use a service that has conditional writes."
            )
        self._is_proved = True
        return self._created(key, data)

    def _created(self, key: str, data: bytes) -> bool:
        writer = uuid.uuid4().hex
        with self._errors():
            for pause in _CONFLICT_PAUSES:
                try:
                    self._client.put_object(**self._at(key), Body=data, IfNoneMatch="*", Metadata={"writer": writer})
                    return True
                except ClientError as error:
                    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                    if status == HTTPStatus.PRECONDITION_FAILED:
                        # A retry after a lost response collides with our own first attempt.
                        return writer in self._client.head_object(**self._at(key))["Metadata"].values()
                    if status != HTTPStatus.CONFLICT:
                        raise
                # Another write to the key is under way, and may yet fail.
                time.sleep(pause)
        raise ServiceError(f"Every write to {self.uri(key)} met another that was under way. Run the command again.")

    def upload(self, key: str, path: Path) -> None:
        with self._errors():
            self._client.upload_file(str(path), self._bucket, self._prefix + key, Config=_TRANSFER)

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
            raise ServiceError(f"The S3 store {self._location} failed: {error}") from None


def _client(timeout: int, attempts: int) -> Any:
    config = Config(
        connect_timeout=4, read_timeout=timeout, retries={"mode": "standard", "total_max_attempts": attempts}
    )
    # MLflow reads the same objects, and prefers its own variable.
    return boto3.client("s3", endpoint_url=os.environ.get("MLFLOW_S3_ENDPOINT_URL") or None, config=config)
