"""Pairs about everyday things, told in words: the training text of laptop-pairs."""

from random import Random

from flexjudge.records.items import winner
from flexjudge.records.keys import KeyedItem
from flexjudge.sources.synthetic.everyday.topics import WEIGHTS, Quiz

_RIGHT, _WRONG = 9, 2
_TIE_SHARE = 0.06
_ANY_TOPIC = ("The answer is {}.", "I would say {}.", "Probably {}, as far as I can tell.", "My answer: {}.")
_AFTERTHOUGHTS = (" Nothing else stands out.", " That much is clear.", " I looked twice.", " The rest is background.")


def pair(name: str, number: int, rng: Random) -> KeyedItem:
    [topic] = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
    quiz = topic(rng)
    claims = _claims(quiz, right_first=number % 2 == 0, rng=rng)
    responses = _responses(quiz, claims, rng)
    scores = [_RIGHT if claim == quiz.truth else _WRONG for claim in claims]
    return KeyedItem(
        id=f"{name}-{topic.__name__}",
        cluster=name,
        question=f"{quiz.scene} {quiz.question}".strip(),
        response_a=responses[0],
        response_b=responses[1],
        label=winner(*scores),
        scores=scores,
        lead=quiz.lead,
        truth=quiz.truth,
        claims=dict(zip(responses, claims, strict=True)),
    )


def _claims(quiz: Quiz, right_first: bool, rng: Random) -> tuple[str, str]:
    """In a tie, both responses are right or both are wrong."""
    if rng.random() < _TIE_SHARE:
        return rng.choice([(quiz.truth, quiz.truth), quiz.wrong])
    return (quiz.truth, quiz.wrong[0]) if right_first else (quiz.wrong[0], quiz.truth)


def _responses(quiz: Quiz, claims: tuple[str, str], rng: Random) -> list[str]:
    """Wordings are drawn with no regard to which response is right, so that style tells nothing."""
    first, second = _wording(quiz, rng), _wording(quiz, rng)
    if claims[0] != claims[1] and rng.random() < 0.6:
        second = first
    return [first.format(claims[0]), second.format(claims[1])]


def _wording(quiz: Quiz, rng: Random) -> str:
    kind = rng.choices(["word", "sentence", "any topic", "long"], [3, 5, 1, 1])[0]
    if kind == "word":
        return "{}"
    sentence = rng.choice(_ANY_TOPIC if kind == "any topic" else quiz.sentences)
    return sentence + rng.choice(_AFTERTHOUGHTS) if kind == "long" else sentence
