"""Files for media that came as bytes. Each lasts only while an item that shows it is being judged."""

import hashlib
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from flexjudge.errors import InputError
from flexjudge.records.items import Media, MediaKind
from flexjudge.serving.asks import Attachment

# Decoding takes memory by the pixel, so a hundred callers do not all decode at once.
_DECODED_AT_ONCE = 4


class Scratch:
    """Files are named after their content, so that items about one image share the work on it."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="flexjudge-")
        self.path = Path(self._folder.name)
        self._users: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._decoding = threading.Semaphore(_DECODED_AT_ONCE)

    @contextmanager
    def checked_file(self, kind: MediaKind, attachment: Attachment) -> Iterator[Path]:
        """Raises unless the medium decodes to its end."""
        from flexjudge.judge.media import check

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
        path = self.path / hashlib.sha256(content).hexdigest()[:32]
        with self._lock:
            if path.name not in self._users:
                path.write_bytes(content)
            self._users[path.name] += 1
        try:
            yield path
        finally:
            with self._lock:
                self._users[path.name] -= 1
                if not self._users[path.name]:
                    del self._users[path.name]
                    path.unlink()
