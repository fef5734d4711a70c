"""Where a suite needs its media, a judge that does as well without them has stopped looking."""

from collections.abc import Iterator

from flexjudge.gate.cases import Case
from flexjudge.gate.gains import Claim, gain_over
from flexjudge.records.decision import Check
from flexjudge.scoring.metrics import ACCURACY

VERSION = 1


def checks(case: Case) -> Iterator[Check]:
    if case.withheld is None:
        return
    claim = Claim(
        kind="media",
        topic="with media against without",
        shown="the judge uses the media.",
        not_shown="the judge is not shown to use the media.",
        regressed_below=case.policy.media_gain,
    )
    yield claim.check(case, gain_over(ACCURACY.per_item(case.withheld), case.candidate, ACCURACY), case.tries)
