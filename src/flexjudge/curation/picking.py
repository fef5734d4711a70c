"""Walk down the ranked traces until each quota is full. Costly checks run only on those that the walk reaches."""

from collections import Counter
from random import Random

from flexjudge.curation.duplicates import NearDuplicates
from flexjudge.curation.overlap import Suites, fingerprint
from flexjudge.curation.pool import Candidate, Pool
from flexjudge.curation.rewriting import is_looping
from flexjudge.curation.rows import Example, Format
from flexjudge.curation.tokens import CountTokens
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import PromptParams

# What a chat template adds around a row's messages, at most.
_TEMPLATE_TOKENS = 32
_ANY_WINNER = "any"


class Picks:
    def __init__(
        self, pool: Pool, prompt: PromptParams, params: CurateParams, count_tokens: CountTokens, suites: Suites
    ) -> None:
        self.lessons: dict[int, Example] = {}
        """By the position of the trace."""
        self.lacking: Counter[str] = Counter()
        """How many rows of each kind could not be found."""
        self._pool, self._prompt, self._params = pool, prompt, params
        self._count_tokens, self._suites = count_tokens, suites
        self._duplicates = NearDuplicates(params.similarity, pool.sample())
        self._prompts_taken: set[str] = set()
        self._rejected: dict[int, str] = {}

    def take_pairs(self, count: int) -> None:
        ranked = self._ranked("pair")
        if not self._params.balance:
            self.lacking += Counter({"pair rows": self._take("pair", ranked, {_ANY_WINNER: count}).total()})
            return
        # As many ties as would have been taken unbalanced, up to their limit. The two sides share the rest.
        ties_on_top = sum(candidate.winner == "tie" for candidate in ranked[:count])
        ties = min(int(count * self._params.max_ties), ties_on_top)
        ties -= self._take("pair", ranked, {"tie": ties}).total()
        won = count - ties
        unfilled = self._take("pair", ranked, {"a": won - won // 2, "b": won // 2})
        self.lacking += Counter({f"pair rows won by {side}": gap for side, gap in unfilled.items()})

    def take_singles(self, count: int) -> None:
        unfilled = self._take("single", self._ranked("single"), {_ANY_WINNER: count})
        self.lacking += Counter({"single rows": unfilled.total()})

    def reasons_left_out(self) -> dict[int, str]:
        """By the position of the trace."""
        left_out = (candidate for candidate in self._pool.candidates() if candidate.position not in self.lessons)
        return {candidate.position: self._reason(candidate) for candidate in left_out}

    def fits(self, lesson: Example) -> bool:
        row = lesson.row(self._prompt)
        tokens = self._count_tokens([message.content for message in row.prompt + row.completion])
        return sum(tokens) + _TEMPLATE_TOKENS <= self._params.max_tokens

    def _ranked(self, format: Format) -> list[Candidate]:
        """Those that are long enough, in the order of `curate.pick`. Chance settles equal lengths."""
        least = self._params.pair_tokens if format == "pair" else self._params.single_tokens
        direction = {"longest": -1, "random": 0, "shortest": 1}[self._params.pick]
        rng = Random(self._params.seed)

        def length(candidate: Candidate) -> int:
            return candidate.pair_tokens if format == "pair" else candidate.single_tokens

        long_enough = [candidate for candidate in self._pool.candidates() if length(candidate) > least]
        ranked = sorted(long_enough, key=lambda candidate: (direction * length(candidate), rng.random()))
        return [candidate for candidate in ranked if not self._pool.doubt(candidate)]

    def _take(self, format: Format, ranked: list[Candidate], quotas: dict[str, int]) -> Counter[str]:
        """`quotas` are by winner. Returns what is still lacking of each."""
        lacking = Counter(quotas)
        for candidate in ranked:
            quota = _ANY_WINNER if _ANY_WINNER in quotas else candidate.winner
            if lacking[quota] <= 0 or candidate.id in self._prompts_taken:
                continue
            lesson = Example.of(*self._pool.read(candidate), format)
            if flaw := self._flaw(lesson):
                self._rejected[candidate.position] = flaw
                continue
            self.lessons[candidate.position] = lesson
            self._prompts_taken.add(candidate.id)
            lacking[quota] -= 1
        return +lacking

    def _flaw(self, lesson: Example) -> str | None:
        if is_looping(lesson.trace.reply):
            return "looping"
        if not self.fits(lesson):
            return "too long"
        if place := self._suites.holding(fingerprint(lesson.trace)):
            return f"overlaps {place.suite}"
        return None if self._duplicates.admit(lesson.trace) else "near-duplicate"

    def _reason(self, candidate: Candidate) -> str:
        if candidate.position in self._rejected:
            return self._rejected[candidate.position]
        if candidate.id in self._prompts_taken:
            return "another trace of its prompt"
        if doubt := self._pool.doubt(candidate):
            return doubt
        fits_a_pair = candidate.pair_tokens > self._params.pair_tokens
        fits_a_single = candidate.single_tokens > self._params.single_tokens
        return "not picked" if fits_a_pair or fits_a_single else "too short"
