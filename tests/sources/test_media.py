"""Media looks and sounds to the judge as it does to a person, within limits."""

import base64
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from flexjudge.errors import InputError
from flexjudge.sources import media, urls
from flexjudge.sources.media import load_image
from tests.support import layouts
from tests.support.commands import cli, write_lines
from tests.support.endpoint import completion, endpoint, http_server


def flag():
    """Red on the left, white on the right."""
    image = Image.new("RGB", (64, 32), "white")
    image.paste("red", (0, 0, 32, 32))
    return image


def transparent(mode):
    image = Image.new("RGBA", (64, 32), (0, 0, 0, 0))
    image.paste((255, 0, 0, 255), (0, 0, 32, 32))
    return image if mode == "RGBA" else image.quantize()


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    flag().rotate(90, expand=True).save(path, exif=exif)


IMAGES = {
    "cmyk.jpg": lambda path: flag().convert("CMYK").save(path),
    "transparent.png": lambda path: transparent("RGBA").save(path),
    "palette.gif": lambda path: flag().quantize().save(path),
    "transparent palette.png": lambda path: transparent("P").save(path),
    "tourné.jpg": rotated,
}


@pytest.mark.parametrize("name", IMAGES)
def test_an_everyday_image_looks_as_it_does_to_a_person(name):
    IMAGES[name](name)
    seen = media.load_image(Path(name), 512)
    assert seen.size == (64, 32) and np.abs(np.asarray(seen, float) - np.asarray(flag(), float)).mean() < 4
    assert media.load_image(Path(name), 32).size == (32, 16)


@pytest.mark.parametrize(("rate", "channels"), [(48000, 2), (44100, 1), (8000, 1)])
def test_audio_keeps_its_pitch_length_and_loudness(rate, channels):
    layouts.write("a.wav", layouts.wav(rate, channels, hertz=440, seconds=1))
    samples = media.load_audio(Path("a.wav"))
    assert len(samples) == 16000 and np.abs(np.fft.rfft(samples)).argmax() == 440
    assert samples.max() == pytest.approx(0.5, abs=0.02)


def test_media_past_a_limit_is_refused():
    Image.new("1", (10000, 10000)).save("vast.png")
    with pytest.raises(InputError, match="exceeds limit"):
        media.load_image(Path("vast.png"), 512)
    layouts.write("long.wav", layouts.wav(1000, seconds=media.MAX_CLIP_SECONDS + 1))
    with pytest.raises(InputError, match="longer than the limit of 600 seconds"):
        media.load_audio(Path("long.wav"))


def test_a_url_is_fetched_only_when_allowed_and_only_media_is_sent_on(monkeypatch):
    fetched, sent = [], []

    def serve(handler, _):
        fetched.append(handler.path)
        return 200, layouts.png("red") if handler.path == "/a.png" else {"secret": 1}

    with http_server(serve) as site, endpoint(lambda request: sent.append(request) or completion("?")) as judge:

        def evaluate(name, *words, code):
            row = {"question": "q", "response_a": "a", "response_b": "b", "label": "a", "image": f"{site}/{name}"}
            return cli("evaluate", judge, "--suite", write_lines("s.jsonl", [row]), *words, code=code).err

        assert "line 1: image is a URL" in evaluate("a.png", code=2) and not fetched
        assert "cannot be read as an image" in evaluate("other", "--allow-urls", code=2) and not sent
        evaluate("a.png", "--allow-urls", code=0)
        assert fetched == ["/other", "/a.png"] and base64.b64encode(layouts.png("red")).decode() in str(sent)
        monkeypatch.setattr(urls, "MAX_BYTES", 5)
        assert "over the limit" in evaluate("large", "--allow-urls", code=2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright_even_where_another_tag_is_mistyped(orientation):
    tags = Image.Exif()
    tags[0x0112], tags[0x010F] = orientation, "maker"
    Image.radial_gradient("L").crop((0, 0, 24, 16)).convert("RGB").save("sound.jpg", exif=tags)
    # The maker's tag becomes that of the resolution, which must be a number.
    Path("odd.jpg").write_bytes(Path("sound.jpg").read_bytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02"))
    assert load_image(Path("odd.jpg"), 64).tobytes() == ImageOps.exif_transpose(Image.open("sound.jpg")).tobytes()
