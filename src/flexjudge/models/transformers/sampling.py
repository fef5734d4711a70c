"""Choose each reply's next token from its own random draw, so that batching cannot change it."""

from typing import Any

import torch

from flexjudge.params.judge import Decoding

# Nearly always enough to hold top_p, and far cheaper than sorting the vocabulary.
_LIKELIEST = 64
# Probabilities in fp32 may never add up to quite 1.
_NEARLY_ALL = 1 - 1e-6


def next_tokens(logits: Any, slots: list[int], draws: list[float], decoding: Decoding) -> list[int]:
    """`logits` has a line for each slot. Each reply names its slot, and brings a uniform draw between 0 and 1."""
    if decoding.temperature == 0:
        return list(logits.argmax(-1)[slots].tolist())
    chances, tokens = _nucleus((logits / decoding.temperature).softmax(-1), decoding.top_p)
    running_totals = chances.cumsum(-1)[slots]
    thresholds = torch.tensor(draws, device=logits.device)[:, None] * running_totals[:, -1:]
    places = torch.searchsorted(running_totals, thresholds).clamp(max=running_totals.shape[1] - 1)
    return list(tokens[slots].gather(1, places)[:, 0].tolist())


def _nucleus(all_chances: Any, top_p: float) -> tuple[Any, Any]:
    """Chances and their tokens, likeliest first. Those that come after `top_p` is reached have a chance of 0."""
    chances, tokens = all_chances.topk(min(_LIKELIEST, all_chances.shape[-1]))
    if (chances.sum(-1) < min(top_p, _NEARLY_ALL)).any():
        chances, tokens = all_chances.sort(descending=True)
    total_before = chances.cumsum(-1) - chances
    return chances * (total_before < top_p), tokens
