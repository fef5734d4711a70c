"""How many labels a pool saves on real judges' verdicts, and how often it passes a worse judge.

    FLEXJUDGE_TEST_DATA=FOLDER python -m benchmarks.pool_labels [--trials N]

FOLDER holds `rewardbench2_scores`, `pandalm` and `judgelrm_pandalm`. Every label comes from those data sets.
"""

import argparse
import json
import os
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from pathlib import Path
from statistics import mode

import numpy as np
from scipy.stats import binom

from benchmarks.simulation import POLICY, Exam
from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.decide import check_suite
from flexjudge.gate.run import gate_files
from flexjudge.records.decision import worst
from flexjudge.records.items import SKIPPED, UNLABELLED

POOL_SIZE = 1500
_REWARD_JUDGES = {
    "full": ("base_both_k8", "full", 0),
    "full, other samples": ("base_both_k8", "full", 4),
    "full, other prompt": ("criteria_both_k8", "full", 0),
    "mini": ("base_both_k8", "mini", 0),
    "nano": ("base_nano_k8", "nano", 0),
    "nano, other samples": ("base_nano_k8", "nano", 4),
}
_PANDA_JUDGES = {
    "JudgeLRM-7B": ("judgelrm_pandalm/results_judgelrm7b.json", "result"),
    "JudgeLRM-3B": ("judgelrm_pandalm/results_judgelrm3b.json", "result"),
    "GPT-3.5": ("pandalm/gpt-3.5-turbo-testset-v1.json", "gpt_result"),
    "PandaLM-7B": ("pandalm/pandalm-7b-testset-v1.json", "pandalm_result"),
}
_PANDA_SIDES = {"0": "tie", "Tie": "tie", "1": "a", "2": "b"}


@dataclass(frozen=True)
class Judged:
    """Pairs with their labels, and several judges' verdicts."""

    name: str
    items: list[dict]
    verdicts: dict[str, np.ndarray]
    """By judge: a row for each item, with a verdict in each order that was shown."""

    def write(self, path, judge, labelled):
        rows = (
            item | {"suite": "pairs", "order": order, "verdict": verdict or None}
            for item, verdicts in zip(self.items, self.verdicts[judge].tolist(), strict=True)
            for order, verdict in zip(("ab", "ba"), verdicts, strict=False)
        )
        lines = (json.dumps(row if row["item"] in labelled else row | {"label": None}) + "\n" for row in rows)
        path.write_text("".join(lines))
        return path


def rewardbench(folder, replies=1):
    """Each prompt's right response against one of its wrong ones, by the mean of four scores of each.

    Its scores have no order. With two `replies`, each is the mean of two scores, and stands in for one order.
    """
    scores = {}
    for judge, (file, column, first) in _REWARD_JUDGES.items():
        rows = map(json.loads, (folder / "rewardbench2_scores" / f"{file}.jsonl").read_text().splitlines())
        whole = (row for row in rows if [len(each) for each in row.get(f"{column}_scores") or ()] == [8] * 4)
        found = {(row["subset"], row["id"]): np.array(row[f"{column}_scores"], dtype=float) for row in whole}
        scores[judge] = {key: each[:, first : first + 4] for key, each in found.items() if not np.isnan(each).any()}
    keys, rng = sorted(set.intersection(*map(set, scores.values()))), np.random.default_rng(0)
    wrong, labels = rng.integers(1, 4, len(keys)), rng.choice(["a", "b"], len(keys))
    verdicts = {}
    for judge, of in scores.items():
        leads = np.array([of[key][0] - of[key][other] for key, other in zip(keys, wrong, strict=True)])
        leads = leads.reshape(len(keys), replies, -1).mean(axis=2) * np.where(labels == "a", 1, -1)[:, None]
        verdicts[judge] = np.select([leads > 0, leads < 0], ["a", "b"], "tie")
    items = [
        {"item": f"{subset} {name}", "slice": subset, "label": label}
        for (subset, name), label in zip(keys, labels.tolist(), strict=True)
    ]
    return Judged("RewardBench 2" + ", two replies" * (replies == 2), items, verdicts)


def pandalm(folder):
    items = [
        {
            "item": str(row["idx"]),
            "question": f"{row['instruction']}\n{row['input']}",
            "label": mode(_PANDA_SIDES[str(row[f"annotator{number}"])] for number in (1, 2, 3)),
        }
        for row in json.loads((folder / "pandalm/testset-v1.json").read_text())
    ]
    verdicts = {
        judge: np.array([[_PANDA_SIDES.get(str(row[column]), "")] for row in json.loads((folder / file).read_text())])
        for judge, (file, column) in _PANDA_JUDGES.items()
    }
    return Judged("PandaLM", items, verdicts)


@dataclass(frozen=True)
class Saving:
    from_all: str
    from_disputes: str
    disputed: float
    labels: int
    times_fewer: float


def saving(judged, candidate, reference):
    """Through files on disk: gate with no label, give those that are wanted, and gate again."""
    with tempfile.TemporaryDirectory() as scratch:

        def gate(labelled, pools):
            files = (
                judged.write(Path(scratch, f"{n}.jsonl"), j, labelled) for n, j in enumerate((candidate, reference))
            )
            return gate_files(*files, POLICY, pools).decision

        wanted = set(gate(set(), pools=True).labels_wanted)
        pooled, whole = gate(wanted, pools=True), gate({item["item"] for item in judged.items}, pools=False)
    size = len(judged.items)
    return Saving(whole.decision, pooled.decision, pooled.pools[0].disputes / size, len(wanted), size / len(wanted))


