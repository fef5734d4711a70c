"""Files for media that came as bytes. Each lasts only while an item that shows it is being judged."""

import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from flexjudge.errors import InputError
from flexjudge.judge.asks import Attachment, NoSpaceError
from flexjudge.records.files import medium_name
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

        with self._file(attachment) as path:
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

    def unnamed_in(self, message: str) -> str:
        """A message for a caller, who has no business with where the files are."""
        return message.replace(f"{self.path}/", "") if self.path.name else message

    @contextmanager
    def _file(self, attachment: Attachment) -> Iterator[Path]:
        name = medium_name(attachment.content)
        with self._lock:
            if name not in self._users:
                self._write(name, attachment)
            self._users[name] += 1
        try:
            yield self.path / name
        finally:
            with self._lock:
                self._users[name] -= 1
                if not self._users[name]:
                    del self._users[name]
                    self._remove(name)

    def _write(self, name: str, attachment: Attachment) -> None:
        try:
            if not self.path.name:
                self.path = Path(mkdtemp(prefix="flexjudge-"))
            (self.path / name).write_bytes(attachment.content)
        except OSError as error:
            if self.path.name:
                self._remove(name)
            raise NoSpaceError(
                f"{attachment.name} could not be written to the temporary folder: {error.strerror}. "
                "Free some space there, or set TMPDIR where the judge runs."
            ) from None

    def _remove(self, name: str) -> None:
        """Never raises, since whoever is the last to leave may not be the one at fault."""
        with suppress(OSError):
            (self.path / name).unlink()
        if not self._users:
            shutil.rmtree(self.path, ignore_errors=True)
            self.path = Path()
