"""Files for media that came as bytes. Each lasts only while an item that shows it is being judged."""

import hashlib
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from flexjudge.errors import InputError
from flexjudge.judge.asks import Attachment
from flexjudge.records.items import Media, MediaKind

# Decoding takes memory by the pixel, so a hundred callers do not all decode at once.
_DECODED_AT_ONCE = 4


class Scratch:
    """Files are named after their content, so that items about one image share the work on it."""

    def __init__(self) -> None:
        self.path = Path()
        """The folder. It exists only while it holds a file, so a killed process seldom leaves one behind."""
        self._users: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._decoding = threading.Semaphore(_DECODED_AT_ONCE)

    @contextmanager
    def checked_file(self, kind: MediaKind, attachment: Attachment) -> Iterator[Path]:
        """Raises unless the medium decodes to its end."""
        from flexjudge.sources.media import check

        with self._file(attachment.content) as path:
            try:
                with self._decoding:
                    check(Media(kind, path))
            except InputError as error:
                raise InputError(str(error).replace(str(path), attachment.name)) from None
            except ImportError:
                raise
            except Exception as error:
                # Decoders fail on damaged bytes in more ways than they document.
                raise InputError(f"{attachment.name} cannot be read as {kind}: {error}") from None
            yield path

    @contextmanager
    def _file(self, content: bytes) -> Iterator[Path]:
        name = hashlib.sha256(content).hexdigest()[:32]
        with self._lock:
            if not self._users:
                self.path = Path(mkdtemp(prefix="flexjudge-"))
            if name not in self._users:
                (self.path / name).write_bytes(content)
            self._users[name] += 1
        try:
            yield self.path / name
        finally:
            self._release(name)

    def _release(self, name: str) -> None:
        with self._lock:
            self._users[name] -= 1
            if self._users[name] > 0:
                return
            del self._users[name]
            (self.path / name).unlink(missing_ok=True)
            if not self._users:
                self.path.rmdir()
