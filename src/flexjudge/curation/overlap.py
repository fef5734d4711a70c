"""Tell whether a training prompt is an item of an evaluation suite. Curation and the gate share this one rule."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rapidfuzz.distance import LCSseq

from flexjudge.curation.wording import Boilerplate, RunIndex, Tokens, Wording, length_of, many_of, runs_of
from flexjudge.records.files import file_digest
from flexjudge.records.items import Question
from flexjudge.records.lineage import Fingerprint, TrainingRow

# How many words it takes for a match to be no accident.
_EXACT_QUESTION, _EDITED_BESIDE_RESPONSES, _EDITED_QUESTION = 4, 5, 8
_TELLING_RESPONSES, _RESPONSE_ALONE = 12, 16
# How many words in one place it takes to be another question, and not an edit.
_FILLING, _FILLING_BESIDE_RESPONSES = 2, 3
# In fewer words than this, two edits may be all that tells one filling of a template from another.
_SHORT_TEMPLATE = 20
# A question or a set of responses says nothing about which item it is, once this share of the suite has it.
_STOCK_QUESTION_SHARE, _STOCK_QUESTION_ITEMS, _STOCK_RESPONSES_SHARE = 0.25, 10, 0.1
_QUESTION_RUN, _RESPONSE_RUN = 3, 4
_RESPONSE_SETS_COMPARED = 32
_NEAR = 4

_Responses = tuple[Tokens, ...]


def fingerprint(item: Question) -> Fingerprint:
    media = item.all_media()
    marks = [file_digest(medium.path) for medium in media if medium.path.is_file()]
    if item.origin:
        marks.append(f"origin {item.origin.casefold()}")
    responses = [response.text for response in item.shown_responses()]
    return Fingerprint(question=item.asked, responses=responses, marks=marks, has_media=bool(media))


def fingerprint_of_row(row: TrainingRow) -> Fingerprint:
    """Format 1 kept no fingerprints, so they are read back from its two prompts."""
    shown = row.prompt[-1].content.removeprefix("# Request\n").rpartition("\n")[0]
    question, *responses = re.split(r"\n\n# Response(?: [AB])?\n|\n[AB]: ", shown)
    return Fingerprint(question=question, responses=responses, marks=[name.rpartition("/")[2] for name in row.images])


def overlapping_items(trained: Iterable[Fingerprint], items: Iterable[tuple[str, Fingerprint]]) -> list[str]:
    """The ids of those items of one suite that a judge was trained on, in the suite's order."""
    listed = list(items)
    suite = _SuiteIndex(listed)
    matches = {match for prompt in trained for match in suite.matches(_Prompt.of(prompt))}
    found = {item for match in matches for item in match.items}
    return [item for item, _ in listed if item in found]


@dataclass(frozen=True, order=True)
class Place:
    suite: str
    item: str


class Suites:
    """What the evaluation suites hold, for telling whether a prompt is among it.

    The answer depends on the prompt and one suite alone, so the gate finds no overlap in the rows that curation kept.
    """

    def __init__(self) -> None:
        self._items: dict[str, list[tuple[str, Fingerprint]]] = defaultdict(list)
        self._indexes: dict[str, _SuiteIndex] = {}

    def add(self, place: Place, item: Fingerprint) -> None:
        self._items[place.suite].append((place.item, item))
        self._indexes.pop(place.suite, None)

    def holding(self, prompt: Fingerprint) -> Place | None:
        """An item that has the prompt's origin, one of its media, its question, or one of its long responses."""
        if not self._items:
            return None
        parsed = _Prompt.of(prompt)
        for name, items in self._items.items():
            if name not in self._indexes:
                self._indexes[name] = _SuiteIndex(items)
            if match := next(self._indexes[name].matches(parsed), None):
                return Place(name, match.items[0])
        return None


@dataclass(frozen=True)
class _Prompt:
    question: Wording
    responses: list[Wording]
    marks: list[str]

    @classmethod
    def of(cls, item: Fingerprint) -> "_Prompt":
        responses = [wording for wording in map(Wording.of, item.responses) if wording.tokens]
        return cls(Wording.of(item.question), responses, item.marks)

    @property
    def response_set(self) -> _Responses:
        return tuple(sorted(response.tokens for response in self.responses))


