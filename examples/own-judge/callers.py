"""Stand in for a judge's callers: send it pairs that nobody has labelled, half of them in whole sentences."""

import argparse
from random import Random

from stand_in import COLORS, THINGS, question_on

from flexjudge import Judge


def pair(rng):
    (asked, other), colors = rng.sample(THINGS[:8], 2), rng.sample(COLORS, 2)
    wording = rng.choice(("{color}", "The {thing} is {color}."))
    first, second = (wording.format(thing=asked, color=color) for color in colors)
    return {"question": question_on(asked, other, rng.choice(colors), rng), "response_a": first, "response_b": second}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--requests", type=int, default=400)
    arguments, rng = parser.parse_args(), Random(1)
    results = Judge.load(arguments.url).batch([pair(rng) for _ in range(arguments.requests)])
    print(f"Sent {len(results)} pairs.")
