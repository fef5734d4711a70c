"""Select the training rows, and say why each other trace was dropped."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from flexjudge.curation.overlap import NearDuplicates, Suites
from flexjudge.curation.pool import Candidate, Pool
from flexjudge.curation.rewriting import is_looping
from flexjudge.curation.rows import Format, Lesson
from flexjudge.curation.tokens import CountTokens
from flexjudge.errors import InputError
from flexjudge.params.judge import PromptParams
from flexjudge.params.profile import CurateParams
from flexjudge.records.items import Trace
from flexjudge.records.lineage import Dropped, TrainingRow

# What a chat template adds around a row's messages, at most.
_TEMPLATE_TOKENS = 32


@dataclass
class _Picks:
    duplicates: NearDuplicates
    lessons: dict[int, Lesson] = field(default_factory=dict)
    """By the position of the trace."""
    prompts: set[str] = field(default_factory=set)
    rejected: dict[int, str] = field(default_factory=dict)
    lacking: Counter[str] = field(default_factory=Counter)


class Selection:
    """Walks down the ranked traces until each quota is full. Costly checks run only on those that it reaches."""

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
        if (size := len(self._pool.candidates())) < self._next_try:
            return False
        self._next_try = size + size // 10 + 1
        return not self._pick().lacking

    def finish(self) -> tuple[list[TrainingRow], Iterator[Dropped], Counter[str]]:
        """The rows, each dropped trace, and the number dropped for each reason."""
        picks = self._pick()
        reasons = self._pool.flaws | {
            c.position: self._reason(c, picks) for c in self._pool.candidates() if c.position not in picks.lessons
        }
        funnel = Counter(reasons.values())
        if picks.lacking:
            lacking = ", ".join(f"{count:,} {what}" for what, count in picks.lacking.items())
            lines = "".join(
                f"\n  {count:>9,}  {why}" for why, count in [*funnel.most_common(), ("kept", len(picks.lessons))]
            )
            raise InputError(
                f"curate.rows is {self._params.rows:,}, but {len(self._pool.ids):,} traces leave a gap "
                f"of {lacking}.{lines}"
            )
        rng, lessons = Random(self._params.seed), list(picks.lessons.values())
        rng.shuffle(lessons)
        dropped = (
            Dropped(trace=position + 1, id=self._pool.ids[position], reason=reasons[position])
            for position in sorted(reasons)
        )
        return [lesson.row(self._prompt) for lesson in self._rescaled(lessons)], dropped, funnel

    def _pick(self) -> _Picks:
        params, picks = self._params, _Picks(NearDuplicates(self._params.similarity))
        singles = round(params.rows * params.single_share)
        pairs, ranked = params.rows - singles, self._ranked("pair")
        if params.balance:
            ties = min(int(pairs * params.max_ties), sum(candidate.winner == "tie" for candidate in ranked[:pairs]))
            left = (
                pairs
                - ties
                + self._take(picks, "pair", [c for c in ranked if c.winner == "tie"], {"tie": ties}).total()
            )
            quotas = {"a": left - left // 2, "b": left // 2}
            picks.lacking += Counter(
                {f"pair rows won by {side}": n for side, n in self._take(picks, "pair", ranked, quotas).items()}
            )
        else:
            picks.lacking += Counter({"pair rows": self._take(picks, "pair", ranked, {"any": pairs}).total()})
        picks.lacking += Counter(
            {"single rows": self._take(picks, "single", self._ranked("single"), {"any": singles}).total()}
        )
        return picks

    def _ranked(self, format: Format) -> list[Candidate]:
        params, rng = self._params, Random(self._params.seed)
        least = params.pair_tokens if format == "pair" else params.single_tokens
        sign = {"longest": -1, "random": 0, "shortest": 1}[params.pick]
        lengths = ((c.pair_tokens if format == "pair" else c.single_tokens, c) for c in self._pool.candidates())
        ranked = sorted(((sign * length, rng.random()), c.position, c) for length, c in lengths if length > least)
        return [c for *_, c in ranked if not params.both_orders or self._pool.agrees_in_both_orders(c)]

    def _take(self, picks: _Picks, format: Format, ranked: list[Candidate], quotas: dict[str, int]) -> Counter[str]:
        """Returns what is still lacking of each quota."""
        lacking = Counter(quotas)
        for candidate in ranked:
            quota = "any" if "any" in quotas else candidate.winner
            if lacking[quota] <= 0 or candidate.id in picks.prompts:
                continue
            lesson = Lesson.of(*self._pool.read(candidate), format)
            if flaw := self._flaw(lesson, picks):
                picks.rejected[candidate.position] = flaw
                continue
            picks.lessons[candidate.position] = lesson
            picks.prompts.add(candidate.id)
            lacking[quota] -= 1
        return +lacking

    def _flaw(self, lesson: Lesson, picks: _Picks) -> str | None:
        if is_looping(lesson.trace.reply):
            return "looping"
        row = lesson.row(self._prompt)
        tokens = self._count_tokens([message.content for message in row.prompt + row.completion])
        if sum(tokens) + _TEMPLATE_TOKENS > self._params.max_tokens:
            return "too long"
        if suite := self._suites.holding(lesson.trace):
            return f"overlaps {suite}"
        return None if picks.duplicates.admit(lesson.trace) else "near-duplicate"

    def _reason(self, candidate: Candidate, picks: _Picks) -> str:
        params = self._params
        if candidate.position in picks.rejected:
            return picks.rejected[candidate.position]
        if candidate.id in picks.prompts:
            return "another trace of its prompt"
        if params.both_orders and not self._pool.agrees_in_both_orders(candidate):
            return "agrees in one order only"
        long_enough = candidate.pair_tokens > params.pair_tokens or candidate.single_tokens > params.single_tokens
        return "not picked" if long_enough else "too short"

    def _rescaled(self, lessons: list[Lesson]) -> Iterator[Lesson]:
        """In each format, the first rows that can be halved without harm, up to the share."""
        left = {
            format: round(count * self._params.five_share)
            for format, count in Counter(x.format for x in lessons).items()
        }
        for lesson in lessons:
            halved = lesson.halved() if left[lesson.format] else None
            left[lesson.format] -= halved is not None
            yield halved or lesson
