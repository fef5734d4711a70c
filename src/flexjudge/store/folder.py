"""A store in a folder."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from flexjudge.records.files import PARTIAL, aside, writing
from flexjudge.store import CHUNK_BYTES


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def uri(self, key: str) -> str:
        return self.path(key).as_uri()

    def path(self, key: str) -> Path:
        return self._root / key

    def sizes(self, prefix: str) -> dict[str, int]:
        # Not `rglob`, which takes a folder that it may not read for an empty one.
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        root = self.path(prefix)
        paths = (Path(folder, name) for folder, _, names in os.walk(root, onerror=fail) for name in names)
        sizes = {}
        for path in paths:
            # Another process may delete a file that has been listed.
            with suppress(FileNotFoundError):
                if path.suffix != PARTIAL:
                    sizes[path.relative_to(root).as_posix()] = path.stat().st_size
        return sizes

    def names(self, prefix: str, after: str = "") -> list[str]:
        try:
            names = [path.name for path in self.path(prefix).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(name for name in names if name > after and not name.endswith(PARTIAL))

    def chunks(self, key: str) -> Iterator[bytes]:
        with self.path(key).open("rb") as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    def write(self, key: str, data: bytes) -> None:
        with writing(self.path(key)) as file:
            file.write(data)

    def create(self, key: str, data: bytes) -> bool:
        draft = aside(self.path(key))
        try:
            with writing(draft) as file:
                file.write(data)
            self.path(key).hardlink_to(draft)
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        return True

    def upload(self, key: str, path: Path) -> None:
        with path.open("rb") as source, writing(self.path(key)) as file:
            shutil.copyfileobj(source, file, CHUNK_BYTES)

    def delete(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)

    def delete_all(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.delete(key)
