"""Items: the pairs that a judge is asked about, the multiple-choice questions that probe it, and traces."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator
from pydantic_core import from_json

from flexjudge.errors import InputError
from flexjudge.records.base import digest_of, quoted, validated
from flexjudge.records.cells import Folded, Name, Row, Text
from flexjudge.records.tables import read_table

MediaKind = Literal["image", "video", "audio"]
Modality = Literal["text", "image", "video", "audio", "molecule"]
Order = Literal["ab", "ba"]
Side = Literal["a", "b", "tie"]

MEDIA_KINDS: tuple[MediaKind, ...] = ("image", "video", "audio")
ORDERS: tuple[Order, ...] = ("ab", "ba")
OPPOSITE = {"a": "b", "b": "a"}


def winner(first: float, second: float) -> Side:
    return "tie" if first == second else "a" if first > second else "b"


@dataclass(frozen=True)
class Media:
    kind: MediaKind
    path: Path


class Question(Row):
    """What pairs and probes share."""

    columns: ClassVar[tuple[str, ...]]

    id: Name = ""
    question: Text
    slice: Name | None = None
    cluster: Name | None = None
    image: Path | None = None
    video: Path | None = None
    audio: Path | None = None
    smiles: str | None = None

    def media(self, suffix: str = "") -> list[Media]:
        """The question's media, or with the suffix `_a` or `_b` a response's."""
        return [Media(kind, path) for kind in MEDIA_KINDS if (path := getattr(self, kind + suffix, None))]

    def all_media(self) -> list[Media]:
        return [*self.media(), *self.media("_a"), *self.media("_b")]

    def modalities(self) -> set[Modality]:
        found: set[Modality] = {media.kind for media in self.all_media()}
        return (found | {"molecule"} if self.smiles else found) or {"text"}

    def withheld(self) -> Self:
        """The same item with nothing to look at or listen to."""
        return self.model_copy(update=dict.fromkeys([*_paths(self), "smiles"]))


class Item(Question):
    """A question, two responses, and which of them is better."""

    columns: ClassVar[tuple[str, ...]] = ("question",)

    response_a: Text = ""
    response_b: Text = ""
    label: Annotated[Side, Folded]
    scores: tuple[float, float] | None = None
    image_a: Path | None = None
    image_b: Path | None = None
    video_a: Path | None = None
    video_b: Path | None = None
    audio_a: Path | None = None
    audio_b: Path | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _has_both_responses(cls, row: Any, build: Any) -> Any:
        # A response may be empty, so a misspelt column would otherwise pass for one.
        for side in "ab":
            if isinstance(row, dict) and not any(f"{kind}_{side}" in row for kind in ("response", *MEDIA_KINDS)):
                raise ValueError(f"response_{side} is missing.")
        return build(row)

    @field_validator("scores", mode="before")
    @classmethod
    def _split_scores(cls, cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        parts = re.split(r"[\s,;]+", cell.strip(" []()"))
        if len(parts) != 2:
            raise ValueError(f"{quoted(cell)} is not two numbers. Write them like `8 3.5`.")
        return parts

    @model_validator(mode="after")
    def _scores_match_label(self) -> Self:
        if self.scores and winner(*self.scores) != self.label:
            raise ValueError(f"the scores {self.scores[0]:g} and {self.scores[1]:g} contradict label {self.label}.")
        return self

    def shown(self, order: Order) -> Self:
        """The item as a judge sees it in this order."""
        if order == "ab":
            return self
        changes: dict[str, Any] = {"label": OPPOSITE.get(self.label, self.label)}
        if self.scores:
            changes["scores"] = self.scores[::-1]
        for kind in ("response", *MEDIA_KINDS):
            first, second = getattr(self, f"{kind}_a"), getattr(self, f"{kind}_b")
            if first or second:
                changes |= {f"{kind}_a": second, f"{kind}_b": first}
        return self.model_copy(update=changes)


class Trace(Item):
    """An item, as it was shown to the teacher, with the teacher's reply."""

    columns = ("question", "reply")

    reply: Text = ""
    cut_off: bool = False


class Probe(Question):
    """A multiple-choice question, answered by log-probability so that no reply format is needed."""

    columns = ("question", "options", "answer")

    options: tuple[Text, ...] = Field(min_length=2, max_length=len(ascii_lowercase))
    answer: Name
    stem: Text | None = None
    """The start of a reply that each option completes. Without it, options are listed and scored by letter."""

    @field_validator("options", mode="before")
    @classmethod
    def _split_options(cls, cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        return from_json(cell) if cell.lstrip().startswith("[") else [option.strip() for option in cell.split("|")]

    @model_validator(mode="after")
    def _answer_names_one_option(self) -> Self:
        if len(self._letters()) != 1:
            raise ValueError(f"answer {quoted(self.answer)} must be the text or the letter of exactly one option.")
        return self

    def _letters(self) -> list[str]:
        lettered = zip(ascii_lowercase, self.options, strict=False)
        return [letter for letter, text in lettered if self.answer.lower() in (letter, text.strip().lower())]

    @property
    def label(self) -> str:
        """The right option's letter."""
        return self._letters()[0]


Q = TypeVar("Q", bound=Question)


def read_items(path: Path, kind: type[Q]) -> Iterator[Q]:
    """Read items, probes or traces. Media must exist, and an item without an id is named after its content."""
    seen: Counter[str] = Counter()
    for place, row in read_table(path, kind.columns):
        item = validated(kind, row, place)
        changes: dict[str, Any] = {
            field: _media_file(path.parent / name, place) for field, name in _paths(item).items()
        }
        name = item.id or digest_of(item.model_dump(exclude_defaults=True, exclude={"reply", "cut_off"}))[:12]
        if kind is not Trace:
            seen[name] += 1
            if seen[name] > 1 and item.id:
                raise InputError(f"{place}: id {quoted(name)} is used twice. Make ids unique, or leave them out.")
            name += f"-{seen[name]}" if seen[name] > 1 else ""
        yield item.model_copy(update={**changes, "id": name})


def _paths(item: Question) -> dict[str, Path]:
    return {field: value for field, value in item if isinstance(value, Path)}


def _media_file(path: Path, place: str) -> Path:
    if not path.is_file():
        raise InputError(
            f"{place}: there is no file {path}. Media paths are relative to the file; URLs are not fetched."
        )
    return path.absolute()