@dataclass(eq=False)
class _Entry:
    """A mark, a question or a response, with the items that have it."""

    own: Tokens = ()
    items: list[str] = field(default_factory=list)
    response_sets: list[_Responses] = field(default_factory=list)
    is_stock: bool = False


class _SuiteIndex:
    def __init__(self, items: list[tuple[str, Fingerprint]]) -> None:
        prompts = [(item, _Prompt.of(content)) for item, content in items]
        # "Describe the image" says nothing about which item it is.
        in_words = [each for each, (_, content) in zip(prompts, items, strict=True) if not content.has_media]
        asked = Counter(prompt.question.tokens for _, prompt in in_words)
        limit = max(_STOCK_QUESTION_ITEMS, _STOCK_QUESTION_SHARE * len(in_words))
        self._stock_questions = {question for question, count in asked.items() if count >= limit}

        self._in_questions = Boilerplate((prompt.question.tokens, [prompt.question]) for _, prompt in in_words)
        self._in_responses = Boilerplate((self._subject(prompt), prompt.responses) for _, prompt in prompts)
        answered = {(self._subject(prompt), prompt.response_set) for _, prompt in in_words}
        given = Counter(responses for _, responses in answered)
        limit = many_of(len(answered), _STOCK_RESPONSES_SHARE)
        self._stock_responses = {responses for responses, count in given.items() if count >= limit}

        self._marks: dict[str, _Entry] = defaultdict(_Entry)
        self._questions: dict[tuple[Tokens, _Responses], _Entry] = {}
        self._responses: dict[Tokens, _Entry] = {}
        self._question_index, self._response_index = RunIndex[_Entry](), RunIndex[_Entry]()
        for item, prompt in in_words:
            self._add_question(item, prompt)
        for item, prompt in prompts:
            self._add_responses(item, prompt)
            for mark in prompt.marks:
                self._marks[mark].items.append(item)

    def matches(self, prompt: _Prompt) -> Iterator[_Entry]:
        yield from (self._marks[mark] for mark in prompt.marks if mark in self._marks)
        yield from self._by_question(prompt)
        for response in prompt.responses:
            yield from self._by_response(self._in_responses.removed_from(response))

    def _subject(self, prompt: _Prompt) -> object:
        """What makes it another item, and not one more pair of responses to the same."""
        is_stock = prompt.question.tokens in self._stock_questions
        return prompt.question.tokens, tuple(prompt.marks), prompt.response_set if is_stock else ()

    def _add_question(self, item: str, prompt: _Prompt) -> None:
        own, responses = self._in_questions.own_question(prompt.question), prompt.response_set
        if not own:
            return
        is_stock = prompt.question.tokens in self._stock_questions
        key = own, responses if is_stock else ()
        if key not in self._questions:
            self._questions[key] = _Entry(own, is_stock=is_stock)
            runs = [] if is_stock else runs_of(own, _QUESTION_RUN)
            self._question_index.add(self._questions[key], [*runs, hash(responses)])
        entry = self._questions[key]
        entry.items.append(item)
        if len(entry.response_sets) < _RESPONSE_SETS_COMPARED:
            entry.response_sets.append(responses)

    def _add_responses(self, item: str, prompt: _Prompt) -> None:
        for own in map(self._in_responses.removed_from, prompt.responses):
            if length_of(own) < _RESPONSE_ALONE:
                continue
            if own not in self._responses:
                self._responses[own] = _Entry(own)
                # Runs that do not overlap are enough, since every run of a prompt is looked up.
                self._response_index.add(self._responses[own], runs_of(own, _RESPONSE_RUN)[::_RESPONSE_RUN])
            self._responses[own].items.append(item)

    def _by_question(self, prompt: _Prompt) -> Iterator[_Entry]:
        own, responses = self._in_questions.own_question(prompt.question), prompt.response_set
        if same := self._questions.get((own, ())):
            yield same
        whole = prompt.question.tokens
        keys = [*runs_of(whole, _QUESTION_RUN), *map(hash, prompt.question.sentences), hash(responses)]
        for entry in self._question_index.nearest(keys):
            agreed = next((theirs for theirs in entry.response_sets if _same_responses(responses, theirs)), None)
            if entry.is_stock and not agreed:
                continue
            # The prompt may lack boilerplate of the item's, but a few words that resemble a part are no copy.
            may_be_part = length_of(own) >= _EDITED_QUESTION or _is_the_point_of(own, entry.own)
            if self._asks(entry.own, whole, agreed) or (may_be_part and self._asks(own, entry.own, agreed)):
                yield entry

    def _asks(self, question: Tokens, text: Tokens, agreed: _Responses | None) -> bool:
        """Whether the text holds the question. The more that the responses agree on, the more edits are forgiven."""
        if not question:
            return False
        missing, words = _missing(question, text), length_of(question)
        if not missing and agreed:
            return True
        if not missing and words >= _EXACT_QUESTION and _is_the_point_of(question, text):
            return True
        if missing > len(question) / 3:
            return False
        unusual, is_edit = self._in_questions.unusual(question), missing <= _edits_forgiven(question)
        # Made wholly of the suite's common phrases, the two differ as its own items do.
        if missing and not unusual and not self._in_questions.unusual(text):
            return False
        filled = _filled_otherwise(question, text, missing)
        if agreed and agreed not in self._stock_responses:
            telling = sum(length_of(self._in_responses.unusual(response)) for response in agreed) >= _TELLING_RESPONSES
            return telling or (is_edit and filled < _FILLING_BESIDE_RESPONSES)
        if words < _EDITED_QUESTION or filled >= _FILLING:
            return False
        # In a template, the few words that vary are the whole question.
        if agreed and is_edit and len(unusual) == LCSseq.similarity(unusual, text):
            return True
        if words < _SHORT_TEMPLATE and len(unusual) < len(question) and missing > math.ceil(len(question) / words):
            return False
        return missing <= len(unusual) // 6

    def _by_response(self, own: Tokens) -> Iterator[_Entry]:
        if length_of(own) < _RESPONSE_ALONE:
            return
        for entry in self._response_index.nearest(runs_of(own, _RESPONSE_RUN)):
            shorter, longer = sorted((own, entry.own), key=len)
            missing = _missing(shorter, longer)
            if missing > len(shorter) // 4:
                continue
            unusual = self._in_responses.unusual(shorter)
            if length_of(unusual) >= _RESPONSE_ALONE and missing <= len(unusual) // 3:
                yield entry


