"""Generated sounds: a few beeps."""

from random import Random

import numpy as np

from flexjudge.sources.media import SAMPLE_RATE, wav_bytes
from flexjudge.sources.synthetic.facts import NUMBERS, Scene, fact


def sound(rng: Random) -> Scene:
    """Two to five beeps, each higher or lower, and louder or quieter, than the one before."""
    facts = count, pitch, volume = [
        fact(rng, "count", "How many beeps are there?", "The number of beeps is", NUMBERS[1:5]),
        fact(rng, "pitch", "Does the pitch go up or down?", "The pitch goes", ("up", "down")),
        fact(rng, "volume", "Do the beeps get louder or quieter?", "The beeps get", ("louder", "quieter")),
    ]
    beeps = NUMBERS.index(count.right) + 1
    pitches = np.geomspace(1, 3, beeps)[:: 1 if pitch.right == "up" else -1] * rng.uniform(300, 500)
    levels = np.geomspace(0.05, 0.9, beeps)[:: 1 if volume.right == "louder" else -1]
    time = np.arange(int(0.3 * SAMPLE_RATE)) / SAMPLE_RATE
    envelope = np.minimum(1, np.minimum(time, time[::-1]) / 0.02)
    tones = [level * envelope * np.sin(2 * np.pi * hertz * time) for hertz, level in zip(pitches, levels, strict=True)]
    samples = np.concatenate([np.pad(tone, len(tone) // 2) for tone in tones])
    return Scene(facts, "audio", wav_bytes(samples.astype(np.float32)))
