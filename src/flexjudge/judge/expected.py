"""Scores that are read from a model's probabilities, or from the yes or no that opens its reply.

Each is written into the reply as its verdict. So the one parser reads it, and a stored reply needs nothing beside it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from flexjudge.judge import parsing
from flexjudge.models.backend import ALTERNATIVES, Reply, Token
from flexjudge.records.items import winner

NO_PROBABILITIES = "without the probabilities of its verdict"

# Coarse enough that the arithmetic of another batch seldom shows.
_DECIMALS = 4
# An unfinished number that is less likely than this is not worth another call.
_WORTH_ASKING = 1e-3
# As for the parser, the tag may stay open, and may hold GLM's box.
_SCORE = re.compile(r"<answer>(?:[^<]*<\|begin_of_box\|>)?\s*(-?\d+(?:\.\d+)?)\s*(?=<|\Z)", re.IGNORECASE)
_LEADING_NUMBER = re.compile(r"\s*(-?\d+(?:\.\d+)?)(\.?)")
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)
# These open with one of the two words, and do not mean it.
_NO_ANSWER = re.compile(
    r"\W*(?:(?:yes|no)(?: or | and | ?/ ?)(?:yes|no)"
    r"|no (?:\w+ )?(?:doubt|error|mistake|issue|problem|inaccuracy|inaccuracie|hallucination)s?)\b",
    re.IGNORECASE,
)
_THINKING = re.compile(r"\s*<think>.*?</think>", re.DOTALL)
_END_OF_THINKING = "</think>"

_Scale = tuple[float, float]


def from_yes_or_no(reply: Reply, scale: _Scale, expected: bool) -> Reply:
    """Yes is the top of the scale and no its bottom. The verdict comes first, so it is whole in a reply that is cut."""
    thinking, tokens = _THINKING.match(reply.text), reply.tokens or ()
    answer = reply.text[thinking.end() :] if thinking else reply.text
    said = _YES_OR_NO.match(answer)
    reasoning = parsing.without_tags(reply.text)
    if not said or _NO_ANSWER.match(answer):
        return replace(reply, text=reasoning, tokens=None)
    is_yes = said[1].lower() == "yes"
    share = _share_of_yes(_after_thinking(tokens) if thinking else tokens) if expected else float(is_yes)
    if share is None:
        return Reply("", failure=NO_PROBABILITIES, usage=reply.usage)
    # The other word's spellings may together outweigh the likeliest token.
    share = max(share, 0.5) if is_yes else min(share, 0.5)
    low, high = scale
    text = parsing.write_reply(reasoning + ("..." if reply.cut_off else ""), _spelt(low + share * (high - low), scale))
    return Reply(text, usage=reply.usage)


def _after_thinking(tokens: Sequence[Token]) -> Sequence[Token]:
    """An endpoint's tokens may hold the thinking, or only what follows it."""
    written = ""
    for count, token in enumerate(tokens, 1):
        written = written[-len(_END_OF_THINKING) :] + token.text
        if _END_OF_THINKING in written:
            return tokens[count:]
    return tokens


def _share_of_yes(tokens: Sequence[Token]) -> float | None:
    first_word = next((token for token in tokens if re.search(r"\w", token.text)), None)
    chances = {"yes": 0.0, "no": 0.0}
    for text, chance in first_word.chances if first_word else ():
        if word := _YES_OR_NO.match(text):
            chances[word[1].lower()] += chance
    if not (first_word and any(chances.values())):
        return None
    yes, no = (chance or _most_if_unlisted(first_word) for chance in chances.values())
    return yes / (yes + no)


def _most_if_unlisted(token: Token) -> float:
    """The highest chance that a word can have and be missing from a short list. From a full one, that is negligible."""
    chances = [chance for _, chance in token.chances]
    return max(0, min(*chances, 1 - sum(chances))) if len(chances) < ALTERNATIVES else 0


