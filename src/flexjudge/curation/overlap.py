"""Find prompts that repeat one already kept, or an item of an evaluation suite."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from flexjudge.records.files import file_digest
from flexjudge.records.items import Question
from flexjudge.records.lineage import Fingerprint, TrainingRow

_RUN_WORDS = 8
_MOSTLY = 0.5


def fingerprint(item: Question) -> Fingerprint:
    media = item.all_media()
    marks = [file_digest(medium.path) for medium in media if medium.path.is_file()]
    if item.origin:
        marks.append(f"origin {item.origin.casefold()}")
    responses = [response.text for response in item.shown_responses()]
    return Fingerprint(question=item.question, responses=responses, marks=marks, has_media=bool(media))


def fingerprint_of_row(row: TrainingRow) -> Fingerprint:
    """Format 1 kept no fingerprints, so they are read back from its two prompts."""
    shown = row.prompt[-1].content.removeprefix("# Request\n").rpartition("\n")[0]
    question, *responses = re.split(r"\n\n# Response(?: [AB])?\n|\n[AB]: ", shown)
    return Fingerprint(question=question, responses=responses, marks=[name.rpartition("/")[2] for name in row.images])


class NearDuplicates:
    def __init__(self, similarity: float | None) -> None:
        self._similarity, self._index = similarity, _Index()

    def admit(self, item: Question) -> bool:
        """Remember the item, unless its Jaccard similarity to an earlier one reaches the limit."""
        if self._similarity is None:
            return True
        runs = _runs(item.question, *(response.text for response in item.shown_responses()))
        runs |= {hash(file_digest(media.path)) for media in item.all_media()}
        for entry, shared in self._index.shared(runs).items():
            if shared >= self._similarity * (len(runs) + self._index.sizes[entry] - shared):
                return False
        self._index.add(runs)
        return True


@dataclass(frozen=True, order=True)
class Place:
    suite: str
    item: str


class Suites:
    """What the evaluation suites hold, for telling whether a prompt is among it."""

    def __init__(self) -> None:
        self._marks: dict[str, Place] = {}
        self._questions, self._question_places = _Index(), list[Place]()
        self._responses: dict[int, Place] = {}

    def add(self, place: Place, item: Fingerprint) -> None:
        self._marks |= dict.fromkeys(item.marks, place)
        # "Describe the image" says nothing about which item it is.
        if not item.has_media:
            self._questions.add(_runs(item.question))
            self._question_places.append(place)
        # Short responses, such as "yes", recur by chance.
        long_responses = [text for text in item.responses if len(_words(text)) >= 2 * _RUN_WORDS]
        self._responses |= dict.fromkeys(_runs(*long_responses), place)

    def holding(self, prompt: Fingerprint) -> Place | None:
        """The item that has the prompt's origin or image, most of its question, or most of one of its responses."""
        for mark in prompt.marks:
            if mark in self._marks:
                return self._marks[mark]
        runs = _runs(prompt.question)
        for entry, shared in sorted(self._questions.shared(runs).items()):
            if shared > _MOSTLY * len(runs):
                return self._question_places[entry]
        for runs in map(_runs, prompt.responses):
            places = sorted(self._responses[run] for run in runs if run in self._responses)
            if len(places) > _MOSTLY * len(runs):
                return Counter(places).most_common(1)[0][0]
        return None


class _Index:
    def __init__(self) -> None:
        self._holders: dict[int, list[int]] = defaultdict(list)
        self.sizes: list[int] = []

    def add(self, runs: set[int]) -> None:
        for run in runs:
            self._holders[run].append(len(self.sizes))
        self.sizes.append(len(runs))

    def shared(self, runs: set[int]) -> Counter[int]:
        """How many of the runs each earlier entry has."""
        return Counter(entry for run in runs for entry in self._holders.get(run, ()))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _runs(*texts: str) -> set[int]:
    """Every run of 8 words, or the whole of a shorter text."""
    runs = set()
    for words in filter(None, map(_words, texts)):
        starts = range(max(1, len(words) - _RUN_WORDS + 1))
        runs |= {hash(tuple(words[start : start + _RUN_WORDS])) for start in starts}
    return runs
