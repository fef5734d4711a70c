"""Scenes told in words. They ask the kinds of question that the images do, about other things."""

from random import Random

from flexjudge.sources.synthetic.facts import COLORS, NUMBERS, Fact, Scene

_THINGS = ("cup", "hat", "book", "kite", "lamp", "boat", "sock", "drum", "coin", "chair", "bag", "key")
_ANIMALS = ("goat", "duck", "horse", "bee", "wolf", "crab", "sheep", "owl", "rabbit", "snake")
_SHAPES = ("circle", "square", "triangle", "star", "oval", "cube")
_WORDS = ("OPEN", "HOME", "SALE", "PARK", "MILK", "BANK", "TAXI", "SHOP", "WEST", "GOLD", "RAIN", "LOVE")


def scene(rng: Random) -> Scene:
    """Two things with one property each. The wrong answer is the other thing's, so both words are in the text."""
    asked, other = rng.sample(_THINGS, 2)
    topic, values, clause, question, stem = rng.choice(
        [
            ("color", list(COLORS), "the {0} is {1}", f"What color is the {asked}?", "The color is"),
            ("count", NUMBERS, "the {0}s number {1}", f"How many {asked}s are there?", "The number is"),
            ("shape", _SHAPES, "the {0} is a {1}", f"What shape is the {asked}?", "The shape is a"),
            ("word", _WORDS, "the {0} reads {1}", f"What word is on the {asked}?", "The word is"),
            ("animal", _ANIMALS, "the {1} has the {0}", f"What animal has the {asked}?", "The animal is the"),
        ]
    )
    right, wrong = rng.sample(values, 2)
    first, second = rng.sample([clause.format(asked, right), clause.format(other, wrong)], 2)
    return Scene([Fact(topic, f"Here {first} and {second}. {question}", stem, right, wrong)])
