"""Judging that shares work between the orders, votes and questions of an item."""

from collections.abc import Sequence
from functools import partial
from random import Random
from typing import Any

import torch

from flexjudge.judge.backends.local.chats import Chat, Ended, check_lengths
from flexjudge.judge.backends.local.images import ImageEncoder
from flexjudge.judge.backends.local.prefixes import Branches, PrefixTree
from flexjudge.judge.pretrained import tokenizer_of
from flexjudge.params.judge import JudgeParams

# Nearly always enough to hold top_p, and far cheaper than sorting the vocabulary.
_LIKELIEST = 64


def _onednn_linear(weight: Any, bias: Any, vectors: Any) -> Any:
    """On the few rows of a decoding step, this takes half to two thirds of the time of torch's default, MKL."""
    return torch.ops.mkldnn._linear_pointwise(vectors, weight, bias, "none", [], "")


class SharingEngine:
    @staticmethod
    def supports(model: Any) -> bool:
        """Llama decoders, where a position is a token's depth and an image is only a run of input vectors."""
        return model.config.model_type in ("llama", "smolvlm") and model.config.get_text_config().model_type == "llama"

    def __init__(self, model: Any, processor: Any, params: JudgeParams) -> None:
        self._model, self._tokenizer, self._decoding = model, tokenizer_of(processor), params.decoding
        self._encode = ImageEncoder(model, processor, params.media) if hasattr(processor, "image_processor") else None
        if model.device.type == "cpu" and torch.backends.mkldnn.is_available():
            for layer in model.modules():
                if type(layer) is torch.nn.Linear:
                    layer.forward = partial(_onednn_linear, layer.weight, layer.bias)

    def generate(self, chats: Sequence[Chat], seeds: Sequence[int], ended: Ended) -> list[list[int]]:
        steps = self._decoding.max_new_tokens
        branches = Branches(self._read(chats, steps)[0], steps)
        dice = [Random(seed) for seed in seeds]
        replies: list[list[int]] = [[] for _ in chats]
        for step in range(steps):
            logits = self._model.get_output_embeddings()(branches.states).float()
            chosen = self._choose(
                logits, list(branches.slot_of.values()), [dice[row].random() for row in branches.slot_of]
            )
            tokens = dict(zip(branches.slot_of, chosen, strict=True))
            for row, token in tokens.items():
                replies[row].append(token)
            going = {row: token for row, token in tokens.items() if not ended(row, replies[row])}
            if not going or step == steps - 1:
                break
            branches.extend(going)
        return replies

    def ending_log_probabilities(self, chats: Sequence[Chat], lengths: Sequence[int]) -> list[float]:
        """For each chat, the log-probability of its last `length` tokens."""
        tree, rows = self._read(chats, 0)
        before = [node for path, length in zip(tree.paths, lengths, strict=True) for node in path[-length - 1 : -1]]
        tokens = [token for row, length in zip(rows, lengths, strict=True) for token in row[len(row) - length :]]
        nodes, places = torch.tensor(before).unique(return_inverse=True)
        chances = self._model.get_output_embeddings()(tree.states[nodes]).float().log_softmax(-1)
        return [float(part.sum()) for part in chances[places, tokens].split(list(lengths))]

    def _read(self, chats: Sequence[Chat], reply_tokens: int) -> tuple[PrefixTree, list[list[int]]]:
        """Each vector of each image gets a negative number, so that two images never look like a shared prefix."""
        embedding = self._model.get_input_embeddings()
        placeholder = getattr(self._model.config, "image_token_id", None)
        vectors, expansions = embedding.weight[:0], {}
        for media in dict.fromkeys(media for chat in chats for media in chat.media):
            assert self._encode
            image, numbers = self._encode(media), iter(range(-len(vectors) - 1, -(10**9), -1))
            expansions[media] = [next(numbers) if token == placeholder else token for token in image.tokens]
            vectors = torch.cat([vectors, image.vectors.to(vectors.dtype)])
        rows = []
        for chat in chats:
            images = (expansions[media] for media in chat.media)
            tokens = self._tokenizer.encode(chat.text, add_special_tokens=False)
            rows.append([symbol for token in tokens for symbol in (next(images) if token == placeholder else [token])])
        check_lengths(self._model, chats, map(len, rows), reply_tokens)

        def embed(symbols: Any) -> Any:
            found = embedding(symbols.clamp(min=0))
            found[symbols < 0] = vectors[-symbols[symbols < 0] - 1]
            return found

        return PrefixTree(self._model.get_decoder(), rows, embed), rows

    def _choose(self, logits: Any, slots: list[int], draws: list[float]) -> list[int]:
        """A token for each row, from its branch's logits and its own random draw, so that batching cannot change it."""
        if not self._decoding.temperature:
            return list(logits.argmax(-1)[slots].tolist())
        chances, top_p = (logits / self._decoding.temperature).softmax(-1), self._decoding.top_p
        likeliest, tokens = chances.topk(min(_LIKELIEST, chances.shape[-1]))
        if (likeliest.sum(-1) < min(top_p, 1 - 1e-6)).any():
            likeliest, tokens = chances.sort(descending=True)
        totals = (likeliest * (likeliest.cumsum(-1) - likeliest < top_p)).cumsum(-1)[slots]
        places = torch.searchsorted(totals, torch.tensor(draws, device=totals.device)[:, None] * totals[:, -1:])
        return list(tokens[slots].gather(1, places.clamp(max=totals.shape[1] - 1))[:, 0].tolist())
