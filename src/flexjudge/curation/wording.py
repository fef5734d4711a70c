"""Tell an item's own words from the boilerplate that many items share, and find the texts that are most like one."""

import heapq
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, groupby, takewhile
from typing import Generic, TypeVar

from flexjudge.records.text import UNSPACED_LETTERS, tokens_of, word_count

Tokens = tuple[str, ...]
T = TypeVar("T")

_MANY, _BOILERPLATE_SHARE = 3, 1 / 200
_PHRASE_WORDS, _PASSAGE_WORDS = 3, 8
# Bounds on the work for one look-up, which keep the cost linear where every text is much like every other.
_HOLDERS_READ, _NEAREST = 1000, 8

_SPEAKER = re.compile(r"(?:\A|\n\n)(System|Developer|User|Assistant): ")
# Thai and its neighbours end a sentence with a space.
_SENTENCE_END = re.compile(
    rf"[.!?:]\s|[\n\u3002\uff01\uff1f\uff1a\u0964\u061f]| (?<=[{UNSPACED_LETTERS}] )(?=[{UNSPACED_LETTERS}])"
)


@dataclass(frozen=True)
class Wording:
    sentences: tuple[Tokens, ...]
    system: int
    """How many of the first sentences are a system turn."""

    @classmethod
    def of(cls, text: str) -> "Wording":
        opening, *rest = _SPEAKER.split(text)
        sentences, system = _sentences(opening), 0
        for speaker, said in zip(rest[::2], rest[1::2], strict=True):
            is_system = speaker in ("System", "Developer") and system == len(sentences)
            sentences += _sentences(said)
            system = len(sentences) if is_system else system
        return cls(tuple(sentences), system)

    @cached_property
    def tokens(self) -> Tokens:
        return _joined(self.sentences)


class Boilerplate:
    """The sentences and phrases that many items share: a system prompt, a template, examples, a stock reply."""

    def __init__(self, texts: Iterable[tuple[object, Sequence[Wording]]]) -> None:
        """Each item's texts come with its subject. Items on the same subject count as one."""
        self._subjects: dict[object, list[Wording]] = defaultdict(list)
        for subject, wordings in texts:
            self._subjects[subject] += wordings
        count = len(self._subjects)
        self._many = many_of(count, _BOILERPLATE_SHARE)
        holders = Counter[Tokens]()
        for held in self._subjects.values():
            holders.update({sentence for wording in held for sentence in wording.sentences})
        self._shared = {sentence for sentence, times in holders.items() if times >= self._many}
        self._in_most = {sentence for sentence in self._shared if holders[sentence] > count / 2}

    def removed_from(self, wording: Wording) -> Tokens:
        return self._unshared(wording.sentences)

    def own_question(self, question: Wording) -> Tokens:
        """The system turn counts only where nothing else is the item's own, and shared sentences only after that."""
        sentences = question.sentences
        if not self._shared.issuperset(sentences[question.system :]):
            return self._unshared(sentences[question.system :])
        if not self._shared.issuperset(sentences):
            return self._unshared(sentences)
        return _joined(sentence for sentence in sentences if sentence not in self._in_most) or question.tokens

    def unusual(self, tokens: Tokens) -> Tokens:
        """Those that are in no phrase which many items have."""
        common = (start for start, phrase in enumerate(_phrases_of(tokens)) if phrase in self._phrases)
        covered = {start + step for start in common for step in range(_phrase_size(tokens[start]))}
        return tuple(token for position, token in enumerate(tokens) if position not in covered)

    @cached_property
    def _phrases(self) -> set[int]:
        holders = Counter[int]()
        for held in self._subjects.values():
            holders.update({run for wording in held for run in _phrases_of(wording.tokens)})
        return {run for run, times in holders.items() if times >= self._many}

    def _unshared(self, sentences: Sequence[Tokens]) -> Tokens:
        kept: list[Tokens] = []
        for is_shared, group in groupby(sentences, key=self._shared.__contains__):
            passage = list(group)
            # A short sentence that some items share, such as "What color is the cup?", is still what they ask.
            if not is_shared or length_of(_joined(passage)) < _PASSAGE_WORDS:
                kept += (sentence for sentence in passage if sentence not in self._in_most)
        return _joined(kept)


class RunIndex(Generic[T]):
    """Finds the few entries that are worth comparing with a text."""

    def __init__(self) -> None:
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._entries: list[T] = []
        self._sizes: list[int] = []

    def add(self, entry: T, runs: Iterable[int]) -> None:
        distinct, number = set(runs), len(self._entries)
        for run in distinct:
            self._holders[run].append(number)
        self._entries.append(entry)
        self._sizes.append(len(distinct))

    def nearest(self, runs: Iterable[int]) -> list[T]:
        """By the share of runs in common, where a rare run counts for more. No hash's value decides the order."""
        distinct = dict.fromkeys(runs)
        votes: dict[int, float] = defaultdict(float)
        left = _HOLDERS_READ + len(distinct)
        for holders in sorted(filter(None, map(self._holders.get, distinct)), key=len):
            for number in holders[:left]:
                votes[number] += 1 / len(holders)
            left -= len(holders)
            if left <= 0:
                break
        best = heapq.nlargest(_NEAREST, votes, key=lambda each: votes[each] / min(self._sizes[each], len(distinct)))
        return [self._entries[number] for number in best]


def many_of(count: int, share: float) -> float:
    """How many of so many items must have a text for it to be none's own."""
    return 2 if count == 2 else max(_MANY, count * share)


def runs_of(tokens: Tokens, size: int) -> list[int]:
    """A hash of every run of that many tokens, or of the whole of a shorter text."""
    if 0 < len(tokens) < size:
        return [hash(tokens)]
    return list(map(hash, zip(*(tokens[start:] for start in range(size)), strict=False)))


def length_of(tokens: Tokens) -> float:
    """In words."""
    return word_count(" ".join(tokens))


def _phrases_of(tokens: Tokens) -> list[int]:
    """A hash of the phrase that starts at each token."""
    if "".join(tokens).isascii():
        return runs_of(tokens, _PHRASE_WORDS)
    ends = (start + _phrase_size(token) for start, token in enumerate(tokens))
    whole = takewhile(lambda end: end <= len(tokens), ends)
    return [hash(tokens[start:end]) for start, end in enumerate(whole)]


@lru_cache(maxsize=1 << 14)
def _phrase_size(first: str) -> int:
    """It takes more tokens where they are characters."""
    return min(round(_PHRASE_WORDS / word_count(first[0])), 3 * _PHRASE_WORDS)


def _sentences(text: str) -> list[Tokens]:
    return [tuple(map(sys.intern, tokens)) for tokens in map(tokens_of, _SENTENCE_END.split(text)) if tokens]


def _joined(sentences: Iterable[Tokens]) -> Tokens:
    return tuple(chain.from_iterable(sentences))
