"""How far the labelling has come, how well people agree, and where they do not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations
from statistics import fmean

import numpy as np

from flexjudge.records.base import Record
from flexjudge.records.labels import Consensus, LabelValue, agreed_labels, as_written
from flexjudge.scoring.kappa import kappa
from flexjudge.uses.labels.batch import LabelBatch


class Agreement(Record):
    reviewers: tuple[str, str]
    pairs: int
    """The items that both answered."""
    same: int
    kappa: float | None = None
    """Cohen's. Scores have none, nor do answers that are all alike."""
    mean_gap: float | None = None
    """Between two scores of one item."""

    def __str__(self) -> str:
        same = f"{' and '.join(self.reviewers)}: the same answer on {self.same:,} of {self.pairs:,}"
        if self.mean_gap is not None:
            return f"{same}, {self.mean_gap:.2f} apart on average"
        return same if self.kappa is None else f"{same}, kappa {self.kappa:.2f}"


class Disagreement(Record):
    id: str
    question: str
    answers: dict[str, LabelValue]
    label: LabelValue | None
    """None where no answer has a majority."""

    @property
    def votes(self) -> str:
        return ", ".join(f"{person}: {as_written(answer)}" for person, answer in sorted(self.answers.items()))

    @property
    def outcome(self) -> str:
        return "no majority" if self.label is None else as_written(self.label)


class LabelReport(Record):
    items: int
    labelled: int
    no_majority: int
    skipped: int
    unanswered: int
    agreement: list[Agreement]
    disagreements: list[Disagreement]
    """Those that have no label come first."""
    next: str

    @property
    def counts(self) -> str:
        others = {"with no majority": self.no_majority, "skipped": self.skipped, "unanswered": self.unanswered}
        parts = [f"{count:,} {what}" for what, count in others.items() if count]
        return ", ".join([f"{self.labelled:,} of {self.items:,} items labelled", *parts])


def label_report(batch: LabelBatch) -> LabelReport:
    found = agreed_labels(batch.fingerprints, batch.annotations())
    statuses = Counter(consensus.status for consensus in found.values())
    disagreements = [
        Disagreement(id=item.id, question=item.question, answers=dict(consensus.answers), label=consensus.label)
        for item, consensus in zip(batch.items, found.values(), strict=True)
        if len(set(consensus.answers.values())) > 1
    ]
    return LabelReport(
        items=len(found),
        labelled=statuses["agreed"],
        no_majority=statuses["disputed"],
        skipped=statuses["skipped"],
        unanswered=statuses["unanswered"],
        agreement=[two for two in agreement_of(by_annotator(found)) if two.pairs],
        disagreements=sorted(disagreements, key=lambda disagreement: disagreement.label is not None),
        next=batch.next_command,
    )


def by_annotator(found: Mapping[str, Consensus]) -> dict[str, dict[str, LabelValue]]:
    answers: dict[str, dict[str, LabelValue]] = defaultdict(dict)
    for name, consensus in found.items():
        for person, answer in consensus.answers.items():
            answers[person][name] = answer
    return dict(sorted(answers.items()))


def agreement_of(answers: Mapping[str, Mapping[str, str | float]]) -> Iterator[Agreement]:
    """Of every two people, from each one's answers by item."""
    for first, second in combinations(answers, 2):
        shared = [(answer, answers[second][name]) for name, answer in answers[first].items() if name in answers[second]]
        gaps = [abs(one - other) for one, other in shared if isinstance(one, float) and isinstance(other, float)]
        yield Agreement(
            reviewers=(first, second),
            pairs=len(shared),
            same=sum(one == other for one, other in shared),
            kappa=None if gaps else _kappa(shared),
            mean_gap=fmean(gaps) if gaps else None,
        )


def _kappa(shared: Sequence[tuple[str | float, str | float]]) -> float | None:
    answers, counts = list(dict.fromkeys(chain(*shared))), Counter(shared)
    if len(answers) < 2:
        return None
    return kappa(np.array([[counts[one, other] for other in answers] for one in answers], dtype=float))
