"""Scenes of several things told in words, with descriptions that are faithful or that hallucinate.

Both responses of a pair are drawn alike, and one is then spoiled. So neither length nor wording tells which is right.
"""

from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from flexjudge.records.items import winner
from flexjudge.records.keys import CheckedItem
from flexjudge.sources.synthetic.everyday.words import COLORS, NUMBERS, PLACES, THINGS

_Detail = Literal["name", "count", "color", "action", "relation"]

_SCORES = (10, 4, 2, 1)
"""By the number of errors."""
_PEOPLE = {"man": "men", "woman": "women", "boy": "boys", "girl": "girls", "baby": "babies", "cook": "cooks"}
_PLURALS = {thing.name: thing.plural for thing in THINGS} | _PEOPLE
_FAMILIES = {thing.name: thing.family for thing in THINGS} | dict.fromkeys(_PEOPLE, "person")
# Each has the scene's own word first, and then others that a description may use.
_ACTIONS = (
    ("sleeping", "asleep", "taking a nap"),
    ("running", "racing along", "dashing past"),
    ("eating", "having a meal", "feeding"),
    ("sitting", "seated", "sitting down"),
    ("jumping", "leaping", "in mid-jump"),
    ("swimming", "having a swim"),
    ("standing", "standing still", "standing up"),
    ("drinking", "having a drink"),
)
_RELATIONS = (
    ("on", "on top of", "atop"),
    ("under", "below", "beneath"),
    ("behind", "at the back of"),
    ("in front of",),
    ("far from", "a long way from"),
)
_SYNONYMS = {
    "man": "gentleman",
    "woman": "lady",
    "baby": "infant",
    "cook": "chef",
    "bicycle": "bike",
    "plane": "aircraft",
    "cup": "mug",
    "rabbit": "bunny",
    "coat": "jacket",
    "car": "automobile",
    "cookie": "biscuit",
}
_REQUESTS = (
    "Describe it.",
    "What do you see?",
    "Write a caption.",
    "Describe the scene.",
    "What is going on here?",
    "Tell me what is in the picture.",
    "What does the image show?",
)
_SENTENCES = ("{}.", "{}.", "I can see {}.", "The picture shows {}.", "This is a view of {}.", "We have {} here.")
_FURTHER = ("You can also see {}.", "Look closely to find {}.", "It also has {}.", "Then we notice {}.")


@dataclass(frozen=True)
class _Figure:
    """A thing in a scene, or what a description says of one. A description may leave details out."""

    name: str
    count: int
    color: str | None = None
    action: tuple[str, ...] | None = None
    relation: tuple[str, ...] | None = None
    anchor: str = ""
    """What the relation is to."""
    is_counted: bool = True

    @property
    def details(self) -> list[_Detail]:
        given: dict[_Detail, object] = {
            "name": True,
            "count": self.is_counted,
            "color": self.color,
            "action": self.action,
            "relation": self.relation,
        }
        return [detail for detail, value in given.items() if value]


def pair(name: str, number: int, rng: Random) -> CheckedItem:
    scene = _scene(rng)
    draw = _answers if rng.random() < 0.25 else _descriptions
    question, responses = draw(scene, rng)
    (first, first_errors), (second, second_errors) = responses[:: 1 if number % 2 == 0 else -1]
    scores = [_SCORES[len(errors)] for errors in (first_errors, second_errors)]
    return CheckedItem(
        id=name,
        cluster=name,
        question=f"{_told(scene, rng)}\n{question}",
        response_a=first,
        response_b=second,
        label=winner(*scores),
        scores=scores,
        errors={first: first_errors, second: second_errors},
    )


def _scene(rng: Random) -> list[_Figure]:
    names = rng.sample([thing.name for thing in THINGS], rng.randint(3, 5))
    if rng.random() < 0.5:
        names[0] = rng.choice(list(_PEOPLE))
    anchor = names[-1]
    return [
        _Figure(
            name,
            count=1 if name == anchor else rng.choice((1, 1, 1, 2, 3, 4)),
            color=None if name in _PEOPLE else rng.choice(COLORS),
            action=rng.choice(_ACTIONS) if _FAMILIES[name] in ("person", "animal") else None,
            relation=rng.choice(_RELATIONS) if name != anchor and rng.random() < 0.5 else None,
            anchor=anchor,
        )
        for name in names
    ]


def _told(scene: list[_Figure], rng: Random) -> str:
    """As an inventory, which no description is."""
    lines = []
    for figure in rng.sample(scene, len(scene)):
        action = figure.action[0] if figure.action else None
        relation = f"{figure.relation[0]} the {figure.anchor}" if figure.relation else None
        details = ", ".join(filter(None, [figure.color, action, relation]))
        lines.append(f"{figure.count} {_PLURALS[figure.name] if figure.count > 1 else figure.name} ({details})")
    return f"In the {rng.choice(PLACES)}: {'; '.join(lines)}."


