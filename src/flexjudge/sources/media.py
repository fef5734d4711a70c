"""Decode images, video and audio as a person would see and hear them."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from flexjudge.errors import InputError
from flexjudge.params.judge import MediaParams
from flexjudge.records.items import Media

if TYPE_CHECKING:
    from av.container import InputContainer

SAMPLE_RATE = 16_000
MAX_CLIP_SECONDS = 600
_SMALLEST = 16
# White as a float, and in 8 to 16 bits. Values that fit none, or use little of their range, are stretched.
_WHITES, _LEAST_CONTRAST = (1, 255, 1023, 4095, 16383, 65535), 1 / 8

# By the value of EXIF's orientation tag.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Python's warning filters belong to the process, so threads take turns to change them.
_WARNINGS = Lock()

# Containers only. Playlist formats would make FFmpeg open whatever files and URLs they list.
_CONTAINERS = "mov,matroska,avi,gif,mpeg,mpegts,ogg,wav,flac,mp3,aac,aiff"


@dataclass(frozen=True)
class Clip:
    """Frames spread evenly over a video."""

    frames: list[Image.Image]
    seconds: float

    @property
    def pixels(self) -> NDArray[np.uint8]:
        return np.stack([np.asarray(frame) for frame in self.frames])

    @property
    def metadata(self) -> dict[str, Any]:
        """As transformers and vLLM take it, so that a model knows the time between frames."""
        count = len(self.frames)
        return {
            "total_num_frames": count,
            "fps": count / self.seconds,
            "duration": self.seconds,
            "frames_indices": list(range(count)),
        }


def decode(media: Media, params: MediaParams) -> Any:
    match media.kind:
        case "image":
            return load_image(media.path, params.image_edge)
        case "video":
            return load_video(media.path, params.image_edge, params.video_frames)
        case "audio":
            return load_audio(media.path)


def check(media: Media) -> None:
    """Raise unless the file decodes to its end."""
    if not media.path.is_file():
        raise InputError(f"there is no file {media.path}. Media paths are relative to the file.")
    decode(media, MediaParams(image_edge=_SMALLEST, video_frames=1))


def load_image(path: Path, edge: int) -> Image.Image:
    """Upright, in RGB, on white where it is transparent, and no larger than `edge`."""
    with open_image(path) as file:
        # JPEG can skip detail that the shrinking would throw away.
        file.draft(None, (2 * edge, 2 * edge))
        upright = _upright(file)
    if is_deep(upright):
        upright = Image.fromarray(_in_eight_bits(np.asarray(upright)))
    image = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA")).convert("RGB")
    image.thumbnail((edge, edge), Image.Resampling.LANCZOS)
    return image


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    try:
        with _WARNINGS, warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            file = Image.open(path)
        with file:
            yield file
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from None


def is_deep(image: Image.Image) -> bool:
    """Whether it has 16 or 32 bits for each pixel's one value."""
    return image.mode.startswith(("I", "F"))


def _in_eight_bits(deep: NDArray[Any]) -> NDArray[np.uint8]:
    """A file of 16 or 32 bits does not say how many of them its sensor filled, so the values must tell."""
    values = deep.astype(np.float32)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    white = next((usual for usual in _WHITES if high <= usual), None)
    if white and low >= 0 and (low == high or high - low >= white * _LEAST_CONTRAST):
        low, high = 0, white
    scaled = (np.nan_to_num(values, nan=low, posinf=high, neginf=low) - low) * (255 / (high - low or 1))
    return np.asarray(scaled.round().clip(0, 255), np.uint8)


def _upright(file: Image.Image) -> Image.Image:
    """Not `ImageOps.exif_transpose`, which writes every tag back and so fails on one that a camera mistyped."""
    file.load()
    turn = _TURNS.get(file.getexif().get(ExifTags.Base.Orientation, 1))
    return file.copy() if turn is None else file.transpose(turn)


def load_video(path: Path, edge: int, count: int) -> Clip:
    with open_clip(path, "video") as container:
        total = sum(1 for packet in container.demux(video=0) if packet.size)
    with open_clip(path, "video") as container:
        wanted = {int((index + 0.5) * total / count) for index in range(count)}
        frames = []
        for index, frame in enumerate(container.decode(video=0)):
            if index in wanted:
                frames.append(Image.fromarray(frame.to_ndarray(format="rgb24")).rotate(frame.rotation, expand=True))
                frames[-1].thumbnail((edge, edge), Image.Resampling.LANCZOS)
        if not frames:
            raise InputError(f"{path} has no video frames.")
        return Clip(frames, total / float(container.streams.video[0].guessed_rate or 1))


def load_audio(path: Path) -> NDArray[np.float32]:
    """Mono, at `SAMPLE_RATE`."""
    import av

    resampler = av.AudioResampler(format="s16", layout="mono", rate=SAMPLE_RATE)
    with open_clip(path, "audio") as container:
        pieces = [piece for frame in container.decode(audio=0) for piece in resampler.resample(frame)]
    if not pieces:
        raise InputError(f"{path} has no sound.")
    samples = np.concatenate([piece.to_ndarray()[0] for piece in pieces + resampler.resample(None)])
    return np.asarray(samples / 32768, np.float32)


def image_base64(image: Image.Image, kind: str) -> str:
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return base64.b64encode(buffer.getvalue()).decode()


def wav_bytes(samples: NDArray[np.float32]) -> bytes:
    import soundfile

    buffer = io.BytesIO()
    soundfile.write(buffer, samples, SAMPLE_RATE, format="WAV")
    return buffer.getvalue()


@contextmanager
def open_clip(path: Path, kind: str) -> Iterator["InputContainer"]:
    import av

    try:
        with av.open(str(path.absolute()), "r", options={"format_whitelist": _CONTAINERS}) as container:
            if not getattr(container.streams, kind):
                raise InputError(f"{path} has no {kind} stream.")
            if (container.duration or 0) > MAX_CLIP_SECONDS * av.time_base:
                raise InputError(f"{path} is longer than the limit of {MAX_CLIP_SECONDS} seconds.")
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be read as {kind}: {error.strerror}.") from None
