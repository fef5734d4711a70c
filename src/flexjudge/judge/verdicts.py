"""The one verdict parser. It reads the run of answer tags that ends a reply, and nothing else."""

import re
from dataclasses import dataclass

from flexjudge.records.items import OPPOSITE, Order, winner

VERSION = 1
"""Part of every protocol. Raise it when a reply would be read differently."""

# JudgeLRM gives zeros although it is asked for 1 to 10.
USUAL_SCORES = (0, 10)

# An answer block is a few dozen characters, so a search of the reply's tail takes constant time.
_TAIL = 1000
_TAGS = r"(?:<answer>[^<]*</answer>\s*)+"
_BLOCK = re.compile(rf"({_TAGS})(?:\s|<\|\w+\|>|<end_of_\w+>|</s>|<eos>|<pad>)*+\Z", re.IGNORECASE)
_LEADING_BLOCK = re.compile(rf"\s*({_TAGS})(<think>.*</think>)\s*", re.DOTALL)
_ANSWER = re.compile(r"<answer>([^<]*)</answer>", re.IGNORECASE)
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_CHOICES = {
    "a": "a",
    "b": "b",
    "tie": "tie",
    "both good": "both_good",
    "both bad": "both_bad",
    "[[a>>b]]": "a",
    "[[b>>a]]": "b",
    "[[a>b]]": "a",
    "[[b>a]]": "b",
    "[[a=b]]": "tie",
    "[[a=b=good]]": "both_good",
    "[[a=b=bad]]": "both_bad",
}


@dataclass(frozen=True)
class Verdict:
    """A judge's answer on a pair, in the order shown."""

    choice: str
    scores: tuple[float, float] | None
    reasoning: str

    def of_item(self, order: Order) -> str:
        """The choice in the item's own order."""
        return self.choice if order == "ab" else OPPOSITE.get(self.choice, self.choice)


def parse_pair(reply: str) -> Verdict | None:
    """Read two scores or one choice. None means that the reply is unreadable."""
    reasoning, answers = _split(reply)
    if len(answers) == 1 and answers[0].lower() in _CHOICES:
        return Verdict(_CHOICES[answers[0].lower()], None, reasoning)
    match _numbers(answers):
        case [first, second]:
            return Verdict(winner(first, second), (first, second), reasoning)
        case _:
            return None


def parse_scores(reply: str, count: int, scale: tuple[float, float] | None = None) -> list[float] | None:
    """Read exactly `count` scores within the scale."""
    scores = _numbers(_split(reply)[1], scale)
    return scores if len(scores) == count else None


def reasoning_of(reply: str) -> str:
    return _split(reply)[0]


def is_complete(reply: str, answers: int) -> bool:
    """Whether the reasoning has closed and this many answers follow it, so that generation can stop."""
    return answers > 0 and "</think>" in reply and len(_split(reply)[1]) == answers


def reopened(reply: str) -> str:
    """The start of a reply that has the same reasoning, no verdict, and a doubt."""
    return f"<think>{reasoning_of(reply).removeprefix('<think>').partition('</think>')[0]} Wait,"


def verdict_last(reply: str) -> str:
    """A reply of the verdict-first ablation, put in the usual order."""
    found = _LEADING_BLOCK.fullmatch(reply)
    return found[2] + found[1] if found else reply


def write_reply(reasoning: str, *answers: str, verdict_first: bool = False) -> str:
    """A reply in the form that judges are trained to write."""
    thought, verdict = f"<think>{reasoning}</think>", "".join(f"<answer>{answer}</answer>" for answer in answers)
    return verdict + thought if verdict_first else thought + verdict


def _split(reply: str) -> tuple[str, list[str]]:
    """The reasoning and the final answers. Reasoning that never closes has no answers, whatever it quotes."""
    lowered = reply.lower()
    if "<think>" in lowered[lowered.rfind("</think>") + 1 :]:
        return reply, []
    head, tail = reply[:-_TAIL], reply[-_TAIL:]
    block = _BLOCK.search(tail, tail.find("<"))
    if block is None:
        return reply, []
    reasoning = (head + tail[: block.start()]).strip().removeprefix("<think>").removesuffix("</think>")
    return reasoning.strip(), [answer.strip() for answer in _ANSWER.findall(block[1])]


def _numbers(answers: list[str], scale: tuple[float, float] | None = None) -> list[float]:
    low, high = scale if scale and scale != (1, 10) else USUAL_SCORES
    if all(_NUMBER.fullmatch(answer) and low <= float(answer) <= high for answer in answers):
        return [float(answer) for answer in answers]
    return []
