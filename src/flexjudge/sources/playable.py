"""Media in a form that a browser can show. Most files already are, and the rest are converted."""

import io
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from flexjudge.records.files import reading
from flexjudge.records.items import Media
from flexjudge.sources.media import is_deep, load_audio, load_image, load_video, open_clip, wav_bytes

_EDGE = 1600
_VIDEO_EDGE = 960
_MILLISECOND = Fraction(1, 1000)
_IMAGES = {"JPEG": "image/jpeg", "PNG": "image/png", "GIF": "image/gif", "WEBP": "image/webp"}
# By FFmpeg's name of the container: its media subtype, and the codecs that browsers play in it.
_CLIPS = {
    "mov": ("mp4", {"h264", "aac", "mp3"}),
    "matroska": ("webm", {"vp8", "vp9", "av1", "opus", "vorbis"}),
    "mp3": ("mpeg", {"mp3"}),
    "wav": ("wav", {"pcm_s16le", "pcm_s24le", "pcm_f32le"}),
    "flac": ("flac", {"flac"}),
    "ogg": ("ogg", {"opus", "vorbis"}),
}


@dataclass(frozen=True)
class Playable:
    content_type: str
    """It goes by what the file holds, never by its name, so no file can pass for a web page."""
    content: Path | bytes

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()


def playable(media: Media) -> Playable:
    if media.kind == "image":
        return _image(media.path)
    with open_clip(media.path, media.kind) as container:
        subtype, codecs = _CLIPS.get(container.format.name.partition(",")[0], ("", set()))
        streams = [*container.streams.audio, *(container.streams.video if media.kind == "video" else ())]
        if all(stream.codec_context.codec.canonical_name in codecs for stream in streams):
            return Playable(f"{media.kind}/{subtype}", media.path)
    if media.kind == "video":
        return Playable("video/webm", _as_webm(media.path))
    return Playable("audio/wav", wav_bytes(load_audio(media.path)))


def _image(path: Path) -> Playable:
    with reading(path), path.open("rb") as file, suppress(OSError, KeyError, Image.DecompressionBombError):
        image = Image.open(file, formats=list(_IMAGES))
        # A browser would show 12 bits in 16 as black.
        if not is_deep(image):
            return Playable(_IMAGES[image.format or ""], path)
    buffer = io.BytesIO()
    load_image(path, _EDGE).save(buffer, "PNG", compress_level=1)
    return Playable("image/png", buffer.getvalue())


def _as_webm(path: Path) -> bytes:
    import av

    width, height = load_video(path, _VIDEO_EDGE, 1).frames[0].size
    buffer = io.BytesIO()
    with open_clip(path, "video") as source, av.open(buffer, "w", format="webm") as target:
        rate = source.streams.video[0].guessed_rate or Fraction(25)
        video = target.add_stream("libvpx", rate=rate, options={"deadline": "realtime", "cpu-used": "8", "b": "2M"})
        assert isinstance(video, av.VideoStream)
        video.width, video.height, video.codec_context.time_base = width, height, _MILLISECOND
        sound = target.add_stream("libopus", rate=48_000) if source.streams.audio else None
        start, shown_at = (source.start_time or 0) / av.time_base, -1
        for frame in source.decode(source.streams.video[0], *source.streams.audio[:1]):
            if isinstance(frame, av.VideoFrame):
                upright = np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
                picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(upright, np.uint8), format="rgb24")
                due = shown_at + 1000 / rate if frame.time is None else 1000 * (frame.time - start)
                shown_at = max(shown_at + 1, round(due))
                picture.pts, picture.time_base = shown_at, _MILLISECOND
                target.mux(video.encode(picture))
            elif sound and isinstance(frame, av.AudioFrame):
                frame.pts = None
                target.mux(sound.encode(frame))
        target.mux(video.encode(None) + (sound.encode(None) if sound else []))
    return buffer.getvalue()
