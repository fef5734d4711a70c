"""Items: what a judge is asked about. Pairs, rated responses, rankings, multiple-choice probes, and traces."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    NonNegativeInt,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from flexjudge.records.base import digest_of, quoted
from flexjudge.records.cells import Folded, Listed, Name, Passage, Row, Text, fold, gist, outcome_name

MediaKind = Literal["image", "video", "audio"]
Modality = Literal["text", "image", "video", "audio", "molecule"]
Order = Literal["ab", "ba"]
Side = Literal["a", "b", "tie"]
Label = Literal["a", "b", "tie", "both_good", "both_bad"]
Grade = Literal["pass", "fail"]
Spelling = Literal["tags", "brackets", "sentence", "json", "result", "box", "first_line"]
"""How a reply writes its verdict."""

MEDIA_KINDS: tuple[MediaKind, ...] = ("image", "video", "audio")
MEDIA_COLUMNS = frozenset(kind + side for kind in MEDIA_KINDS for side in ("", "_a", "_b"))
GRADES: tuple[Grade, ...] = ("pass", "fail")
ORDERS: tuple[Order, ...] = ("ab", "ba")
OPPOSITE = {"a": "b", "b": "a"}
UNLABELLED, SKIPPED = "unlabelled", "skip"
"""In a label's place, for a pair of a pool that nobody has seen, or that people left with no label."""
_SCORE = TypeAdapter[float](FiniteFloat)

Files = Annotated[tuple[Path, ...], BeforeValidator(lambda cell: [cell] if isinstance(cell, str | Path) else cell)]


def winner(first: float, second: float) -> Side:
    return "tie" if first == second else "a" if first > second else "b"


def shorter_of(response_a: str, response_b: str) -> Side:
    return winner(len(response_b.strip()), len(response_a.strip()))


def cluster_digest(media: Sequence[str], asked: str, smiles: str | None) -> str:
    """Items are one cluster when they share the question's media or, lacking any, the question and its molecule."""
    return digest_of([[], list(media)] if media else [gist(asked), smiles])


def score_or_grade(cell: Any) -> Any:
    if fold(cell) in GRADES:
        return fold(cell)
    try:
        return _SCORE.validate_python(cell)
    except ValidationError:
        if "," in str(cell):
            raise ValueError(f"{quoted(cell)} has a comma. Write numbers with a decimal point.") from None
        raise ValueError(f"{quoted(cell)} is neither a number, nor pass or fail.") from None


@dataclass(frozen=True)
class Media:
    kind: MediaKind
    path: Path


@dataclass(frozen=True)
class Response:
    text: str
    media: tuple[Media, ...] = ()


def placeholder_of(kind: MediaKind) -> str:
    return f"<{kind}>"


def placed_kinds(text: str, media: Sequence[Media]) -> set[MediaKind]:
    """Those of which the text has one placeholder for each medium. Any other placeholder is only text."""
    kinds = [medium.kind for medium in media]
    return {kind for kind in kinds if text.count(placeholder_of(kind)) == kinds.count(kind)}


def laid_out(text: str, media: Sequence[Media]) -> tuple[list[Media], list[str | Media]]:
    """The media that comes before the text, and the text with the rest at their placeholders."""
    if not (kinds := placed_kinds(text, media)):
        return list(media), [text]
    first = [medium for medium in media if medium.kind not in kinds]
    waiting = {placeholder_of(kind): iter([medium for medium in media if medium.kind == kind]) for kind in kinds}
    parts: list[str | Media] = []
    for piece in re.split(f"({'|'.join(waiting)})", text):
        if piece in waiting:
            (parts if parts else first).append(next(waiting[piece]))
        elif parts or piece.strip():
            parts.append(piece if parts else piece.lstrip())
    return first, parts


def _without_placeholders(text: str, media: Sequence[Media]) -> str:
    """For a prompt that shows the media before the text, or not at all."""
    first, parts = laid_out(text, media)
    numbers = count(len(first) + 1)
    return "".join(part if isinstance(part, str) else f"[{part.kind} {next(numbers)}]" for part in parts)


