"""Real judges' repeated samples on RewardBench 2, from Lail and Markham (arXiv 2604.13717).

Each judge scored four responses eight times. Four of its samples against the other four are two equal models.
"""

import json
from dataclasses import dataclass

import numpy as np

from benchmarks.simulation import Exam


@dataclass
class RealJudge:
    name: str
    exam: Exam
    right: np.ndarray
    """For each item and sample, whether the right response alone got the highest score. A failed call is wrong."""

    def passes(self, seed, loss):
        """Split the samples at random, and turn whole items wrong until the candidate has lost `loss`."""
        rng = np.random.default_rng(seed)
        samples = rng.permuted(self.right, axis=1)
        candidate, reference = samples[:, :4].copy(), samples[:, 4:]
        order = rng.permutation(len(candidate))
        lost = np.cumsum(candidate[order].mean(axis=1)) / len(candidate)
        candidate[order[: np.searchsorted(lost, loss) + 1] if loss else []] = False
        return self.exam.passes_on_bare_files(candidate, reference)


def judges(folder):
    for path in sorted(folder.glob("*.jsonl")):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        for column in sorted({key for row in rows for key in row if key.endswith("_scores")}):
            whole = [row for row in rows if [len(scores) for scores in row.get(column) or ()] == [8] * 4]
            scores = np.array([row[column] for row in whole], dtype=float)
            right = scores[:, 0] > scores[:, 1:].max(axis=1)
            exam = Exam(np.array([row["subset"] for row in whole], dtype=object), np.full(len(whole), "a"))
            yield RealJudge(f"{path.stem}, {column.removesuffix('_scores')}", exam, right)
