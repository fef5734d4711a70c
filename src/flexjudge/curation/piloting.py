"""Try the teacher on a sample of the prompts, before it is paid for all of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

from flexjudge import progress
from flexjudge.curation.distillation import Teacher
from flexjudge.curation.projection import Projection, Sample
from flexjudge.errors import InputError
from flexjudge.records.base import Record
from flexjudge.records.items import Pair

_FIRST_SAMPLE = 64
# Past this share of the prompts, stopping would save little.
_LARGEST_SHARE = 1 / 4
# For each look at the sample. A run that could have got there is stopped about once in a thousand at worst.
_STOPPING_ERROR = 1e-4
_ONE_TAIL_OF_95 = 0.025


class Pilot(Record):
    rows: int
    """`curate.rows`."""
    available: int
    """Prompts in the source."""
    sample: Projection
    needed: int | None
    """None where no prompt of the sample was fit for some kind of row."""
    interval: tuple[int, int | None]
    """At 95%. Near-duplicates grow with the number of prompts, which it does not allow for."""

    @property
    def is_enough(self) -> bool:
        return self.needed is not None and self.needed <= self.available

    def in_words(self) -> str:
        tightest, (fewest, most) = self.sample.tightest, self.interval
        found = f"{tightest.found:,} of {self.sample.asked:,} prompts are fit for {tightest.kind}"
        need = f"over {fewest:,} prompts"
        if self.needed:
            need = f"about {self.needed:,} prompts (95% interval {fewest:,} to {most:,})"
        return f"{found}, so {self.rows:,} rows will need {need}. The source has {self.available:,}."


@dataclass(frozen=True)
class PilotRun:
    teacher: Teacher
    items: Iterable[Pair]
    available: int
    sample: Sample

    def pilot(self, prompts: int) -> Pilot:
        self._ask(_shuffled(range(self.available))[:prompts])
        return self._outcome()

    def require_enough(self, positions: range) -> None:
        """Double a sample of the prompts at `positions` until it is clear whether the whole source will do."""
        order, asked = _shuffled(positions), 0
        while (size := max(_FIRST_SAMPLE, 2 * asked)) <= len(positions) * _LARGEST_SHARE:
            self._ask(order[asked:size])
            asked, outcome = size, self._outcome()
            if outcome.sample.fewest(_STOPPING_ERROR) > self.available:
                raise _falling_short(outcome)
            if (most := outcome.interval[1]) and most <= self.available:
                progress.note(outcome.in_words())
                return

    def _ask(self, positions: list[int]) -> None:
        wanted = set(positions)
        prompts = (item for position, item in enumerate(self.items) if position in wanted)
        self.sample.add(len(wanted), self.teacher.traces(prompts))
        self.teacher.session.tally.require_a_reply()

    def _outcome(self) -> Pilot:
        found = self.sample.projection()
        return Pilot(
            rows=self.sample.params.rows,
            available=self.available,
            sample=found,
            needed=found.likely,
            interval=(found.fewest(_ONE_TAIL_OF_95), found.most(_ONE_TAIL_OF_95)),
        )


def is_worth_checking(positions: range) -> bool:
    return len(positions) * _LARGEST_SHARE >= _FIRST_SAMPLE


def _shuffled(positions: range) -> list[int]:
    """A file may be sorted by label or by topic, so its first rows are no sample. A larger one holds each smaller."""
    return Random(0).sample(positions, len(positions))


def _falling_short(outcome: Pilot) -> InputError:
    table = "".join(f"\n  {count:>9,}  {fate}" for fate, count in outcome.sample.funnel.items())
    return InputError(
        f"Distillation stopped early. {outcome.in_words()}{table}\n"
        "Change the teacher's prompt or the `curate` settings, and try them with `flexjudge distill --pilot 200`. "
        "To go on as it is, set distill.check_yield=false."
    )
