"""Stand in for a judge's callers: send it pairs whose scenes are longer than those that it was trained on."""

import argparse
from random import Random

from stand_in import COLORS, THINGS

from flexjudge import Judge


def pair(rng):
    things, colors = rng.sample(THINGS, 4), rng.sample(COLORS, 4)
    facts = [f"the {thing} is {color}" for thing, color in zip(things, colors, strict=True)]
    rng.shuffle(facts)
    question = f"Here {', '.join(facts[:-1])} and {facts[-1]}. What color is the {things[0]}?"
    first, second = rng.sample(colors[:2], 2)
    return {"question": question, "response_a": first, "response_b": second}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--requests", type=int, default=280)
    arguments, rng = parser.parse_args(), Random(0)
    results = Judge.load(arguments.url).batch([pair(rng) for _ in range(arguments.requests)])
    print(f"Sent {len(results)} pairs, and got {sum(result.verdict == 'tie' for result in results)} ties.")
