"""Stand in for a judge's callers: send it pairs that nobody has labelled, half of them with whole sentences as responses."""

import argparse
from random import Random

from stand_in import COLORS, THINGS

from flexjudge import Judge


def pair(rng):
    things, colors = rng.sample(THINGS[:8], 2), rng.sample(COLORS, 2)
    scene = f"Here the {things[0]} is {colors[0]} and the {things[1]} is {colors[1]}."
    asked, wording = rng.choice(things), rng.choice(("{color}", "The {thing} is {color}."))
    first, second = (wording.format(thing=asked, color=color) for color in rng.sample(colors, 2))
    return {"question": f"{scene} What color is the {asked}?", "response_a": first, "response_b": second}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--requests", type=int, default=400)
    arguments, rng = parser.parse_args(), Random(1)
    results = Judge.load(arguments.url).batch([pair(rng) for _ in range(arguments.requests)])
    print(f"Sent {len(results)} pairs.")
