"""The one verdict parser. It reads the run of answer tags that ends a reply, and nothing else.

A judge that was made elsewhere may have another spelling, which is then the only one that is read.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from flexjudge.judge.spellings import FOREIGN
from flexjudge.records.items import OPPOSITE, Order, Spelling, winner

VERSION = 2
"""Part of every decision. Raise it when a reply would be read differently."""
FORMAT = 1
"""Part of every protocol. Raise it when a stored reply would no longer be the one that a judge gives."""

# JudgeLRM gives zeros although it is asked for 1 to 10.
USUAL_SCORES = (0, 10)

# An answer block is a few dozen characters, so a search of the reply's tail takes constant time.
_TAIL = 1000
_VERDICT_LINE = 40
_TAGS = r"(?:<answer>[^<]*</answer>\s*)+"
_END = r"(?:\s|<\|\w+\|>|<end_of_\w+>|</s>|<eos>|<pad>)*+\Z"
_BLOCK = re.compile(rf"({_TAGS}){_END}", re.IGNORECASE)
# GLM puts its answer in a box, at times within a sentence, and often ends its reply without closing the tag.
_BOXED_ANSWER = re.compile(r"(?<=<answer>)[^<]*<\|begin_of_box\|>([^<]*)<\|end_of_box\|>[^<]*", re.IGNORECASE)
_OPEN_TAG = re.compile(rf"(<answer>[^<]*+){_END}", re.IGNORECASE)
_LEADING_BLOCK = re.compile(rf"\s*({_TAGS})(<think>.*</think>)\s*", re.DOTALL)
_ANSWER = re.compile(r"<answer>([^<]*)</answer>", re.IGNORECASE)
_THINK_TAG = re.compile(r"</?think>", re.IGNORECASE)
_ANY_TAG = re.compile(r"</?(?:think|answer)>", re.IGNORECASE)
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
class PairAnswer:
    """A judge's answer on a pair, in the order shown."""

    choice: str
    scores: tuple[float, float] | None
    reasoning: str

    def of_item(self, order: Order) -> str:
        """The choice in the item's own order."""
        return self.choice if order == "ab" else OPPOSITE.get(self.choice, self.choice)


def parse_pair(reply: str, spelling: Spelling = "tags") -> PairAnswer | None:
    """Read two scores or one choice. None means that the reply is unreadable."""
    text, answers = _split(reply, spelling)
    reasoning = _untagged(text)
    if len(answers) == 1 and answers[0].lower() in _CHOICES:
        return PairAnswer(_CHOICES[answers[0].lower()], None, reasoning)
    match _numbers(answers):
        case [first, second]:
            return PairAnswer(winner(first, second), (first, second), reasoning)
        case _:
            return None


def parse_scores(
    reply: str, count: int, scale: tuple[float, float] | None = None, spelling: Spelling = "tags"
) -> list[float] | None:
    """Read exactly `count` scores within the scale."""
    scores = scores_in(reply, scale, spelling)
    return scores if len(scores) == count else None


def scores_in(reply: str, scale: tuple[float, float] | None = None, spelling: Spelling = "tags") -> list[float]:
    return _numbers(_split(reply, spelling)[1], scale)


def allowed_scores(scale: tuple[float, float] | None) -> tuple[float, float]:
    return scale if scale and scale != (1, 10) else USUAL_SCORES


def without_tags(text: str) -> str:
    """Text that can stand as reasoning, and in which no verdict is read."""
    return _ANY_TAG.sub(" ", text).strip()


def reasoning_of(reply: str, spelling: Spelling = "tags") -> str:
    return _untagged(_split(reply, spelling)[0])


def is_complete(reply: str, answers: int) -> bool:
    """Whether the reasoning has closed and this many answers follow it, so that generation can stop."""
    is_closed = "</think>" in reply and "</answer>" in reply[-_TAIL:].lower().rpartition("<answer>")[2]
    return answers > 0 and is_closed and len(_split(reply)[1]) == answers


def reopened(reply: str) -> str:
    """The start of a reply that has the same reasoning, no verdict, and a doubt."""
    return f"<think>{_split(reply)[0].removeprefix('<think>').partition('</think>')[0]} Wait,"


def verdict_last(reply: str) -> str:
    """A reply of the verdict-first ablation, put in the usual order."""
    found = _LEADING_BLOCK.fullmatch(reply)
    return found[2] + found[1] if found else reply


def write_reply(reasoning: str, *answers: str, verdict_first: bool = False, spelling: Spelling = "tags") -> str:
    """A reply in the form that judges are trained to write."""
    thought, verdict = f"<think>{reasoning}</think>", write_verdict(answers, spelling)
    return verdict + thought if verdict_first else thought + verdict


def write_verdict(answers: Sequence[str], spelling: Spelling) -> str:
    if spelling == "tags":
        return "".join(f"<answer>{answer}</answer>" for answer in answers)
    return FOREIGN[spelling].write(answers)


def _untagged(reasoning: str) -> str:
    """A model may go on after it has closed its reasoning, and that text is reasoning too."""
    pieces = (piece.strip() for piece in _THINK_TAG.split(reasoning))
    return "\n".join(filter(None, pieces))


def _split(reply: str, spelling: Spelling = "tags") -> tuple[str, list[str]]:
    """The reasoning and the final answers. Reasoning that never closes has no answers, whatever it quotes."""
    lowered = reply.lower()
    if "<think>" in lowered[lowered.rfind("</think>") + 1 :]:
        return reply, []
    if spelling != "tags":
        return _split_foreign(reply, spelling)
    head, tail = reply[:-_TAIL], _closed(_BOXED_ANSWER.sub(r"\1", reply[-_TAIL:]))
    block = _BLOCK.search(tail, tail.find("<"))
    if block is None:
        return reply, []
    reasoning = (head + tail[: block.start()]).strip().removeprefix("<think>").removesuffix("</think>")
    return reasoning.strip(), [answer.strip() for answer in _ANSWER.findall(block[1])]


def _closed(tail: str) -> str:
    """Only a lone tag may stay open. One that follows a closed tag is more likely a reply that was cut short."""
    if "</answer>" in _THINK_TAG.split(tail)[-1].lower():
        return tail
    return _OPEN_TAG.sub(r"\1</answer>", tail)


def _split_foreign(reply: str, spelling: Spelling) -> tuple[str, list[str]]:
    """A last line that holds only the verdict is no part of the reasoning, which may be rewritten for training."""
    speller, said = FOREIGN[spelling], _THINK_TAG.split(reply)[-1].rstrip()
    answers = speller.read(said)
    last_line = said.rpartition("\n")[2]
    if answers and len(last_line) <= _VERDICT_LINE and speller.read(last_line) == answers:
        return _untagged(reply.rstrip().removesuffix(last_line)) or last_line, answers
    return reply, answers


def _numbers(answers: list[str], scale: tuple[float, float] | None = None) -> list[float]:
    low, high = allowed_scores(scale)
    if all(_NUMBER.fullmatch(answer) and low <= float(answer) <= high for answer in answers):
        return [float(answer) for answer in answers]
    return []
