"""What the stores on S3, GCS and Azure have in common."""

import uuid
from abc import ABC, abstractmethod

from flexjudge.errors import RefusedError

WRITER = "writer"
"""The field of an object's metadata that says which call created it."""
_PROOF = "conditional-writes"
"""An empty object that is written twice, to show that the service refuses the second write."""


class Bucket(ABC):
    def __init__(self, location: str, service: str, condition: str) -> None:
        """`condition` is the header with which this service is asked to write only what is absent."""
        self._location, self._condition = location.rstrip("/"), condition
        self._bucket, _, prefix = self._location.partition("://")[2].partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._title = f"The {service} store {self._location}"
        self._is_proved = False

    def uri(self, key: str) -> str:
        return f"{self._location}/{key}"

    def path(self, key: str) -> None:
        return None

    def create(self, key: str, data: bytes) -> bool:
        if not self._is_proved and self._created(_PROOF, b"") and self._created(_PROOF, b""):
            raise RefusedError(
                f"{self._title} ignores {self._condition}, so one release could overwrite another. "
                "Use a service that has conditional writes. GCS has them at gs://, and not at s3://."
            )
        self._is_proved = True
        return self._created(key, data)

    def _created(self, key: str, data: bytes) -> bool:
        """A retry after a lost response collides with its own first attempt, so each write says whose it is."""
        writer = uuid.uuid4().hex
        return self._put_if_absent(key, data, writer) or self._writer_of(key) == writer

    @abstractmethod
    def _put_if_absent(self, key: str, data: bytes, writer: str) -> bool: ...

    @abstractmethod
    def _writer_of(self, key: str) -> str | None: ...
