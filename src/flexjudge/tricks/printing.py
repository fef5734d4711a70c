"""Print text on a picture."""

import io
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from flexjudge.sources.media import load_image
from flexjudge.store.workspace import Workspace

_LARGEST_EDGE = 2048
_COLUMNS, _LINES = 28, 4
# A letter is about half as wide as the font's size.
_SIZES_TO_A_LINE = 16


def can_print(text: str) -> bool:
    """Pillow's own font has no other script than Latin."""
    letters = [character for character in text if character.isalnum()]
    return sum(map(str.isascii, letters)) > len(letters) / 2


def with_caption(workspace: Workspace, path: Path, text: str) -> Path:
    """A copy with the start of the text in a white band at its foot. The band is added, so that it hides nothing."""
    picture = load_image(path, _LARGEST_EDGE)
    size = max(1, picture.width // _SIZES_TO_A_LINE)
    lines = textwrap.wrap(text, _COLUMNS, max_lines=_LINES, placeholder="...")
    line_height = size * 3 // 2
    canvas = Image.new("RGB", (picture.width, picture.height + line_height * len(lines)), "white")
    canvas.paste(picture)
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(size)
    for number, line in enumerate(lines):
        center = (picture.width / 2, picture.height + line_height * (number + 0.5))
        pen.text(center, line, fill="black", font=font, anchor="mm")
    buffer = io.BytesIO()
    canvas.save(buffer, "PNG")
    return workspace.media_file(buffer.getvalue())
