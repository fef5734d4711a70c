"""From the traces of a sample of prompts, project how many prompts curation's quotas will need."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from flexjudge.curation.overlap import Suites
from flexjudge.curation.picking import Picks
from flexjudge.curation.pool import Pool
from flexjudge.curation.tokens import CountTokens
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import PromptParams
from flexjudge.records.base import Record
from flexjudge.records.items import Trace

USABLE = "usable"


class Quota(Record):
    kind: str
    rows: int
    """How many prompts must be fit for this kind of row."""
    found: int
    """How many of the sample's prompts are."""


class Projection(Record):
    asked: int
    """Prompts in the sample."""
    funnel: dict[str, int]
    """How many of its traces met each fate."""
    quotas: list[Quota]

    @property
    def tightest(self) -> Quota:
        return min(self.quotas, key=lambda quota: quota.found / quota.rows)

    @property
    def likely(self) -> int | None:
        """The prompts needed at the sample's own rates. None where it has no row of some kind."""
        return math.ceil(self.tightest.rows * self.asked / self.tightest.found) if self.tightest.found else None

    def fewest(self, error_rate: float) -> int:
        """Fewer prompts than this will not do, unless the sample was this unlucky."""
        return max(math.ceil(quota.rows / _highest_rate(quota.found, self.asked, error_rate)) for quota in self.quotas)

    def most(self, error_rate: float) -> int | None:
        """This many will do, unless the sample was this lucky."""
        if not self.tightest.found:
            return None
        return max(
            math.ceil(quota.rows / (1 - _highest_rate(self.asked - quota.found, self.asked, error_rate)))
            for quota in self.quotas
        )


def _highest_rate(found: int, asked: int, error_rate: float) -> float:
    """Clopper and Pearson's bound, which holds for small counts and for none."""
    from scipy.special import betaincinv

    return 1.0 if found == asked else float(betaincinv(found + 1, asked - found, 1 - error_rate))


@dataclass
class Sample:
    """Puts traces through curation's own filters, with no limit on the number of rows."""

    prompt: PromptParams
    params: CurateParams
    count_tokens: CountTokens
    suites: Suites
    _asked: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._pool = Pool(self.prompt, self.params, self.count_tokens)

    def add(self, prompts: int, traces: Iterable[Trace]) -> None:
        self._asked += prompts
        for trace in traces:
            self._pool.add(trace)

    def projection(self) -> Projection:
        singles = round(self.params.rows * self.params.single_share)
        pairs = self.params.rows - singles
        fit_for_pairs = self._prompts_of(self._picks(pairs=bool(pairs)))
        fit_for_singles = self._prompts_of(self._picks(singles=bool(singles)))
        # A prompt gives one row, and pairs choose first. So they use up some that singles could have had.
        shared = len(fit_for_pairs & fit_for_singles) / max(len(fit_for_pairs), 1)
        quotas = self._pair_quotas(pairs, fit_for_pairs) if pairs else []
        if singles:
            quotas.append(Quota(kind="single rows", rows=singles + round(pairs * shared), found=len(fit_for_singles)))
        return Projection(asked=self._asked, funnel=self._funnel(bool(pairs), bool(singles)), quotas=quotas)

    def _pair_quotas(self, pairs: int, fit: set[str]) -> list[Quota]:
        quotas = [Quota(kind="pair rows", rows=pairs, found=len(fit))]
        if not self.params.balance:
            return quotas
        long_enough = [each for each in self._pool.candidates() if each.pair_tokens > self.params.pair_tokens]
        outcomes = {(each.id, each.winner) for each in long_enough if each.id in fit}
        winners = Counter(winner for _, winner in outcomes)
        tie_share = min(self.params.max_ties, winners["tie"] / max(len(fit), 1))
        won = pairs - int(pairs * tie_share)
        decided = {prompt for prompt, winner in outcomes if winner != "tie"}
        quotas.append(Quota(kind="pair rows that are no tie", rows=won, found=len(decided)))
        quotas += [Quota(kind=f"pair rows won by {side}", rows=won // 2, found=winners[side]) for side in "ab"]
        return [quota for quota in quotas if quota.rows]

    def _funnel(self, pairs: bool, singles: bool) -> dict[str, int]:
        picks = self._picks(pairs, singles)
        reasons = Counter((self._pool.flaws | picks.reasons_left_out()).values())
        # With no limit on rows, a trace is passed over only where it is too short for the formats that are wanted.
        reasons["too short"] += reasons.pop("not picked", 0)
        return dict((+reasons).most_common()) | {USABLE: len(picks.lessons)}

    def _picks(self, pairs: bool = False, singles: bool = False) -> Picks:
        unbalanced = self.params.model_copy(update={"balance": False})
        picks = Picks(self._pool, self.prompt, unbalanced, self.count_tokens, self.suites)
        picks.take_pairs(self._asked if pairs else 0)
        picks.take_singles(self._asked if singles else 0)
        return picks

    @staticmethod
    def _prompts_of(picks: Picks) -> set[str]:
        return {lesson.trace.id for lesson in picks.lessons.values()}
