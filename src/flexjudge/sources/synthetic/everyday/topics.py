"""What a scene told in words can be asked about. Each topic is one function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from flexjudge.sources.synthetic.everyday import words
from flexjudge.sources.synthetic.everyday.words import THINGS, Thing


@dataclass(frozen=True)
class Quiz:
    scene: str
    question: str
    truth: str
    wrong: tuple[str, str]
    sentences: Sequence[str]
    """Ways to give an answer on this topic, with `{}` for the answer."""
    lead: str = "It is"
    """How the teacher begins to state the answer. Naming what is asked for keeps a count from becoming a color."""


_WHAT = (
    "What is this?",
    "What do you see?",
    "What can be seen here?",
    "Name what is there.",
    "What does the scene contain?",
    "What are we looking at?",
    "Identify it.",
    "Tell me what is in view.",
    "What is on display?",
    "Which item appears?",
    "What is in the picture?",
    "Describe what you see.",
)
_SIGHTINGS = (
    "I see {}.",
    "The scene contains {}.",
    "We are looking at {}.",
    "You can make out {} there.",
    "The picture has {} in it.",
    "It appears to be {}.",
    "This is a view of {}.",
    "Someone has left {} outside.",
    "The image is of {} on a table.",
    "Here we have {}, seen from above.",
    "A close look reveals {} in the middle.",
    "What stands out is {}, in good light.",
)


def identity(rng: Random) -> Quiz:
    """The scene often gives only a clue, so that the answer has to be recognized and cannot be copied."""
    thing = rng.choice(THINGS)
    alike = [other for other in THINGS if other.family == thing.family] if rng.random() < 0.5 else THINGS
    others = rng.sample([other for other in alike if other != thing], 2)
    forms: list[Callable[[Thing], str]] = [lambda t: t.plural, lambda t: t.plural, lambda t: t.name, lambda t: t.one]
    named = rng.choice(forms)
    color, place, number = rng.choice(words.COLORS), rng.choice(words.PLACES), rng.choice(words.NUMBERS[1:])
    scenes = [
        f"There is {thing.clue}.",
        f"In the {place}: {thing.clue}.",
        f"{thing.clue.capitalize()}.",
        f"There is {thing.one} in the {place}.",
        f"{number.capitalize()} {color} {thing.plural} in the {place}.",
    ]
    return Quiz(rng.choice(scenes), rng.choice(_WHAT), named(thing), (named(others[0]), named(others[1])), _SIGHTINGS)


def color(rng: Random) -> Quiz:
    questions = ("What color is the {x}?", "Which color does the {x} have?", "Name the color of the {x}.")
    return _property(
        rng, words.COLORS, "the {x} is {}", questions, ("The {x} is {}.", "Its color is {}."), words.COLOR_LEAD
    )


def count(rng: Random) -> Quiz:
    questions = ("How many {xs} are there?", "Count the {xs}.", "What is the number of {xs}?")
    sentences = ("The number of {xs} is {}.", "I count {} of them.")
    return _property(rng, words.NUMBERS, "the {xs} number {}", questions, sentences, words.NUMBER_LEAD)


def shape(rng: Random) -> Quiz:
    questions = ("What shape is the {x}?", "Which shape does the {x} have?")
    return _property(
        rng, words.SHAPES, "the {x} is a {}", questions, ("The {x} is a {}.", "It has a {} shape."), words.SHAPE_LEAD
    )


def material(rng: Random) -> Quiz:
    questions = ("What is the {x} made of?", "Which material is the {x}?")
    return _property(rng, words.MATERIALS, "the {x} is of {}", questions, ("It is made of {}.", "A {} {x}."))


def condition(rng: Random) -> Quiz:
    questions = ("What is the {x} like?", "How does the {x} look?")
    values = rng.choice([words.SIZES, words.STATES])
    return _property(rng, values, "the {x} is {}", questions, ("The {x} is {}.", "It seems rather {} to me."))


def writing(rng: Random) -> Quiz:
    questions = ("What word is on the {x}?", "What is written on the {x}?")
    return _property(
        rng, words.SIGNS, "the {x} reads {}", questions, ("The {x} says {}.", "The word {} is on it."), "The word is"
    )


def place(rng: Random) -> Quiz:
    questions = ("Where is the {x}?", "In which place is the {x}?")
    return _property(rng, words.PLACES, "the {x} is in the {}", questions, ("The {x} is in the {}.", "In the {}."))


def relation(rng: Random) -> Quiz:
    thing, anchor, other = rng.sample(THINGS, 3)
    truth, *wrong = rng.sample(words.RELATIONS, 3)
    clauses = [f"the {thing.name} is {truth} the {anchor.name}", f"the {other.name} is {wrong[0]} it"]
    question = f"Where is the {thing.name}, relative to the {anchor.name}?"
    sentences = (f"It is {{}} the {anchor.name}.", f"The {thing.name} sits {{}} it.")
    return Quiz(f"Here {' and '.join(clauses)}.", question, truth, (wrong[0], wrong[1]), sentences)


def owner(rng: Random) -> Quiz:
    """Asks for the one that has a thing, where the other topics ask for a thing's property."""
    truth, *wrong = rng.sample([thing.name for thing in THINGS if thing.family == "animal"], 3)
    asked, other = rng.sample([thing.name for thing in THINGS if thing.family in ("object", "clothing")], 2)
    verb = rng.choice(("has", "holds", "carries", "wants"))
    first, second = rng.sample([f"the {truth} {verb} the {asked}", f"the {wrong[0]} {verb} the {other}"], 2)
    question = f"{rng.choice(('Who', 'Which animal', 'Which one'))} {verb} the {asked}?"
    sentences = (f"The {{}} {verb} it.", "It is the {}.")
    return Quiz(f"Here {first} and {second}.", question, truth, (wrong[0], wrong[1]), sentences)


def knowledge(rng: Random) -> Quiz:
    """A bare question, as one about a picture is. With none of these, the judge takes a short pair for one response."""
    questions, values, lead, answers = rng.choice(words.COMMON_KNOWLEDGE)
    subject, truth = rng.choice(list(answers.items()))
    first, second = rng.sample([value for value in values if value != truth], 2)
    return Quiz("", rng.choice(questions).format(subject), truth, (first, second), ("{}", "{}.", "I think {}."), lead)


def _property(
    rng: Random,
    values: Sequence[str],
    clause: str,
    questions: Sequence[str],
    sentences: Sequence[str],
    lead: str = "It is",
) -> Quiz:
    """Two things with one value each. A wrong answer is the other thing's, so spotting a word is not enough."""
    asked, other = rng.sample(THINGS, 2)
    truth, *wrong = rng.sample(values, 3)

    def about(thing: Thing, text: str, value: str = "{}") -> str:
        return text.format(value, x=thing.name, xs=thing.plural)

    first, second = rng.sample([about(asked, clause, truth), about(other, clause, wrong[0])], 2)
    question = about(asked, rng.choice(questions))
    answers = [about(asked, sentence) for sentence in sentences]
    return Quiz(f"Here {first} and {second}.", question, truth, (wrong[0], wrong[1]), answers, lead)


WEIGHTS: dict[Callable[[Random], Quiz], int] = {
    identity: 8,
    knowledge: 3,
    color: 2,
    count: 3,
    shape: 3,
    writing: 2,
    owner: 2,
    material: 1,
    condition: 1,
    place: 1,
    relation: 1,
}
