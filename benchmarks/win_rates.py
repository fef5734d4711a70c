"""How often the interval of `flexjudge winrate` holds the people's rate: `python -m benchmarks.win_rates FOLDER`.

FOLDER has `human.jsonl` and `gpt-4-0125-preview.jsonl` from Networks-Learning/prediction-powered-ranking: Chatbot
Arena's votes, and GPT-4's verdicts on the same battles. A model's battles are the whole population, which each trial
draws from with replacement.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from flexjudge.uses.winrate.rates import corrected_rate, plain_rate

JUDGED, TRIALS = 3000, 1000
LABELS = (30, 100, 300)
REPEATS = 4


def battles_by_model(folder):
    """For each model, a row of the judge's points and a row of the people's."""

    def winners(name):
        rows = map(json.loads, (folder / name).read_text().splitlines())
        return {(row["question_id"], row["model_a"], row["model_b"]): row["winner"] for row in rows}

    def points(winner, side):
        return float(winner == side) if winner in ("model_a", "model_b") else 0.5

    judge, people = winners("gpt-4-0125-preview.jsonl"), winners("human.jsonl")
    found = defaultdict(list)
    for battle in sorted(judge.keys() & people.keys()):
        for side, model in zip(("model_a", "model_b"), battle[1:], strict=True):
            found[model].append((points(judge[battle], side), points(people[battle], side)))
    return {model: np.array(rows).T for model, rows in sorted(found.items())}


def simulate(judge, people, labels, trials=TRIALS, repeats=1):
    """With `repeats`, each battle is there that often, as one cluster, and rows are labelled whatever their cluster."""
    rng, truth, clusters = np.random.default_rng(0), people.mean(), np.arange(JUDGED) // repeats
    found = defaultdict(list)
    for _ in range(trials):
        drawn = rng.integers(len(people), size=JUDGED // repeats)[clusters]
        known = np.full(JUDGED, np.nan)
        chosen = rng.choice(JUDGED, labels, replace=False)
        known[chosen] = people[drawn[chosen]]
        rate, alone = corrected_rate(judge[drawn], known, clusters), plain_rate(known, clusters)
        ours, own = rate.figure(), plain_rate(judge[drawn], clusters).figure()
        found["covers"].append(ours.lower <= truth <= ours.upper)
        found["judge covers"].append(own.lower <= truth <= own.upper)
        # Against the textbook's interval, which owes nothing to the code that is measured.
        textbook = 2 * 1.96 * np.nanstd(known, ddof=1) / labels**0.5
        found["width"].append((ours.upper - ours.lower) / textbook if textbook else np.inf)
        found["saved"].append(1 - rate.variance / alone.variance)
    return {name: np.array(values) for name, values in found.items()}


if __name__ == "__main__":
    print(
        f"{TRIALS:,} trials of {JUDGED:,} pairs. Targets: 91% covered, and at 300 labels 1.02 times the width at most"
    )
    print(f"{'':24} people  judge  its own covers  ours at {LABELS}  clustered  width: mean, most  saved")
    for model, (judge, people) in battles_by_model(Path(sys.argv[1])).items():
        runs = [simulate(judge, people, labels) for labels in LABELS]
        last, clustered = runs[-1], simulate(judge, people, LABELS[-1], repeats=REPEATS)
        covered = " ".join(f"{run['covers'].mean():7.1%}" for run in runs)
        print(
            f"{model:24} {people.mean():6.1%} {judge.mean():6.1%} {last['judge covers'].mean():15.1%} {covered} "
            f"{clustered['covers'].mean():10.1%} {last['width'].mean():12.3f} {last['width'].max():5.3f} "
            f"{last['saved'].mean():6.1%}"
        )
