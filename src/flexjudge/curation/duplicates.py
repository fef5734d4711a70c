"""Find prompts that repeat one already kept."""

from array import array
from collections.abc import Iterable

from flexjudge.curation.wording import Boilerplate, RunIndex, Wording, runs_of
from flexjudge.records.files import file_digest
from flexjudge.records.items import Question

_RUN_TOKENS = 8


class NearDuplicates:
    def __init__(self, similarity: float | None, sample: Iterable[Question]) -> None:
        """The sample shows which text is boilerplate, and so makes no two prompts alike."""
        self._similarity = similarity
        self._index: RunIndex[array[int]] = RunIndex()
        worded = [] if similarity is None else [_worded(item) for item in sample]
        self._in_questions = Boilerplate((question.tokens, [question]) for question, _ in worded)
        self._in_responses = Boilerplate((question.tokens, responses) for question, responses in worded)

    def admit(self, item: Question) -> bool:
        """Remember the item, unless its Jaccard similarity to an earlier one reaches the limit."""
        if self._similarity is None:
            return True
        question, responses = _worded(item)
        texts = self._in_questions.own_question(question), *map(self._in_responses.removed_from, responses)
        runs = [run for tokens in texts for run in runs_of(tokens, _RUN_TOKENS)]
        runs += [hash(file_digest(media.path)) for media in item.all_media()]
        distinct = set(runs)
        for earlier in self._index.nearest(runs):
            shared = len(distinct.intersection(earlier))
            if shared >= self._similarity * (len(distinct) + len(earlier) - shared):
                return False
        self._index.add(array("q", distinct), distinct)
        return True


def _worded(item: Question) -> tuple[Wording, list[Wording]]:
    return Wording.of(item.asked), [Wording.of(response.text) for response in item.shown_responses()]