class Question(Row):
    """What every kind of item has."""

    columns: ClassVar[tuple[str, ...]] = ("question",)
    """Those by which a table's header is found."""
    when_disputed: ClassVar[str | None] = None
    """The label of an item on which its annotators have no majority."""

    id: Name = ""
    question: Text
    # Left out at its default, so that files from before it existed keep their digests.
    context: Passage = Field(default=None, exclude_if=lambda context: context is None)
    """What the responses had to go on, such as retrieved text. It is shown before the question."""
    slice: Name | None = None
    cluster: Name | None = None
    origin: Name | None = None
    """The data set that the item was drawn from, where that is another one."""
    image: Files = ()
    video: Files = ()
    audio: Files = ()
    smiles: str | None = None
    rubric: Passage = None
    """What to judge by."""
    reference: Passage = None
    """A known good answer."""

    @property
    def asked(self) -> str:
        """The question after its context. Both together tell one item from another."""
        return f"{self.context}\n\n{self.question}" if self.context else self.question

    def shown_responses(self, order: Order = "ab") -> list[Response]:
        return []

    def media(self, suffix: str = "") -> tuple[Media, ...]:
        """The question's media, or with the suffix `_a` or `_b` a response's."""
        return tuple(Media(kind, path) for kind in MEDIA_KINDS for path in vars(self).get(kind + suffix, ()))

    def all_media(self) -> tuple[Media, ...]:
        return tuple(Media(kind, path) for field, kind in _media_fields(type(self)) for path in getattr(self, field))

    def modalities(self) -> set[Modality]:
        found: set[Modality] = {media.kind for media in self.all_media()}
        return (found | {"molecule"} if self.smiles else found) or {"text"}

    def with_files(self, change: Callable[[Path], Any]) -> dict[str, tuple[Any, ...]]:
        """Each media field that is in use, with its paths changed."""
        fields = (field for field, _ in _media_fields(type(self)) if getattr(self, field))
        return {field: tuple(map(change, getattr(self, field))) for field in fields}

    def guided(self, rubric: str | None, reference: str | None) -> Self:
        """The item with this rubric and reference, where it has none of its own."""
        given = {"rubric": rubric, "reference": reference}
        lacking = {field: text for field, text in given.items() if text and not getattr(self, field)}
        return self.model_copy(update=lacking) if lacking else self

    def withheld(self) -> Self:
        """The same item with nothing to look at or listen to."""
        responses = {
            f"response{side}": _without_placeholders(getattr(self, f"response{side}"), media)
            for side in ("_a", "_b")
            if (media := self.media(side))
        }
        nothing = {**dict.fromkeys(self.with_files(str), ()), "smiles": None}
        return self.without_images().model_copy(update=nothing | responses)

    def without_images(self) -> Self:
        """For a training row, which lists the question's images apart from its text."""
        return self.model_copy(update={"question": _without_placeholders(self.question, self.media()), "image": ()})


class Pair(Question):
    """A question and two responses. Either response may be a medium."""

    response_a: Text = ""
    response_b: Text = ""
    image_a: Files = ()
    image_b: Files = ()
    video_a: Files = ()
    video_b: Files = ()
    audio_a: Files = ()
    audio_b: Files = ()

    @model_validator(mode="wrap")
    @classmethod
    def _has_both_responses(cls, row: Any, build: Any) -> Any:
        # A response may be empty, so a misspelt column would otherwise pass for one.
        for side in "ab":
            if isinstance(row, dict) and not any(f"{kind}_{side}" in row for kind in ("response", *MEDIA_KINDS)):
                raise ValueError(f"response_{side} is missing.")
        pair = build(row)
        # So that an empty response is written out, and can be read back.
        pair.model_fields_set.update(("response_a", "response_b"))
        return pair

    def shown_responses(self, order: Order = "ab") -> list[Response]:
        return [Response(getattr(self, f"response_{side}"), self.media(f"_{side}")) for side in order]

    def shown(self, order: Order) -> Self:
        """The pair as a judge sees it in this order."""
        return self if order == "ab" else self.model_copy(update=self._swapped())

    def _swapped(self) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for kind in ("response", *MEDIA_KINDS):
            first, second = getattr(self, f"{kind}_a"), getattr(self, f"{kind}_b")
            if first or second:
                changes |= {f"{kind}_a": second, f"{kind}_b": first}
        return changes


