"""A suite or a probe from photos that are sorted into one folder for each class.

Every draw is a hash of the seed and the photo's own name, so that adding a photo leaves nearly all items as they were.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import digest_of
from flexjudge.records.items import OPPOSITE

# The generated training text has none of these wordings, so that a score here is not recall of a phrase.
QUESTIONS = (
    "What is the subject of this photo?",
    "What is pictured here?",
    "What does this photo depict?",
    "What is featured in this picture?",
    "What kind of thing is pictured?",
)
SENTENCES = (
    "The subject is {}.",
    "This photo depicts {}.",
    "The picture depicts {}.",
    "What is pictured is {}.",
    "The featured thing is {}.",
)
PROBE_QUESTION = "What is the subject of this photo?"
PROBE_STEM = "The subject is"

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff")
_UNDECODABLE = (".heic", ".heif")
_HIDDEN = (".", "__MACOSX", "__pycache__", "@eaDir", "$RECYCLE")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "dev"}
_BALANCING_ROUNDS = 500

_PlacedRows = Iterator[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class Photo:
    path: str
    """Relative to the folder."""
    name: str
    """Of its class."""


class ImageFolder:
    def __init__(self, folder: Path, seed: int) -> None:
        self._folder, self._seed = folder, seed
        shuffled = [sorted(photos, key=lambda photo: self._draw(photo, "turn")) for photos in _classes(folder)]
        self._classes = _without_a_majority(shuffled)

    def pairs(self, limit: int | None) -> _PlacedRows:
        """Two for each photo, with the right answer first in one and second in the other."""
        photos, weights = self._spread(math.ceil(limit / 2) if limit else None)
        for photo in photos:
            word_label = self._pick("ab", photo, "side")
            sentence_label = OPPOSITE[word_label]
            yield self._pair(photo, "word", "{}", word_label, weights)
            yield self._pair(photo, "sentence", self._pick(SENTENCES, photo, "wording"), sentence_label, weights)

    def probes(self, limit: int | None) -> _PlacedRows:
        photos, weights = self._spread(limit)
        for photo in photos:
            answer = self._pick("ab", photo, "probe side")
            options = _placed(photo.name, self._wrong_name(photo, "probe", weights), answer)
            asked = {"question": PROBE_QUESTION, "stem": PROBE_STEM, "options": options}
            yield self._row(photo, photo.path, **asked, answer=answer, lettered=True)

    def _pair(
        self, photo: Photo, part: str, wording: str, label: str, weights: dict[str, float]
    ) -> tuple[str, dict[str, Any]]:
        first, second = _placed(photo.name, self._wrong_name(photo, part, weights), label)
        return self._row(
            photo,
            f"{photo.path}#{part}",
            slice=part,
            question=self._pick(QUESTIONS, photo, f"{part} question"),
            response_a=wording.format(first),
            response_b=wording.format(second),
            label=label,
        )

    def _row(self, photo: Photo, name: str, **cells: Any) -> tuple[str, dict[str, Any]]:
        return str(self._folder / photo.path), {"id": name, "image": Path(photo.path), **cells}

    def _spread(self, wanted: int | None) -> tuple[list[Photo], dict[str, float]]:
        """One photo of each class in turn until there are enough, and the weights of the wrong names for those."""
        photos: list[Photo] = []
        sizes: dict[str, int] = defaultdict(int)
        for turn in zip_longest(*self._classes):
            for photo in sorted(filter(None, turn), key=lambda photo: self._draw(photo, "place")):
                photos.append(photo)
                sizes[photo.name] += 1
            if wanted and len(photos) >= wanted:
                break
        return photos, _balancing_weights(sizes)

    def _wrong_name(self, photo: Photo, purpose: str, weights: dict[str, float]) -> str:
        """A weighted draw as a race, in which a small change of the weights changes few winners."""
        others = (name for name in weights if name != photo.name)
        return min(others, key=lambda name: -math.log(self._draw(photo, purpose, name)) / weights[name])

    def _pick(self, choices: Sequence[str], photo: Photo, purpose: str) -> str:
        return choices[int(self._draw(photo, purpose) * len(choices))]

    def _draw(self, photo: Photo, *purpose: str) -> float:
        """A number between 0 and 1, which is neither."""
        return (int(digest_of([self._seed, photo.path, *purpose])[:12], 16) + 0.5) / 16**12


def _placed(right: str, wrong: str, label: str) -> tuple[str, str]:
    return (right, wrong) if label == "a" else (wrong, right)


def _balancing_weights(sizes: dict[str, int]) -> dict[str, float]:
    """Weights under which, of any two names that meet, each is the right one equally often.

    That holds where each class's size is proportional to its weight times the sum of the other weights.
    """
    weights = dict.fromkeys(sorted(sizes), 1.0)
    for _ in range(_BALANCING_ROUNDS):
        total = math.fsum(weights.values())
        weights = {name: math.sqrt(weight * sizes[name] / (total - weight)) for name, weight in weights.items()}
    return weights


def _without_a_majority(classes: list[list[Photo]]) -> list[list[Photo]]:
    """A class with most of the photos would be the right answer most of the time, whatever it was paired with."""
    largest, *others = sorted(classes, key=len, reverse=True)
    room = sum(map(len, others))
    if len(largest) > room:
        progress.note(
            f"using {room:,} of the {len(largest):,} photos of {largest[0].name}, as many as the other classes have, "
            "so that always naming it gains nothing"
        )
    return [largest[:room], *others]


def _classes(folder: Path) -> list[list[Photo]]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. After imagefolder: comes a folder with one for each class.")
    found: dict[str, list[Photo]] = {}
    for child in sorted(folder.iterdir()):
        if child.is_dir() and (paths := _images(child, folder)):
            name = " ".join(child.name.replace("_", " ").split())
            # `Red_Apple` and `red apple` are one class, or each would be a wrong answer for the other.
            photos = found.setdefault(name.casefold(), [])
            photos += [Photo(path, photos[0].name if photos else name) for path in paths]
    if found and found.keys() <= _SPLITS:
        raise InputError(f"{folder} holds the splits {', '.join(found)}, not classes. Name the folder of one split.")
    if len(found) < 2:
        has = f"only the class {min(found)}" if found else "no folder with images"
        raise InputError(f"{folder} has {has}. It needs a folder of images for each of at least two classes.")
    return list(found.values())


def _images(child: Path, folder: Path) -> list[str]:
    paths = [path.relative_to(folder) for path in sorted(child.rglob("*")) if not path.is_dir()]
    visible = [path for path in paths if not any(part.startswith(_HIDDEN) for part in path.parts)]
    if undecodable := sum(path.suffix.lower() in _UNDECODABLE for path in visible):
        progress.note(f"leaving out {undecodable:,} HEIC photos in {child}. Save them as JPEG to use them.")
    return [path.as_posix() for path in visible if path.suffix.lower() in SUFFIXES]