class Trials:
    """Pools drawn from two real judges' verdicts, with their disputes tilted so that the candidate loses `loss`."""

    def __init__(self, judged, candidate, reference, loss):
        self._labels = np.array([item["label"] for item in judged.items], dtype=object)
        self._verdicts = judged.verdicts[candidate], judged.verdicts[reference]
        ours, theirs = map(_served, self._verdicts)
        self._disputed = ours != theirs
        self._gains = (ours == self._labels).astype(int) - (theirs == self._labels)
        wins, losses = ((self._gains == gain).mean() for gain in (1, -1))
        tilts = (wins + losses - loss) / 2 / wins, (wins + losses + loss) / 2 / losses
        self._chances = np.select([self._gains > 0, self._gains < 0], tilts, 1) / len(ours)
        self._exam = Exam(np.full(POOL_SIZE, "", dtype=object), np.full(POOL_SIZE, "a"))

    def passes(self, seed):
        """For each way of labelling one pool, whether the candidate passes."""
        rng = np.random.default_rng(seed)
        drawn = rng.choice(len(self._chances), POOL_SIZE, p=self._chances)
        passes_with = partial(_passes, [self._sheet(each[drawn]) for each in self._verdicts])
        labels = np.where(self._disputed[drawn], self._labels[drawn], UNLABELLED)
        luck, is_lost = rng.random(POOL_SIZE), self._gains[drawn] < 0
        stops = [np.where(luck < share, labels, UNLABELLED) for share in (0.5, 0.9, 0.97)]
        whole = passes_with(labels)
        return {
            "all disputes": whole,
            "skip 5%": passes_with(np.where(luck < 0.05, SKIPPED, labels)),
            "skip its losses": passes_with(np.where(is_lost, SKIPPED, labels)),
            "stop at the first pass": any(map(passes_with, stops)) or whole,
        }

    def exact_rate(self):
        """Of passing as served, with all disputes labelled. Only the counts of wins and losses decide that."""
        won, lost, agreed = (np.flatnonzero(kind) for kind in (self._gains > 0, self._gains < 0, ~self._disputed))
        wins, losses = self._chances[won].sum(), self._chances[lost].sum()

        def passes(count_won, count_lost):
            rest = np.resize(agreed, POOL_SIZE - count_won - count_lost)
            drawn = np.concatenate([np.resize(won, count_won), np.resize(lost, count_lost), rest])
            return _passes([self._sheet(_served(each[drawn])[:, None]) for each in self._verdicts], self._labels[drawn])

        rate, most_lost = 0, 0
        for count in range(int(binom.isf(1e-7, POOL_SIZE, wins))):
            while passes(count, most_lost + 1):
                most_lost += 1
            rate += binom.pmf(count, POOL_SIZE, wins) * binom.cdf(most_lost, POOL_SIZE - count, losses / (1 - wins))
        return float(rate)

    def _sheet(self, verdicts):
        return replace(self._exam.sheet(np.ones(verdicts.shape, dtype=bool)), verdicts=verdicts.ravel())


def _passes(sheets, labels):
    ours, theirs = (replace(sheet, labels=labels) for sheet in sheets)
    return worst(check_suite(Case("pool", POLICY, ours, (Reference("reference", theirs),), is_pool=True))) == "pass"


def _served(verdicts):
    return np.where(verdicts[:, 0] == verdicts[:, -1], verdicts[:, 0], "tie")


def pass_rates(trials, count):
    results = [trials.passes(seed) for seed in range(count)]
    return {way: float(np.mean([result[way] for result in results])) for way in results[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    count, folder = parser.parse_args().trials, Path(os.environ["FLEXJUDGE_TEST_DATA"])
    once, twice, panda = rewardbench(folder), rewardbench(folder, replies=2), pandalm(folder)
    for judged in (once, twice, panda):
        print(f"{judged.name}: {len(judged.items):,} items")
        for candidate, reference in permutations(judged.verdicts, 2):
            print(f"  {candidate} against {reference}: {saving(judged, candidate, reference)}", flush=True)
    cases = [
        (once, "full, other samples", "full"),
        (once, "nano, other samples", "nano"),
        (twice, "full, other samples", "full"),
        (panda, "JudgeLRM-3B", "JudgeLRM-7B"),
    ]
    for judged, candidate, reference in cases:
        exact = Trials(judged, candidate, reference, 0.03).exact_rate()
        print(f"{judged.name}, {candidate} against {reference}, 3% worse, exactly: {exact:.2%}")
        for loss, trials in ((0.03, count), (0, count // 10)):
            rates = pass_rates(Trials(judged, candidate, reference, loss), trials)
            shown = ", ".join(f"{way} {rate:.1%}" for way, rate in rates.items())
            print(
                f"{judged.name}, {candidate} against {reference}, {loss:.0%} worse, {trials} trials: {shown}",
                flush=True,
            )


if __name__ == "__main__":
    main()
