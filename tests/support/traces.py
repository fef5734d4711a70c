"""Generated traces that are shaped like JudgeLRM's: reasoning on each assistant in turn, then two scores."""

from random import Random

from flexjudge.records.items import winner

WORDS = """the answer gives a clear and useful account of most steps but leaves out some detail that would help reader
check its claim about cost time risk method example source result number order reason list point topic plan goal
market energy language history water health school city model rule cause effect is was seems stays covers misses
explains repeats names shows helpful relevant accurate vague short complete correct wrong careful broad simple with
without for from on in because although while since then also only still very quite rather well""".split()  # noqa: SIM905


def prose(rng, words):
    return " ".join(" ".join(rng.choices(WORDS, k=12)).capitalize() + "." for _ in range(max(1, words // 12)))


def reply(first, second, scores):
    reasoning = (
        f"I will look at both assistants in turn.\nAssistant 1 comes first. {first} "
        f"I give it a score of {scores[0]}.\nAssistant 2 is next. {second} It earns {scores[1]}/10."
    )
    return f"<think>{reasoning}</think><answer>{scores[0]}</answer><answer>{scores[1]}</answer>"


def trace(number, words=60, scores=None, given=None, answer_words=24):
    """`words` is the length of the reasoning on each assistant. The teacher gives `given`, or agrees."""
    rng = Random(number)
    scores = scores or rng.sample(range(1, 11), 2)
    return {
        "id": f"p{number}",
        "question": prose(rng, 24),
        "response_a": prose(rng, answer_words),
        "response_b": prose(rng, answer_words),
        "label": winner(*scores),
        "scores": scores,
        "reply": reply(prose(rng, words), prose(rng, words), given or scores),
    }
