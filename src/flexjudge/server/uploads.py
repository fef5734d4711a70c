"""Media that a stranger sent."""

import io

from PIL import Image

from flexjudge.errors import InputError
from flexjudge.judge import limits
from flexjudge.judge.asks import Attachment, TooLargeError, from_data_url
from flexjudge.records.items import MediaKind

# Pillow knows dozens more. It hands EPS to Ghostscript, which can read this machine's files.
_IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")


def uploaded(name: str, kind: MediaKind, url: str) -> Attachment:
    attachment = from_data_url(name, url)
    if kind == "image":
        _check_header(attachment)
    return attachment


def _check_header(image: Attachment) -> None:
    """A few kilobytes can unpack to gigabytes, so the size is read before any pixel is."""
    too_large = TooLargeError(f"{image.name} is over the limit of {limits.IMAGE_PIXELS:,} pixels.")
    try:
        with Image.open(io.BytesIO(image.content), formats=_IMAGE_FORMATS) as opened:
            pixels = opened.width * opened.height
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except (OSError, ValueError, RuntimeError):
        raise InputError(f"{image.name} is not an image in one of {', '.join(_IMAGE_FORMATS)}.") from None
    if pixels > limits.IMAGE_PIXELS:
        raise too_large
