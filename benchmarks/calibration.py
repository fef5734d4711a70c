"""How often `calibrate` and `cascade` keep their promises on real judges' scores: `calibration [--trials N]`.

FLEXJUDGE_TEST_DATA names the folder with rewardbench2_scores (arXiv 2604.13717) and vl_rewardbench_outputs. A file is
the whole population. Each trial draws 500 items from it with replacement, and is checked against all of it.
"""

import argparse
import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from flexjudge.judge.verdicts import Vote, combine, lead_of
from flexjudge.records.items import winner
from flexjudge.scoring.thresholds import confidence_curve, error_ladder, loss_ladder

LABELS, COPIES = 500, 8
RATES = (0.05, 0.10, 0.15)
# The dollars for a million tokens in and out that the data's repository goes by.
PRICES = {"nano": (0.20, 1.25), "full": (2.50, 15.00)}


@dataclass
class Population:
    """Pairs of the right response, as a, and one wrong one."""

    keys: list
    """Each pair's prompt and its place there."""
    leads: np.ndarray
    sides: np.ndarray
    """1 where the verdict is right, -1 where it is the other response, and 0 for a tie or none."""
    costs: np.ndarray | None = None

    def only(self, places):
        return Population([self.keys[n] for n in places], self.leads[places], self.sides[places], self.costs[places])

    def outcome(self, threshold):
        """The share kept, and the share of those that is wrong."""
        kept = self.leads >= threshold
        return kept.mean(), (self.sides[kept] != 1).mean()


@cache
def served(*samples):
    """The lead and the side of the verdict that a caller gets from these scores."""
    verdict = combine([Vote(None, winner(*scores), scores) for scores in samples if None not in scores])
    return lead_of(verdict), {"a": 1, "b": -1}.get(verdict.choice, 0)


def judges(folder):
    """Each judge on its first two samples."""
    for path in sorted(folder.glob("*.jsonl")):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        for name in sorted({key.removesuffix("_scores") for row in rows for key in row if key.endswith("_scores")}):
            keys, verdicts, costs = [], [], []
            for row in rows:
                scores = row.get(f"{name}_scores") or ()
                if [len(samples) for samples in scores] != [8] * 4:
                    continue
                # The input is paid for once, and the file's output tokens are those of eight samples.
                tokens = row["cost"][f"{name}_input_tokens"], row["cost"][f"{name}_output_tokens"] / 4
                for other in (1, 2, 3):
                    keys.append((row["subset"], row["id"], other))
                    verdicts.append(served(*zip(scores[0][:2], scores[other][:2], strict=True)))
                    costs.append(np.dot(tokens, PRICES.get(name, (0, 0))))
            yield f"{path.stem}, {name}", Population(keys, *np.array(verdicts).T, np.array(costs))


def reward_model(folder):
    (path,) = folder.glob("*lora_reward*.json")
    rows = json.loads(path.read_text())["results"]
    pairs = [(row["score_a"], row["score_b"])[:: 1 - 2 * row["label"]] for row in rows]
    return Population([row["id"] for row in rows], *np.array([served(pair) for pair in pairs]).T)


def drawn(size, rng, how):
    """The places of the labelled items, and their clusters."""
    if how == "independent":
        return rng.integers(size, size=LABELS), np.arange(LABELS)
    each = 3 if how == "by prompt" else COPIES
    clusters = np.arange(LABELS // each).repeat(each)
    if how == "by prompt":
        return 3 * rng.integers(size // 3, size=LABELS // 3)[clusters] + np.arange(len(clusters)) % 3, clusters
    return rng.integers(size, size=LABELS // each)[clusters], clusters


def promises(judge, how, trials):
    """For each rate, the mean share kept and the share of trials that held. One that promises nothing has held."""
    rng, outcome, found = np.random.default_rng(0), cache(judge.outcome), []
    for _ in range(trials):
        places, clusters = drawn(len(judge.leads), rng, how)
        ladder = error_ladder(judge.leads[places], judge.sides[places] != 1, clusters)
        found.append([outcome(threshold) if (threshold := ladder.loosest(rate)) else (0, 0) for rate in RATES])
    kept, errors = np.array(found).transpose(2, 0, 1)
    return zip(kept.mean(axis=0), (errors <= RATES).mean(axis=0), strict=True)


def confidence_gap(judge, trials):
    """The mean gap between the stated and the true share that is right, over ten bins of equal size."""
    rng, gaps = np.random.default_rng(0), []
    bins = np.array_split(np.lexsort((rng.random(len(judge.leads)), judge.leads)), 10)
    for _ in range(trials):
        places = rng.integers(len(judge.leads), size=LABELS)
        slope, intercept, undecided = confidence_curve(judge.leads[places], judge.sides[places] != 1)
        stated = np.where(judge.leads > 0, 1 / (1 + np.exp(-slope * judge.leads - intercept)), undecided)
        gaps += [abs(stated[part].mean() - (judge.sides[part] == 1).mean()) for part in bins]
    return np.mean(gaps)


def cascade(small, large, max_loss, trials):
    """The means of the cost saved and of the points lost, with ties as half, and the share of trials that held."""
    theirs = {key: place for place, key in enumerate(large.keys)}
    small = small.only([place for place, key in enumerate(small.keys) if key in theirs])
    large = large.only([theirs[key] for key in small.keys])
    rng, contradicted, found = np.random.default_rng(0), small.sides * large.sides < 0, []
    for _ in range(trials):
        places, clusters = drawn(len(small.leads), rng, "independent")
        kept = small.leads >= (
            loss_ladder(small.leads[places], contradicted[places], clusters).loosest(max_loss) or np.inf
        )
        saved = 1 - (small.costs.sum() + large.costs[~kept].sum()) / large.costs.sum()
        lost = 100 * (kept * (large.sides - small.sides) / 2).mean()
        found.append((saved, lost, (kept & contradicted).mean() <= max_loss))
    return np.mean(found, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, data = parser.parse_args().trials, Path(os.environ["FLEXJUDGE_TEST_DATA"])
    found = dict(judges(data / "rewardbench2_scores"))
    print("| Judge | Items | Kept % (held %) at 5% | 10% | 15% | Gap of the confidence |")
    for name, judge in found.items():
        for how in ("independent", "by prompt", f"{COPIES} copies"):
            cells = " | ".join(f"{100 * kept:.1f} ({100 * held:.1f})" for kept, held in promises(judge, how, trials))
            gap = f"{confidence_gap(judge, trials // 20):.3f}" if how == "independent" else ""
            print(f"| {name} | {how} | {cells} | {gap} |", flush=True)
    weak = reward_model(data / "vl_rewardbench_outputs")
    cells = " | ".join(f"{100 * kept:.1f} ({100 * held:.1f})" for kept, held in promises(weak, "independent", trials))
    print(f"| VL-RewardBench reward model | independent | {cells} | {confidence_gap(weak, trials // 20):.3f} |")
    whole = error_ladder(weak.leads, weak.sides != 1, np.arange(len(weak.leads)))
    print(f"On all its {len(weak.leads):,} pairs, the smallest rate that is possible is {whole.smallest_limit:.1%}.")
    for max_loss in (0.02, 0.03):
        saved, lost, held = cascade(found["base_nano_k8, nano"], found["base_both_k8, full"], max_loss, trials)
        print(f"nano to full, --max-loss {max_loss}: saves {saved:.1%}, loses {lost:.2f} points, held {held:.1%}")
