"""How an image is sent to an endpoint."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont, PngImagePlugin

from flexjudge.models.backend import Prompt
from flexjudge.models.endpoint.messages import ChatWriter
from flexjudge.params.judge import MediaParams
from flexjudge.records.items import Media
from flexjudge.sources.media import load_image

MOST_BYTES = 400_000


def sent(path, **options):
    """The size of the whole request, and the image's file."""
    fields = ChatWriter(MediaParams(), **options).fields(Prompt((Media("image", Path(path)), "Which?")))
    return len(json.dumps(fields)), base64.b64decode(
        fields["messages"][0]["content"][0]["image_url"]["url"].split(",")[1]
    )


def errors(path, data):
    """How far each pixel that arrives is from the one that a model in this process is given."""
    return np.abs(
        np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), int) - np.asarray(load_image(Path(path), 1280))
    )


def grain(size, spread=40):
    """Fine detail everywhere, as in gravel, which is the worst case for JPEG."""
    pixels = np.random.default_rng(0).normal(128, spread, (size[1], size[0], 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def page(size, letters, ink="black"):
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(letters)
    for line, top in enumerate(range(0, size[1], 2 * letters)):
        draw.text((letters, top), f"Invoice {line}: 38 parts at 6.80, due in {line * 7} days. " * 2, ink, font)
    return image


def test_a_twelve_megapixel_photo_costs_at_most_0_4_mb(shared_data):
    photos = sorted((shared_data / "faithful_captions/photos").iterdir())[:48]
    whole = Image.new("RGB", (4000, 3000))
    for n, photo in enumerate(photos):
        whole.paste(Image.open(photo).resize((500, 500)), (n % 8 * 500, n // 8 * 500))
    whole.save("photo.jpg", quality=95)
    size, data = sent("photo.jpg")
    assert size <= MOST_BYTES and errors("photo.jpg", data).mean() < 8


@pytest.mark.parametrize("name", ["gravel.jpg", "gravel.png"])
def test_so_does_a_square_of_the_finest_detail_in_any_format(name):
    grain((1300, 1300)).save(name, quality=95, compress_level=0)
    size, data = sent(name)
    assert size <= MOST_BYTES and Image.open(io.BytesIO(data)).size == (1280, 1280)


@pytest.mark.parametrize(("mode", "quality"), [("RGB", 40), ("RGB", 75), ("RGB", 95), ("L", 75)])
def test_a_jpeg_that_needs_no_shrinking_keeps_its_size_and_its_pixels(mode, quality):
    grain((40, 30)).resize((400, 300)).convert(mode).save("a.jpg", quality=quality)
    _, data = sent("a.jpg")
    assert len(data) <= Path("a.jpg").stat().st_size and errors("a.jpg", data).mean() < 1


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "cmyk.jpg"])
def test_metadata_stays_here_and_the_picture_arrives_upright(name):
    exif, notes = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "private"})
    notes.add_text("Author", "private")
    extras = dict.fromkeys(("comment", "xmp", "icc_profile"), b"private")
    grain((40, 30)).convert("CMYK" if "cmyk" in name else "RGB").save(name, exif=exif, pnginfo=notes, **extras)
    _, data = sent(name)
    arrived = Image.open(io.BytesIO(data))
    assert b"private" not in data and not {"exif", "icc_profile"} & arrived.info.keys() and arrived.size == (30, 40)


def test_text_and_line_art_arrive_pixel_for_pixel():
    image = page((1280, 800), 12, "red")
    ImageDraw.Draw(image).line((0, 0, 1280, 800), "blue")
    image.save("page.png")
    assert not errors("page.png", sent("page.png")[1]).any()


def test_small_print_in_a_photo_keeps_every_stroke():
    page((2600, 2000), 26).save("page.jpg", quality=92)
    size, data = sent("page.jpg")
    # Ink and paper are 255 apart.
    assert size <= MOST_BYTES and errors("page.jpg", data).max() < 64


def test_an_engine_of_our_own_gets_the_pixels_that_it_was_gated_on():
    grain((40, 30)).save("a.jpg")
    assert not errors("a.jpg", sent("a.jpg", exact=True)[1]).any()