def _answers(scene: list[_Figure], rng: Random) -> tuple[str, list[tuple[str, list[str]]]]:
    """A question with an answer of a word or two."""
    figure = rng.choice(scene)
    detail = rng.choice(["name", *(detail for detail in figure.details if detail != "relation")])
    noun = _PLURALS[figure.name] if figure.count > 1 else figure.name
    question = {
        "name": rng.choice(("Name one thing that is there.", "What is here?", "What can be seen?")),
        "count": f"How many {_PLURALS[figure.name]} are there?",
        "color": f"Give the color of the {noun}.",
        "action": f"What {'are' if figure.count > 1 else 'is'} the {noun} doing?",
    }[detail]
    right, wrong = (_word(said, detail, rng) for said in (figure, _spoiled(figure, detail, scene, rng)))
    return question, [(right, []), (wrong, [wrong])]


def _descriptions(scene: list[_Figure], rng: Random) -> tuple[str, list[tuple[str, list[str]]]]:
    errors = rng.choice((1, 1, 1, 1, 2, 2, 3))
    return rng.choice(_REQUESTS), [_description(scene, 0, rng), _description(scene, errors, rng)]


def _description(scene: list[_Figure], errors: int, rng: Random) -> tuple[str, list[str]]:
    """With up to this many errors, and at most one on each thing."""
    size = min(len(scene), rng.choice((1, 1, 2, 2, 3, 4)))
    mentions = [_mention(figure, rng) for figure in rng.sample(scene, size)]
    phrases, wrong = [_phrase(mention, rng) for mention in mentions], []
    for place in sorted(rng.sample(range(size), min(errors, size))):
        detail = rng.choice(mentions[place].details)
        phrases[place] = _phrase(_spoiled(mentions[place], detail, scene, rng), rng)
        wrong.append(phrases[place])
    if size == 2 and rng.random() < 0.7:
        phrases = [" and ".join(phrases)]
    forms = [rng.choice(_SENTENCES), *rng.sample(_FURTHER, len(phrases) - 1)]
    sentences = (form.format(phrase) for form, phrase in zip(forms, phrases, strict=True))
    return " ".join(sentence[0].upper() + sentence[1:] for sentence in sentences), wrong


def _mention(figure: _Figure, rng: Random) -> _Figure:
    return replace(
        figure,
        is_counted=rng.random() < 0.5,
        color=figure.color if rng.random() < 0.5 else None,
        action=figure.action if rng.random() < 0.7 else None,
        relation=figure.relation if rng.random() < 0.7 else None,
    )


def _spoiled(figure: _Figure, detail: _Detail, scene: list[_Figure], rng: Random) -> _Figure:
    """A wrong color is often another thing's, so that spotting a word is not enough."""
    match detail:
        case "name":
            present = {other.name for other in scene}
            absent = [name for name in _FAMILIES if name not in present and not _may_be_among(name, present)]
            alike = [name for name in absent if _FAMILIES[name] == _FAMILIES[figure.name]]
            stays_alike = figure.action or rng.random() < 0.5
            return replace(figure, name=rng.choice(alike if stays_alike else absent))
        case "count":
            return replace(figure, count=rng.choice([count for count in range(1, 6) if count != figure.count]))
        case "color":
            colors = [other.color for other in scene if other.color] * 3 + list(COLORS)
            return replace(figure, color=rng.choice([color for color in colors if color != figure.color]))
        case "action":
            return replace(figure, action=rng.choice([action for action in _ACTIONS if action != figure.action]))
        case "relation":
            return replace(figure, relation=rng.choice([other for other in _RELATIONS if other != figure.relation]))


def _may_be_among(name: str, present: set[str]) -> bool:
    """A cook may be a man or a woman, so to call one the other is no error."""
    alike = ({"cook", "man"}, {"cook", "woman"}, {"baby", "boy"}, {"baby", "girl"})
    return any({name, other} in alike for other in present)


def _word(figure: _Figure, detail: _Detail, rng: Random) -> str:
    if detail == "action":
        return rng.choice(figure.action or ())
    noun = rng.choice((_PLURALS[figure.name], figure.name))
    return {"name": noun, "count": NUMBERS[figure.count - 1], "color": figure.color or ""}[detail]


def _phrase(figure: _Figure, rng: Random) -> str:
    """Such as `two brown dogs asleep beneath the bed`."""
    singular = rng.choice((figure.name, _SYNONYMS.get(figure.name, figure.name)))
    noun = " ".join(filter(None, [figure.color, _PLURALS[figure.name] if figure.count > 1 else singular]))
    if figure.count == 1:
        amount = "just one" if figure.is_counted else "an" if noun[0] in "aeiou" else "a"
    else:
        amount = NUMBERS[figure.count - 1] if figure.is_counted else "some"
    action = rng.choice(figure.action) if figure.action else None
    relation = f"{rng.choice(figure.relation)} the {figure.anchor}" if figure.relation else None
    return " ".join(filter(None, [amount, noun, action, relation]))
