"""Descriptions of generated pictures and clips. Each makes several claims, of which the wrong one has one false."""

from collections.abc import Sequence
from random import Random

from flexjudge.sources.synthetic.facts import COLORS, Fact

_OF_AN_IMAGE = (
    "{count} {color} {shape}{s} above the word {word}.",
    "The word {word}, under {count} {color} {shape}{s}.",
    "The picture shows {count} {shape}{s} in {color}. The text reads {word}.",
    "On a white background we see {count} {color} {shape}{s}. At the bottom, {word} is written in capitals.",
)
_OF_A_VIDEO = (
    "A {start} {shape} moves to the {motion} and turns {end}.",
    "A {shape} goes {motion}, changing from {start} to {end}.",
    "The clip shows a {shape} that slides to the {motion}. It is {start} at first, and {end} in the end.",
)


def of_image(facts: dict[str, Fact], rng: Random) -> list[Fact]:
    errors = {topic: fact.wrong for topic, fact in facts.items()}
    return _described(facts, errors, "Describe the picture.", _OF_AN_IMAGE, rng)


def of_video(facts: dict[str, Fact], rng: Random) -> list[Fact]:
    """No error is one of direction or order. Small models are at chance on those, so a gate would compare guesses."""
    absent = [color for color in COLORS if color not in (facts["start"].right, facts["end"].right)]
    errors = {"shape": facts["shape"].wrong, "start": rng.choice(absent), "end": rng.choice(absent)}
    return _described(facts, errors, "Describe the video.", _OF_A_VIDEO, rng)


def _described(
    facts: dict[str, Fact], errors: dict[str, str], question: str, wordings: Sequence[str], rng: Random
) -> list[Fact]:
    """A pair has one wording. With two, a model's taste for one of them decides as many pairs as the error does."""
    truth = {topic: fact.right for topic, fact in facts.items()}
    pairs = []
    for topic, wrong in errors.items():
        wording = rng.choice(wordings)
        pairs.append(Fact(topic, question, "", _worded(wording, truth), _worded(wording, truth | {topic: wrong})))
    return pairs


def _worded(wording: str, claims: dict[str, str]) -> str:
    text = wording.format(**claims, s="" if claims.get("count") == "one" else "s")
    return text[0].upper() + text[1:]
