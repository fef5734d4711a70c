"""An image as a data URL. A photo needs JPEG to be small, and text and line art are sharpest as PNG."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image, JpegImagePlugin

from flexjudge.records.files import reading

# For each pixel of the largest square that may be sent. At an edge of 1,280 that is 0.39 MB in base64.
_BYTES_A_PIXEL = 0.178
# A small picture costs little as it is, and has no detail to spare.
_ALWAYS_ALLOWED_BYTES = 100_000
# The first keeps the colour of every pixel, which thin red or blue print needs.
_FINE = ({"quality": 90, "subsampling": 0}, {"quality": 85})
_COARSE = tuple({"quality": quality} for quality in (75, 65, 50, 35, 20))


def exact_url(image: Image.Image) -> str:
    return _url("png", _encoded(image, "png"))


def compact_url(image: Image.Image, source: Path, edge: int) -> str:
    """The most faithful form that is small enough. `image` was decoded from `source`, and fits within `edge`."""
    allowed = max(_BYTES_A_PIXEL * edge**2, _ALWAYS_ALLOWED_BYTES)
    for kind, options, limit in _forms(image, source, allowed):
        data = _tightly_encoded(image, kind, options)
        if len(data) <= limit:
            break
    return _url(kind, data)


def _forms(image: Image.Image, source: Path, allowed: float) -> Iterator[tuple[str, dict[str, Any], float]]:
    """Each format with its options and the most bytes that it may take, the best first."""
    fine = allowed
    with reading(source), Image.open(source) as file:
        if isinstance(file, JpegImagePlugin.JpegImageFile):
            fine = min(allowed, source.stat().st_size)
            own = {"qtables": file.quantization, "subsampling": JpegImagePlugin.get_sampling(file)}
            # Under its own tables, a JPEG that was not shrunk loses next to nothing more.
            first = [("jpeg", own, allowed)] if max(file.size) == max(image.size) else []
        else:
            first = [("png", {}, allowed)]
    yield from first
    yield from (("jpeg", options, fine) for options in _FINE)
    yield from (("jpeg", options, allowed) for options in _COARSE)


def _encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    """Pillow would carry a comment and a colour profile over from the file."""
    buffer = io.BytesIO()
    image.save(buffer, kind, comment=None, icc_profile=None, **options)
    return buffer.getvalue()


def _tightly_encoded(image: Image.Image, kind: str, options: dict[str, Any]) -> bytes:
    """Pillow fails to optimize a JPEG that takes over a byte for each pixel."""
    data = _encoded(image, kind, **options)
    can_be_optimized = kind == "jpeg" and len(data) < image.width * image.height
    return _encoded(image, kind, optimize=True, **options) if can_be_optimized else data


def _url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
