"""Select the training rows, and say why each other trace was dropped."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from flexjudge.curation.hardening import hardened
from flexjudge.curation.overlap import Suites
from flexjudge.curation.picking import Picks
from flexjudge.curation.pool import Pool
from flexjudge.curation.rows import Example
from flexjudge.curation.tokens import CountTokens
from flexjudge.errors import InputError
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import PromptParams
from flexjudge.records.items import Trace
from flexjudge.records.lineage import Dropped


@dataclass(frozen=True)
class Selected:
    lessons: list[Example]
    dropped: Iterator[Dropped]
    funnel: Counter[str]
    """How many traces were dropped for each reason."""


class Selection:
    """Takes traces one at a time, and picks among them when asked."""

    def __init__(self, prompt: PromptParams, params: CurateParams, count_tokens: CountTokens, suites: Suites) -> None:
        if prompt.answer == "choice" and (params.single_share or params.five_share):
            raise InputError(
                "A choice has no score. With prompt.answer: choice, set curate.single_share and five_share to 0."
            )
        self._prompt, self._params, self._count_tokens, self._suites = prompt, params, count_tokens, suites
        self._pool = Pool(prompt, params, count_tokens)
        self._next_try = params.rows

    def add(self, trace: Trace) -> None:
        self._pool.add(trace)

    def is_full(self) -> bool:
        """Tried only each time the pool has grown by a tenth, which keeps the cost linear."""
        size = len(self._pool.candidates())
        if size < self._next_try:
            return False
        self._next_try = size + size // 10 + 1
        return not self._pick().lacking

    def finish(self) -> Selected:
        picks = self._pick()
        reasons = self._pool.flaws | picks.reasons_left_out()
        funnel = Counter(reasons.values())
        if picks.lacking:
            raise self._too_few(picks, funnel)
        lessons = list(picks.lessons.values())
        Random(self._params.seed).shuffle(lessons)
        lessons = hardened(lessons, self._params, self._prompt, picks.fits)
        dropped = (
            Dropped(trace=position + 1, id=self._pool.ids[position], reason=reasons[position])
            for position in sorted(reasons)
        )
        return Selected(list(self._rescaled(lessons)), dropped, funnel)

    def _pick(self) -> Picks:
        picks = Picks(self._pool, self._prompt, self._params, self._count_tokens, self._suites)
        singles = round(self._params.rows * self._params.single_share)
        picks.take_pairs(self._params.rows - singles)
        picks.take_singles(singles)
        return picks

    def _too_few(self, picks: Picks, funnel: Counter[str]) -> InputError:
        gap = ", ".join(f"{count:,} {what}" for what, count in picks.lacking.items())
        fates = [*funnel.most_common(), ("kept", len(picks.lessons))]
        table = "".join(f"\n  {count:>9,}  {fate}" for fate, count in fates)
        problem = f"curate.rows is {self._params.rows:,}, but {len(self._pool.ids):,} traces leave a gap of {gap}."
        unsplit = sum(not candidate.single_tokens for candidate in self._pool.candidates())
        if picks.lacking["single rows"] and unsplit:
            problem += (
                f" In {unsplit:,} traces no sentence is about the first response alone, under a name such as "
                '"Assistant 1" or "Response A". Have the teacher use such names, or lower curate.single_share.'
            )
        return InputError(problem + table)

    def _rescaled(self, lessons: list[Example]) -> Iterator[Example]:
        """In each format, the first rows that can be halved without harm, up to the share."""
        formats = Counter(lesson.format for lesson in lessons)
        left = {format: round(count * self._params.five_share) for format, count in formats.items()}
        for lesson in lessons:
            if left[lesson.format] and (halved := lesson.halved()):
                left[lesson.format] -= 1
                yield halved
            else:
                yield lesson
