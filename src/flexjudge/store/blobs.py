"""A store on Google Cloud Storage or Azure Blob, through obstore, which finds the credentials.

S3 stays with boto3, since obstore reads none of AWS's profiles, and cannot send all of MLflow's upload arguments.
"""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import AzureStore, GCSStore

from flexjudge.errors import InputError, ServiceError
from flexjudge.store import CHUNK_BYTES
from flexjudge.store.addresses import azure_settings
from flexjudge.store.bucket import WRITER, Bucket

# Parts are read from disk as they are sent, so memory does not grow with the file.
_PART_BYTES, _PARTS_AT_ONCE = 8 << 20, 4
# GCS's limit. Azure's is higher.
_MOST_PARTS = 10_000
_DELETED_AT_ONCE = 16


class BlobStore(Bucket):
    def __init__(self, location: str, account: str | None = None) -> None:
        """`account` takes the place of the Azure storage account that the environment names."""
        self._kind: type[AzureStore | GCSStore]
        if location.startswith("az://"):
            super().__init__(location, "Azure", "If-None-Match")
            self._kind, self._settings = AzureStore, azure_settings(account)
        else:
            super().__init__(location, "GCS", "x-goog-if-generation-match")
            self._kind, self._settings = GCSStore, {}
        with self._errors():
            # An impatient first call reports a service that is down within seconds. Transfers may then take their time.
            # It also proves that the bucket is there, since a missing one answers a read as a missing object does.
            self._connect(silence=8, retries=1).list_with_delimiter(f"{self._prefix}reachable")
            self._client = self._connect(silence=120, retries=6)

    def sizes(self, prefix: str) -> dict[str, int]:
        folder = f"{self._prefix}{prefix}/"
        with self._errors():
            listed = self._client.list(folder).collect()
        # A console makes an empty object for a folder, and obstore lists that without its slash.
        folders = {str(parent) for entry in listed for parent in PurePosixPath(entry["path"]).parents}
        files = (e for e in listed if e["path"].startswith(folder) and (e["size"] or e["path"] not in folders))
        return {entry["path"].removeprefix(folder): entry["size"] for entry in files}

    def names(self, prefix: str, after: str = "") -> list[str]:
        folder = f"{self._prefix}{prefix}/"
        with self._errors():
            listed = self._client.list_with_delimiter(folder)
        keys = [*listed["common_prefixes"], *(entry["path"] for entry in listed["objects"])]
        return sorted({name for key in keys if key.startswith(folder) and (name := key.removeprefix(folder)) > after})

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._errors(), suppress(FileNotFoundError):
            yield from map(bytes, self._client.get(self._prefix + key).stream(CHUNK_BYTES))
            return
        raise FileNotFoundError(self.uri(key))

    def write(self, key: str, data: bytes) -> None:
        with self._errors():
            self._client.put(self._prefix + key, data, use_multipart=False)

    def upload(self, key: str, path: Path) -> None:
        part = max(_PART_BYTES, path.stat().st_size // _MOST_PARTS + 1)
        with self._errors():
            self._client.put(self._prefix + key, path, chunk_size=part, max_concurrency=_PARTS_AT_ONCE)

    def delete(self, key: str) -> None:
        with self._errors(), suppress(FileNotFoundError):
            self._client.delete(self._prefix + key)

    def delete_all(self, keys: Sequence[str]) -> None:
        """Not obstore's own call for many, which stops at the first that another process has deleted."""
        with ThreadPoolExecutor(_DELETED_AT_ONCE) as pool:
            list(pool.map(self.delete, keys))

    def _put_if_absent(self, key: str, data: bytes, writer: str) -> bool:
        with self._errors(), suppress(AlreadyExistsError):
            self._client.put(self._prefix + key, data, mode="create", attributes={WRITER: writer})
            return True
        return False

    def _writer_of(self, key: str) -> str | None:
        with self._errors():
            return self._client.get(self._prefix + key, options={"head": True}).attributes.get(WRITER)

    def _connect(self, silence: int, retries: int) -> AzureStore | GCSStore:
        options: dict[str, Any] = {
            "config": self._settings,
            "client_options": {
                # Only an endpoint that the user has named can be plain HTTP.
                "allow_http": True,
                "connect_timeout": timedelta(seconds=4),
                "read_timeout": timedelta(seconds=silence),
                # By default a whole download has 30 seconds.
                "timeout": timedelta(days=1),
            },
            # GCS takes one write a second to an object, so the pauses must add up to several.
            "retry_config": {
                "max_retries": retries,
                "retry_timeout": timedelta(hours=1),
                "backoff": {"init_backoff": timedelta(seconds=0.5), "max_backoff": timedelta(seconds=8), "base": 2},
            },
        }
        try:
            return self._kind(self._bucket, **options)
        except (BaseError, ValueError) as error:
            raise InputError(f"{self._title} cannot use its credentials or settings: {_cause(error)}") from None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError, ValueError) as error:
            raise ServiceError(f"{self._title} failed: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """obstore appends a dump of the error, and only that says why a connection failed."""
    summary, _, dump = " ".join(str(error).split()).partition(" Debug source:")
    if "InvalidCertificate" in dump:
        return f"{summary}: its certificate is not trusted. For a private authority, set SSL_CERT_FILE."
    why = re.search(r'message: "([^"]+)"|source: (TimedOut)', dump)
    return f"{summary}: {why[1] or why[2]}" if why else summary
