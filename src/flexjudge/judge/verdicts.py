"""The one verdict parser. It reads the run of answer tags that ends a reply, and nothing else."""

import re
from dataclasses import dataclass

from flexjudge.records.items import OPPOSITE, Order, winner

VERSION = 1
"""Part of every protocol. Raise it when a reply would be read differently."""

# JudgeLRM gives zeros although it is asked for 1 to 10.
LOWEST_SCORE, HIGHEST_SCORE = 0, 10

# An answer block is a few dozen characters, so a search of the reply's tail takes constant time.
_TAIL = 1000
_END_TOKEN = r"<\|\w+\|>|<end_of_\w+>|</s>|<eos>|<pad>"
_ENDING = re.compile(rf"(?:\s|{_END_TOKEN})*\Z")
_BLOCK = re.compile(r"(?:<answer>[^<]*</answer>\s*)+\Z", re.IGNORECASE)
_ANSWER = re.compile(r"<answer>([^<]*)</answer>", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_CHOICES = {
    "a": "a",
    "b": "b",
    "tie": "tie",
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


def parse_scores(reply: str, count: int) -> list[float] | None:
    """Read exactly `count` scores."""
    scores = _numbers(_split(reply)[1])
    return scores if len(scores) == count else None


def write_reply(reasoning: str, *answers: str) -> str:
    """A reply in the form that judges are trained to write."""
    return f"<think>{reasoning}</think>" + "".join(f"<answer>{answer}</answer>" for answer in answers)


def _split(reply: str) -> tuple[str, list[str]]:
    """The reasoning and the final answers. Reasoning that never closes has no answers, whatever it quotes."""
    lowered = reply.lower()
    if lowered.rfind("<think>") > lowered.rfind("</think>"):
        return reply, []
    head, tail = reply[:-_TAIL], _ENDING.sub("", reply[-_TAIL:], count=1)
    block = _BLOCK.search(tail)
    if block is None:
        return reply, []
    reasoning = (head + tail[: block.start()]).strip().removeprefix("<think>").removesuffix("</think>")
    return reasoning.strip(), [answer.strip() for answer in _ANSWER.findall(block[0])]


def _numbers(answers: list[str]) -> list[float]:
    if all(_NUMBER.fullmatch(answer) and LOWEST_SCORE <= float(answer) <= HIGHEST_SCORE for answer in answers):
        return [float(answer) for answer in answers]
    return []
