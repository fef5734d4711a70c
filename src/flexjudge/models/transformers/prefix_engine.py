"""Judging that shares work between the orders, votes and questions of an item."""

from collections.abc import Sequence
from functools import partial
from random import Random
from typing import Any

import torch

from flexjudge.models.pretrained import tokenizer_of
from flexjudge.models.templating import Chat
from flexjudge.models.transformers.branches import Branches
from flexjudge.models.transformers.conversions import TensorDigests
from flexjudge.models.transformers.decoder import take_over_attention
from flexjudge.models.transformers.images import Encoded, ImageEncoder
from flexjudge.models.transformers.openings import Opening, Openings
from flexjudge.models.transformers.prefixes import Reading, merge
from flexjudge.models.transformers.tokens import Ended, Watch, check_lengths, context_of
from flexjudge.params.judge import Decoding, JudgeParams
from flexjudge.records.items import Media

# Nearly always enough to hold top_p, and far cheaper than sorting the vocabulary.
_LIKELIEST = 64
# Probabilities in fp32 may never add up to quite 1.
_NEARLY_ALL = 1 - 1e-6


class SharingEngine:
    @staticmethod
    def supports(model: Any) -> bool:
        """Llama decoders, where a position is a token's depth and an image is only a run of input vectors."""
        return model.config.model_type in ("llama", "smolvlm") and model.config.get_text_config().model_type == "llama"

    def __init__(self, model: Any, processor: Any, params: JudgeParams, digests: TensorDigests) -> None:
        self._model = model
        self._tokenizer = tokenizer_of(processor)
        self._decoding = params.decoding
        self._context = context_of(model, params)
        takes_images = hasattr(processor, "image_processor")
        self._encoder = ImageEncoder(model, processor, params, digests) if takes_images else None
        self._is_int8 = params.precision == "int8"
        self._openings = Openings()
        self._head = self._writing_head = model.get_output_embeddings()
        take_over_attention(model.get_decoder())
        if self._is_int8:
            from flexjudge.models.transformers.int8 import quantize_decoder

            self._writing_head = quantize_decoder(model.get_decoder(), self._head, digests)
        _use_onednn(model)

    def generate(
        self, chats: Sequence[Chat], seeds: Sequence[int], ended: Ended, watch: Watch | None = None
    ) -> list[list[int]]:
        steps = self._decoding.max_new_tokens
        reading, _ = self._read(chats, steps)
        branches = Branches(reading, steps)
        dice = [Random(seed) for seed in seeds]
        replies: list[list[int]] = [[] for _ in chats]
        for step in range(1, steps + 1):
            rows = list(branches.slot_of)
            slots = [branches.slot_of[row] for row in rows]
            draws = [dice[row].random() for row in rows]
            logits = self._writing_head(branches.states)
            tokens = _next_tokens(logits, slots, draws, self._decoding)
            for row, slot, token in zip(rows, slots, tokens, strict=True):
                if watch:
                    watch(row, logits[slot])
                replies[row].append(token)
            going_on = {row: replies[row][-1] for row in rows if not ended(row, replies[row])}
            if not going_on or step == steps:
                break
            branches.extend(going_on)
        return replies

    def ending_log_probabilities(self, chats: Sequence[Chat], lengths: Sequence[int]) -> list[float]:
        """For each chat, the log-probability of its last `length` tokens."""
        reading, prompts = self._read(chats, 0)
        tokens: list[int] = []
        nodes_before: list[int] = []
        for prompt, path, length in zip(prompts, reading.paths, lengths, strict=True):
            tokens += prompt[len(prompt) - length :]
            nodes_before += path[-length - 1 : -1]
        # A question's options all follow one node, whose logits are computed once.
        nodes, places = torch.tensor(nodes_before).unique(return_inverse=True)
        of_each_token = self._head(reading.states[nodes]).log_softmax(-1)[places, tokens]
        return [float(ending.sum()) for ending in of_each_token.split(list(lengths))]

    def _read(self, chats: Sequence[Chat], reply_tokens: int) -> tuple[Reading, list[list[int]]]:
        vocabulary = _Vocabulary(self._model, self._tokenizer)
        for media in dict.fromkeys(media for chat in chats for media in chat.media):
            assert self._encoder
            vocabulary.add(media, self._encoder(media))
        prompts = [vocabulary.tokens_of(chat) for chat in chats]
        check_lengths(chats, map(len, prompts), reply_tokens, self._context)
        tree, openings = merge(prompts), list(map(vocabulary.opening_of, chats, prompts))
        known = self._openings.known(openings, tree)
        reading = Reading(self._model.get_decoder(), tree, vocabulary.embed, self._is_int8, known)
        self._openings.keep(openings, reading)
        return reading, prompts


class _Vocabulary:
    """The model's tokens, and one more for each vector of a batch's images: -1, -2 and so on.

    The model writes every such vector as one placeholder, which would make two images look like a shared prefix.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._embedding, self._tokenizer = model.get_input_embeddings(), tokenizer
        self._placeholder = getattr(model.config, "image_token_id", None)
        self._image_vectors = self._embedding.weight[:0]
        self._encoded: dict[Media, Encoded] = {}
        self._own_tokens: dict[Media, range] = {}

    def add(self, media: Media, encoded: Encoded) -> None:
        taken = len(self._image_vectors)
        self._encoded[media] = encoded
        self._own_tokens[media] = range(-taken - 1, -taken - 1 - len(encoded.vectors), -1)
        self._image_vectors = torch.cat([self._image_vectors, encoded.vectors.to(self._image_vectors.dtype)])

    def tokens_of(self, chat: Chat) -> list[int]:
        """Each medium is spelt out in the place of its one placeholder."""
        expanded, rest = "", chat.text
        for encoded in (self._encoded[media] for media in chat.media):
            before, _, rest = rest.partition(encoded.placeholder)
            expanded += before + encoded.text
        tokens = self._tokenizer.encode(expanded + rest, add_special_tokens=False)
        own = (token for media in chat.media for token in self._own_tokens[media])
        return [next(own) if token == self._placeholder else token for token in tokens]

    def opening_of(self, chat: Chat, prompt: list[int]) -> Opening:
        """Another batch numbers the same picture's vectors otherwise, so the encodings stand for them."""
        length = max((place + 1 for place, token in enumerate(prompt) if token < 0), default=0)
        words = tuple(max(token, -1) for token in prompt[:length])
        return (words, *(self._encoded[media] for media in chat.media)), length

    def embed(self, tokens: Any) -> Any:
        vectors = self._embedding(tokens.clamp(min=0))
        of_images = tokens < 0
        vectors[of_images] = self._image_vectors[-tokens[of_images] - 1]
        return vectors


def _use_onednn(model: Any) -> None:
    """torch multiplies fp32 matrices with MKL, which takes twice as long as oneDNN on AMD's CPUs with AVX-512.

    With AVX2 alone, MKL is the faster. Every product goes one way, so a batch's size does not choose the arithmetic.
    """
    if model.device.type != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(_linear, layer.weight, layer.bias)


def _linear(weight: Any, bias: Any, vectors: Any) -> Any:
    # The input's layout picks the library. The weights stay as they are, and so are not held twice.
    return torch.nn.functional.linear(vectors.to_mkldnn(), weight, bias).to_dense()


def _next_tokens(logits: Any, slots: list[int], draws: list[float], decoding: Decoding) -> list[int]:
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
