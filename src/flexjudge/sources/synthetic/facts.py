"""A fact about a generated scene, asked either as a pair of responses or as a probe."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from flexjudge.records.items import MediaKind

COLORS = {
    "red": (220, 30, 30),
    "blue": (30, 70, 220),
    "green": (30, 160, 50),
    "yellow": (245, 215, 20),
    "purple": (130, 40, 170),
    "black": (0, 0, 0),
}
NUMBERS = ("one", "two", "three", "four", "five", "six")


@dataclass(frozen=True)
class Fact:
    topic: str
    question: str
    stem: str
    right: str
    wrong: str


@dataclass(frozen=True)
class Scene:
    """Several facts share one medium, since encoding it is the main cost of judging."""

    facts: list[Fact]
    kind: MediaKind | None = None
    content: bytes = b""


def fact(rng: Random, topic: str, question: str, stem: str, values: Sequence[str]) -> Fact:
    """Both answers are drawn alike, so the words alone do not tell which is right."""
    right, wrong = rng.sample(values, 2)
    return Fact(topic, question, stem, right, wrong)
