"""What a caller asks of a judge, in one form whether the judge runs in this process or behind a verdict server."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from flexjudge.errors import InputError
from flexjudge.judge.judging import Comparison, Ranking, Score
from flexjudge.judge.prompts import TEN, Scale
from flexjudge.records.items import MEDIA_KINDS, MediaKind

AskKind = Literal["compare", "score", "rank"]
AnyResult = Comparison | Score | Ranking

MEDIA_FIELDS: dict[str, MediaKind] = {kind + side: kind for side in ("", "_a", "_b") for kind in MEDIA_KINDS}
_PAIR_FIELDS = {f"{kind}_{side}" for kind in ("response", *MEDIA_KINDS) for side in "ab"}
_SHARED_FIELDS = {"id", "question", "context", "rubric", "reference", "smiles", "votes", *MEDIA_KINDS}
_OWN_FIELDS = {"compare": _PAIR_FIELDS, "score": {"response", "scale"}, "rank": {"responses"}}

DATA_URL = r"^data:[^,]*;base64,"


class TooLargeError(InputError):
    """The item is well formed, but more than the model reads or the server takes."""


class NoSpaceError(InputError):
    """The item is sound, but its media could not be written to the temporary folder. It may pass another time."""

    exit_code = 1


ITEM_ERRORS: dict[int, type[InputError]] = {413: TooLargeError, 507: NoSpaceError, 422: InputError}
"""By the HTTP status that stands for each, the most general last."""

Outcome = AnyResult | InputError
"""One bad item fails alone, so its error stands in the place of its result."""


@dataclass(frozen=True)
class Attachment:
    name: str
    """For messages: the file that it came from, or else its field."""
    content: bytes


@dataclass(frozen=True)
class Ask:
    """It holds media as bytes, so nothing that handles it has a path or a URL to open."""

    task: AskKind
    texts: Mapping[str, Any]
    media: Mapping[str, Sequence[Attachment]]
    votes: int = 1
    scale: Scale = TEN


def task_of(fields: Mapping[str, Any]) -> AskKind:
    if "responses" in fields:
        return "rank"
    return "compare" if fields.keys() & _PAIR_FIELDS else "score"


def fields_of(task: AskKind) -> set[str]:
    return _SHARED_FIELDS | _OWN_FIELDS[task]


def unknown_fields(task: AskKind, fields: Mapping[str, Any]) -> set[str]:
    return fields.keys() - fields_of(task)


def ask_of(fields: Mapping[str, Any], task: AskKind | None = None) -> Ask:
    """From a Python caller's arguments, whose media may be files on this machine."""
    given = {name: value for name, value in fields.items() if value is not None}
    task = task or task_of(given)
    if unknown := unknown_fields(task, given):
        raise InputError(f"The item has {min(unknown)}, which {task} does not take.")
    votes = given.pop("votes", 1)
    if votes < 1:
        raise InputError("votes must be at least 1.")
    low, high = given.pop("scale", TEN)
    media = {field: _attachments(field, given.pop(field)) for field in MEDIA_FIELDS if field in given}
    return Ask(task, given, media, votes, (low, high))


def from_data_url(name: str, url: str) -> Attachment:
    try:
        return Attachment(name, base64.b64decode(url.partition(",")[2], validate=True))
    except ValueError:
        raise InputError(f"{name} is not valid base64.") from None


def _attachments(field: str, value: Any) -> list[Attachment]:
    if isinstance(value, str) and not value.strip():
        return []
    is_one = isinstance(value, str | Path | bytes | bytearray | Mapping) or _is_pil_image(value)
    try:
        entries = [value] if is_one else list(value)
    except TypeError:
        entries = [value]
    return [_attachment(field, entry) for entry in entries]


def _attachment(field: str, value: Any) -> Attachment:
    match value:
        case bytes() | bytearray():
            return Attachment(field, bytes(value))
        case str() if re.match(DATA_URL, value):
            return from_data_url(field, value)
        case str() if re.match(r"\s*https?://", value, re.IGNORECASE):
            raise InputError(f"{field} is a URL, and those are not fetched. Download it, and pass the bytes.")
        case str() | Path() if Path(value).is_file():
            return Attachment(str(value), Path(value).read_bytes())
        case str() | Path():
            raise InputError(f"{field}: there is no file {value}.")
        # How `datasets` holds a medium that it has not decoded.
        case {"bytes": bytes() as content} | {"path": str() as content}:
            return _attachment(field, content)
        case _ if _is_pil_image(value):
            return Attachment(field, _encoded(value))
        case _:
            raise InputError(f"{field} must be a path, bytes, a data URL or a PIL image, not {type(value).__name__}.")


def _is_pil_image(value: Any) -> bool:
    # Not by its class, since calling a verdict server must not need Pillow.
    return hasattr(value, "getbands")


def _encoded(image: Any) -> bytes:
    """Lossless, and with the tag that says which way is up."""
    buffer = io.BytesIO()
    if image.mode in ("I", "F", "I;16B", "I;16L"):
        # PNG cannot hold these, and converting them would clip their values.
        image.save(buffer, "TIFF")
        return buffer.getvalue()
    storable = image if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else image.convert("RGB")
    storable.save(buffer, "PNG", exif=image.getexif(), compress_level=1)
    return buffer.getvalue()
