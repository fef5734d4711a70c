"""The traces that pass the cheap checks. Their text waits in a temporary file, so memory holds only their lengths."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from flexjudge.curation import rewriting
from flexjudge.curation.tokens import CountTokens
from flexjudge.judge.parsing import PairAnswer, parse_pair
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import PromptParams
from flexjudge.records.items import Question, Trace

_COUNTED_AT_ONCE = 256
_SAMPLED = 500

HAS_MEDIA = "has media"


def has_untrainable_media(item: Question, images: bool) -> bool:
    """A row can hold the question's images at most, and those only with `curate.images`."""
    return len(item.all_media()) > (len(item.image) if images else 0)


@dataclass(slots=True)
class Candidate:
    position: int
    id: str
    winner: str
    offset: int
    is_labelled: bool
    pair_tokens: int = 0
    single_tokens: int = 0


class Pool:
    def __init__(self, prompt: PromptParams, params: CurateParams, count_tokens: CountTokens) -> None:
        self.ids: list[str] = []
        """Of every trace, by position."""
        self.flaws: dict[int, str] = {}
        self._prompt, self._params, self._count_tokens = prompt, params, count_tokens
        self._candidates: list[Candidate] = []
        self._uncounted: list[str] = []
        self._first_shown: dict[str, set[int]] = {}
        self._preferred: dict[str, set[int | None]] = {}
        """For each prompt with no label, the responses that won in its traces. None is a tie."""
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115  (lives as long as the pool, and has no name to clean up)

    def add(self, trace: Trace) -> None:
        position = len(self.ids)
        self.ids.append(trace.id)
        verdict = self._verdict(trace)
        if isinstance(verdict, str):
            self.flaws[position] = verdict
            return
        is_labelled = trace.label is not None
        self._candidates.append(Candidate(position, trace.id, verdict.choice, self._spool.seek(0, 2), is_labelled))
        if not is_labelled:
            trace = trace.model_copy(update={"label": verdict.choice})
            winners = {"a": hash(trace.response_a), "b": hash(trace.response_b)}
            self._preferred.setdefault(trace.id, set()).add(winners.get(verdict.choice))
        self._spool.write(trace.model_dump_json().encode() + b"\n")
        if self._needs_both_orders(self._candidates[-1]):
            self._first_shown.setdefault(trace.id, set()).add(hash(trace.response_a))
        # Counted in pieces, so that one pass gives the length of the whole and of the part on the first response.
        self._uncounted += (
            rewriting.split_first(verdict.reasoning) if self._params.single_share else (verdict.reasoning, "", "")
        )
        if len(self._uncounted) >= 3 * _COUNTED_AT_ONCE:
            self._count()

    def candidates(self) -> list[Candidate]:
        self._count()
        return self._candidates

    def sample(self) -> Iterator[Trace]:
        """The same few hundred candidates each time."""
        for candidate in Random(0).sample(self._candidates, min(_SAMPLED, len(self._candidates))):
            yield self.read(candidate)[0]

    def doubt(self, candidate: Candidate) -> str | None:
        """Why the other traces of its prompt rule it out."""
        # One contrary trace is enough. With several seeds, a coin would otherwise find its match in each order.
        if len(self._preferred.get(candidate.id, ())) > 1:
            return "contradicts itself"
        if self._needs_both_orders(candidate) and len(self._first_shown[candidate.id]) < 2:
            return "agrees in one order only"
        return None

    def read(self, candidate: Candidate) -> tuple[Trace, PairAnswer]:
        self._spool.seek(candidate.offset)
        trace = Trace.model_validate_json(self._spool.readline())
        verdict = parse_pair(trace.reply, trace.spelling)
        assert verdict
        return trace, verdict

    def _needs_both_orders(self, candidate: Candidate) -> bool:
        return self._params.both_orders or not candidate.is_labelled

    def _count(self) -> None:
        counts = self._count_tokens(self._uncounted)
        for index, candidate in enumerate(self._candidates[len(self._candidates) - len(counts) // 3 :]):
            candidate.pair_tokens, candidate.single_tokens = (
                sum(counts[3 * index : 3 * index + 3]),
                counts[3 * index + 1],
            )
        self._uncounted = []

    def _verdict(self, trace: Trace) -> PairAnswer | str:
        """The teacher's verdict, or the reason why the trace is of no use."""
        if has_untrainable_media(trace, self._params.images):
            return HAS_MEDIA
        if trace.cut_off:
            return "cut off"
        verdict = parse_pair(trace.reply, trace.spelling)
        if verdict is None or verdict.choice.startswith("both"):
            return "unreadable"
        if (verdict.scores is not None) != (self._prompt.answer != "choice"):
            return f"not in the form of prompt.answer ({self._prompt.answer})"
        if self._params.agreement != "none" and trace.label not in (None, verdict.choice):
            return "disagrees with the label"
        if self._params.agreement == "exact" and trace.scores and verdict.scores not in (None, trace.scores):
            return "disagrees with the scores"
        # JudgeLRM sometimes gives a 0, which the prompt of the row does not allow.
        if verdict.scores and min(verdict.scores) < 1:
            return "score off the scale"
        return verdict if verdict.reasoning else "no reasoning"
