"""Small copies of items and their media, for the report."""

import base64
import io
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from flexjudge.records.evidence import Exhibit, Thumbnail
from flexjudge.records.items import Media, Question
from flexjudge.sources import media as decoder

EDGE, FRAMES, SECONDS = 256, 4, 10


def exhibit(suite: str, item: Question) -> Exhibit:
    responses = {letter: shown.text for letter, shown in zip(ascii_lowercase, item.shown_responses(), strict=False)}
    places = {"question": "", "response a": "_a", "response b": "_b"}
    media = [
        Thumbnail(caption=caption, kind=medium.kind, data=_thumbnail(medium))
        for caption, suffix in places.items()
        for medium in item.media(suffix)
    ]
    return Exhibit(suite=suite, item=item.id, question=item.asked, responses=responses, media=media)


def _thumbnail(media: Media) -> str:
    match media.kind:
        case "image":
            return decoder.image_base64(decoder.load_image(media.path, EDGE), "JPEG")
        case "video":
            frames = decoder.load_video(media.path, EDGE // 2, FRAMES).frames
            strip = Image.new("RGB", (sum(frame.width + 2 for frame in frames), frames[0].height), "gray")
            for index, frame in enumerate(frames):
                strip.paste(frame, (index * (frame.width + 2), 0))
            return decoder.image_base64(strip, "JPEG")
        case "audio":
            samples = decoder.load_audio(media.path)[: SECONDS * decoder.SAMPLE_RATE]
            return base64.b64encode(_mp3_bytes(samples)).decode()


def _mp3_bytes(samples: NDArray[np.float32]) -> bytes:
    """Not Ogg, whose random serial number would give the same evidence another digest."""
    import soundfile

    buffer = io.BytesIO()
    soundfile.write(buffer, samples, decoder.SAMPLE_RATE, format="MP3")
    return buffer.getvalue()
