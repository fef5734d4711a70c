"""Stand in for a judge's callers: send it pairs that nobody has labelled, half of them of a new kind."""

import argparse
from random import Random

from stand_in import COLORS, THINGS

from flexjudge import Judge


def pair(rng):
    things, colors = rng.sample(THINGS[:8], 2), rng.sample(COLORS, 2)
    scene = f"Here the {things[0]} is {colors[0]} and the {things[1]} is {colors[1]}."
    if rng.random() < 0.5:
        question, responses = f"What color is the {rng.choice(things)}?", colors
    else:
        question, responses = f"Which thing is {rng.choice(colors)}?", things
    first, second = rng.sample(responses, 2)
    return {"question": f"{scene} {question}", "response_a": first, "response_b": second}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--requests", type=int, default=400)
    arguments, rng = parser.parse_args(), Random(1)
    results = Judge.load(arguments.url).batch([pair(rng) for _ in range(arguments.requests)])
    print(f"Sent {len(results)} pairs.")