class Item(Pair):
    """A pair, and which response is better."""

    label: Annotated[Label, BeforeValidator(outcome_name)]
    scores: tuple[float, float] | None = None
    mined_from: Annotated[tuple[Name, ...], Listed] = ()
    """The judges whose mistakes picked this pair. They look worse on it than they are."""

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
        if self.scores and self.label is None:
            raise ValueError("label is missing, and scores need one.")
        if self.scores and winner(*self.scores) != self.label:
            raise ValueError(f"the scores {self.scores[0]:g} and {self.scores[1]:g} contradict label {self.label}.")
        return self

    def _swapped(self) -> dict[str, Any]:
        changes = super()._swapped() | {"label": OPPOSITE.get(self.label, self.label)}
        return changes | {"scores": self.scores[::-1]} if self.scores else changes


class Pooled(Pair):
    """A pair of a pool, with what its labels file says so far."""

    label: str = UNLABELLED


class Trace(Item):
    """An item, as it was shown to the teacher, with the teacher's reply."""

    columns = ("question", "reply")

    label: Annotated[Label, BeforeValidator(outcome_name)] | None = None  # type: ignore[assignment]
    """Where a prompt has none, curation puts the teacher's verdict here."""
    reply: Text = ""
    cut_off: bool = False
    failure: Text | None = None
    """Why the teacher gave no reply, such as `filtered`."""
    seed: NonNegativeInt = 0
    spelling: Annotated[Spelling, Folded] = "tags"


class Single(Question):
    """One response. It is empty where the question's medium is itself the thing to rate."""

    response: Text = ""

    @model_validator(mode="wrap")
    @classmethod
    def _has_something_to_rate(cls, row: Any, build: Any) -> Any:
        single = build(row)
        if isinstance(row, dict) and "response" not in row:
            misnamed = any(column.startswith(("response", "answer", "option")) for column in row)
            if misnamed or not single.media():
                raise ValueError("response is missing. A pair needs response_a and response_b.")
        return single

    def shown_responses(self, order: Order = "ab") -> list[Response]:
        return [Response(self.response)]


class Rated(Single):
    label: Annotated[float | Grade, BeforeValidator(score_or_grade)]
    system: Name | None = None
    """What produced the response, for correlations of the mean scores of systems."""


class Candidates(Question):
    """Several responses to one question."""

    columns = ("question", "responses")

    responses: Annotated[tuple[Text, ...], Listed] = Field(min_length=2, max_length=len(ascii_lowercase))

    def shown_responses(self, order: Order = "ab") -> list[Response]:
        return [Response(text) for text in self.responses[:: 1 if order == "ab" else -1]]


class Ranked(Candidates):
    label: Annotated[str, Folded]
    """The responses' letters, best first."""

    @model_validator(mode="after")
    def _ranks_each_response(self) -> Self:
        if "".join(sorted(self.label)) != (letters := ascii_lowercase[: len(self.responses)]):
            raise ValueError(f"label {quoted(self.label)} must have each of the letters {letters} once, best first.")
        return self


class Probe(Question):
    """A multiple-choice question, answered by log-probability so that no reply format is needed."""

    columns = ("question", "options", "answer")

    options: Annotated[tuple[Text, ...], Listed] = Field(min_length=2, max_length=len(ascii_lowercase))
    answer: Name
    stem: Text | None = None
    """The start of a reply that each option completes. Without it, options are listed and scored by letter."""
    lettered: bool = False
    """Says that `answer` is a letter, where an option's text could be one too."""

    @model_validator(mode="after")
    def _answer_names_one_option(self) -> Self:
        if len(self._letters()) != 1:
            raise ValueError(
                f"answer {quoted(self.answer)} must be the text or the letter of exactly one option. "
                "Where it could be either, set the column lettered to true."
            )
        return self

    def _letters(self) -> list[str]:
        texts = ["" if self.lettered else option.strip().lower() for option in self.options]
        return [names[0] for names in zip(ascii_lowercase, texts, strict=False) if self.answer.lower() in names]

    @property
    def label(self) -> str:
        """The right option's letter."""
        return self._letters()[0]

    def shown_responses(self, order: Order = "ab") -> list[Response]:
        return [Response(option) for option in self.options]


Labelled = Item | Rated | Ranked | Probe | Pooled
LABEL_FIELDS = frozenset({"label", "scores", "answer", "lettered"})
"""Those that say what is right, and that no judge is shown."""
Q = TypeVar("Q", bound=Question)


@cache
def _media_fields(kind: type[Question]) -> list[tuple[str, MediaKind]]:
    named = ((medium + suffix, medium) for suffix in ("", "_a", "_b") for medium in MEDIA_KINDS)
    return [(field, medium) for field, medium in named if field in kind.model_fields]
