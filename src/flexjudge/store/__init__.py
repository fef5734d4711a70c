"""Where checkpoints, evidence and the release log are kept: a folder, or a bucket on S3, GCS or Azure."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

CHUNK_BYTES = 1 << 20


class Store(Protocol):
    """Objects under `/`-separated keys. Each appears whole or not at all."""

    def uri(self, key: str) -> str: ...

    def sizes(self, prefix: str) -> dict[str, int]:
        """The size of every object under a folder, by its name within that folder."""

    def names(self, prefix: str, after: str = "") -> list[str]:
        """The objects and folders directly in a folder whose names sort after `after`, in that order."""

    def chunks(self, key: str) -> Iterator[bytes]:
        """An object's bytes, piece by piece. Raises FileNotFoundError where there is none."""

    def write(self, key: str, data: bytes) -> None: ...

    def create(self, key: str, data: bytes) -> bool:
        """Write only if the key is absent. Of several callers, exactly one gets True."""

    def upload(self, key: str, path: Path) -> None: ...

    def delete(self, key: str) -> None: ...

    def delete_all(self, keys: Sequence[str]) -> None:
        """As quickly as the store allows, and in no order."""

    def path(self, key: str) -> Path | None:
        """Where the key is on this machine, if it is."""


def read(store: Store, key: str) -> bytes:
    return b"".join(store.chunks(key))