@dataclass(frozen=True)
class ScoreReader:
    """Puts the mean over the model's probabilities in the place of each score that it wrote."""

    scale: _Scale
    verdict_first: bool
    go_on: Callable[[str], Reply | None] | None
    """Has the model continue a reply from this start. Not every endpoint can."""

    def with_means(self, reply: Reply, start: str) -> Reply:
        """`start` is the part of the reply that the model did not write."""
        found = self._verdict_in(reply.text)
        if reply.cut_off or not found:
            return reply
        means = [self._mean(reply, start, place) for place in range(len(found))]
        if None in means:
            return Reply("", failure=NO_PROBABILITIES, usage=reply.usage)
        written, spelt = [float(score[1]) for score in found], [_spelt(mean or 0, self.scale) for mean in means]
        # The reasoning argues for the order that was written.
        if _overturns(list(map(float, spelt)), written):
            return reply
        text = reply.text
        for score, mean in zip(reversed(found), reversed(spelt), strict=True):
            text = text[: score.start(1)] + mean + text[score.end(1) :]
        return replace(reply, text=text)

    def _verdict_in(self, text: str) -> list[re.Match[str]]:
        """The scores that the parser reads, and none that the reasoning only quotes."""
        scores = parsing.scores_in(parsing.verdict_last(text) if self.verdict_first else text, self.scale)
        return self._among(text, len(scores)) if scores else []

    def _among(self, text: str, count: int) -> list[re.Match[str]]:
        found = list(_SCORE.finditer(text))
        return found[:count] if self.verdict_first else found[-count:]

    def _mean(self, reply: Reply, start: str, place: int) -> float | None:
        verdict, tokens = self._verdict_in(reply.text), reply.tokens or ()
        # An endpoint's tokens may leave its reasoning out, so the score is looked for again in them.
        in_tokens = self._among(start + "".join(token.text for token in tokens), len(verdict))
        if [score[1] for score in in_tokens] != [score[1] for score in verdict]:
            return None
        score, before = in_tokens[place], reply.text[: verdict[place].start(1)]
        written = float(score[1])
        low, high = parsing.allowed_scores(self.scale)
        splits_digits = not any(re.search(r"\d\d", text) for token in tokens for text, _ in token.chances)
        total = weighted = 0.0
        for text, chance in _outcomes(tokens, score.start(1) - len(start), score.end(1) - len(start), score[1]):
            number = _LEADING_NUMBER.match(text)
            if not number or not low <= float(number[1]) <= high:
                continue
            value = float(number[1])
            if number.end() == len(text) and (longer := self._longer(number, splits_digits)):
                asked = self._finished(before, text, place) if chance >= _WORTH_ASKING else None
                value = _nearest(written, value, longer) if asked is None else asked
            total, weighted = total + chance, weighted + chance * value
        return weighted / total if total else None

    def _longer(self, number: re.Match[str], splits_digits: bool) -> _Scale | None:
        """The range of the scores that start like this one. In many vocabularies 10 is a 1 and then a 0."""
        value, high = float(number[1]), self.scale[1]
        if "." in number[1]:
            return None
        if number[2] or (value == 0 and high <= 1):
            return value, min(value + 0.9, high)
        return (10 * value, min(10 * value + 9, high)) if splits_digits and 0 < 10 * value <= high else None

    def _finished(self, before: str, digits: str, place: int) -> float | None:
        """The mean of what the model would have made of a number that it did not begin."""
        start = before + digits.strip()
        reply = self.go_on and self.go_on(start)
        if not reply or len(self._verdict_in(reply.text)) <= place:
            return None
        return replace(self, go_on=None)._mean(reply, start, place)


def _overturns(means: Sequence[float], written: Sequence[float]) -> bool:
    matches = zip(combinations(written, 2), combinations(means, 2), strict=True)
    return any(winner(*before) not in ("tie", winner(*after)) for before, after in matches)


def _outcomes(tokens: Sequence[Token], first: int, last: int, written: str) -> Iterator[tuple[str, float]]:
    """Each way in which the number between these two characters could have gone, with its probability.

    The model took only one path, so another is known only as far as the token at which it turns off.
    """
    so_far, position = 1.0, 0
    for token in tokens:
        begin, position = position, position + len(token.text)
        if position <= first:
            continue
        if begin > last:
            break
        lead, digits = token.text[: max(0, first - begin)].strip(), written[: max(0, begin - first)]
        for text, chance in token.chances:
            if text != token.text and text.lstrip().startswith(lead):
                yield digits + (text.lstrip().removeprefix(lead) if lead else text), so_far * chance
        so_far *= sum(chance for text, chance in token.chances if text == token.text)
    yield f"{written}<", so_far


def _nearest(written: float, alone: float, longer: _Scale) -> float:
    within = min(max(written, longer[0]), longer[1])
    return min(alone, within, key=lambda value: abs(value - written))


def _spelt(score: float, scale: _Scale) -> str:
    low, high = parsing.allowed_scores(scale)
    rounded = min(max(round(score, _DECIMALS), low), high)
    return f"{rounded:.12f}".rstrip("0").removesuffix(".")