def _missing(part: Tokens, text: Tokens) -> int:
    """How many of the part's tokens the text lacks, in their order."""
    # A long text holds any few words somewhere, so only those near a shared pair of tokens count.
    if len(text) > len(part) + _NEAR:
        pairs = set(runs_of(part, 2))
        shared = (start for start, pair in enumerate(runs_of(text, min(2, len(part)))) if pair in pairs)
        near = {position for start in shared for position in range(start - _NEAR, start + 2 + _NEAR)}
        text = tuple(token for position, token in enumerate(text) if position in near)
    return len(part) - LCSseq.similarity(part, text)


def _edits_forgiven(tokens: Tokens) -> int:
    """One word in ten, rounded up. Chance puts more than that into some texts, hence the sixth."""
    words = length_of(tokens)
    if words < _EDITED_BESIDE_RESPONSES:
        return 0
    return max(math.ceil(math.ceil(words / 10) * len(tokens) / words), len(tokens) // 6)


def _same_responses(ours: _Responses, theirs: _Responses) -> bool:
    """In any order. One side may have more of them."""
    fewer, more = sorted((ours, theirs), key=len)
    return bool(fewer) and all(any(_is_edit_of(one, other) for other in more) for one in fewer)


def _is_edit_of(one: Tokens, other: Tokens) -> bool:
    return LCSseq.distance(one, other) <= _edits_forgiven(one)


def _is_the_point_of(question: Tokens, text: Tokens) -> bool:
    """Rather than a phrase that happens to be in it."""
    return text[-len(question) :] == question or len(question) >= len(text) * 2 / 3


def _filled_otherwise(question: Tokens, text: Tokens, missing: int) -> float:
    """How many words differ, where the two open alike and differ in one passage alone. Otherwise 0.

    That is how a template shows that too few items of the suite use for it to be known as boilerplate.
    """
    held = set(runs_of(text, _QUESTION_RUN))
    found = [run in held for run in runs_of(question, _QUESTION_RUN)]
    if all(found):
        return 0
    start = found.index(False) + _QUESTION_RUN - 1
    end = len(found) - found[::-1].index(False) if found[-1] else len(question)
    if length_of(question[:start]) < _EDITED_QUESTION or missing < (end - start) / 2:
        return 0
    return missing * length_of(question) / len(question)
