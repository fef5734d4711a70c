"""Find prompts that repeat one already kept, or an item of an evaluation suite."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from flexjudge.judge.prompts import inert
from flexjudge.records.files import file_digest
from flexjudge.records.items import Question
from flexjudge.records.lineage import TrainingRow

_RUN_WORDS = 8
_MOSTLY = 0.5


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _runs(*texts: str) -> set[int]:
    """Every run of 8 words, or the whole of a shorter text."""
    split = filter(None, map(_words, texts))
    return {
        hash(tuple(words[start : start + _RUN_WORDS]))
        for words in split
        for start in range(max(1, len(words) - _RUN_WORDS + 1))
    }


def _texts(item: Question) -> list[str]:
    return [item.question, *(response.text for response in item.shown_responses())]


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


class NearDuplicates:
    def __init__(self, similarity: float | None) -> None:
        self._similarity, self._index = similarity, _Index()

    def admit(self, item: Question) -> bool:
        """Remember the item, unless its Jaccard similarity to an earlier one reaches the limit."""
        if self._similarity is None:
            return True
        runs = _runs(*_texts(item)) | {hash(file_digest(media.path)) for media in item.all_media()}
        shared = self._index.shared(runs).items()
        if any(count >= self._similarity * (len(runs) + self._index.sizes[entry] - count) for entry, count in shared):
            return False
        self._index.add(runs)
        return True


class Suites:
    """What the evaluation suites hold, for telling whether a prompt is among it."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._marks: dict[object, str] = {}
        self._questions, self._question_suites = _Index(), list[str]()
        self._responses: dict[int, str] = {}

    def add(self, name: str, items: Iterable[Question]) -> None:
        self.names.append(name)
        for item in items:
            self._marks |= dict.fromkeys(_marks(item), name)
            # "Describe the image" says nothing about which item it is.
            if not item.all_media():
                self._questions.add(_runs(item.question))
                self._question_suites.append(name)
            self._responses |= dict.fromkeys(_long_runs(item), name)

    def holding(self, item: Question) -> str | None:
        """The suite that has the item's origin or image, most of its question, or most of one of its responses."""
        if found := next((self._marks[mark] for mark in _marks(item) if mark in self._marks), None):
            return found
        runs = _runs(item.question)
        for entry, count in sorted(self._questions.shared(runs).items()):
            if count > _MOSTLY * len(runs):
                return self._question_suites[entry]
        for runs in map(_runs, _texts(item)[1:]):
            suites = sorted(self._responses[run] for run in runs if run in self._responses)
            if len(suites) > _MOSTLY * len(runs):
                return Counter(suites).most_common(1)[0][0]
        return None


def first_trained_on(items: Iterable[Question], rows: Iterable[TrainingRow]) -> Question | None:
    """The first text item that stands word for word in a row. For when the traces are no longer at hand."""
    prompts = [row.prompt[-1].content for row in rows]
    for item in (item for item in items if not item.all_media()):
        texts = [inert(text) for text in _texts(item)]
        if any(texts[0] in prompt and all(text in prompt for text in texts) for prompt in prompts):
            return item
    return None


def _marks(item: Question) -> list[object]:
    files: list[object] = [file_digest(media.path) for media in item.all_media() if media.path.is_file()]
    return files + ([("origin", item.origin.casefold())] if item.origin else [])


def _long_runs(item: Question) -> set[int]:
    """Short responses, such as "yes", recur by chance."""
    return _runs(*(text for text in _texts(item)[1:] if len(_words(text)) >= 2 * _RUN_WORDS))
