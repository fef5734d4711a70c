"""Padded batches through the model's own processor and `generate`. Works for any architecture and medium."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from flexjudge.errors import InputError
from flexjudge.judge.backends.local.chats import Chat, Ended, check_lengths, end_tokens
from flexjudge.judge.media import SAMPLE_RATE, Clip, decode
from flexjudge.judge.pretrained import tokenizer_of
from flexjudge.params.judge import JudgeParams
from flexjudge.records.base import quoted

# Logits take tokens x vocabulary for each row, which is too much for a whole batch of long prompts.
_SCORED_AT_ONCE = 8


class PlainEngine:
    def __init__(self, model: Any, processor: Any, params: JudgeParams) -> None:
        self._model, self._processor, self._params = model, processor, params
        tokenizer = tokenizer_of(processor)
        tokenizer.padding_side = "left"
        # The protocol names every decoding setting, so the checkpoint's own penalties and cut-offs do not apply.
        ends = sorted(end_tokens(model, tokenizer))
        model.generation_config = GenerationConfig(eos_token_id=ends, pad_token_id=tokenizer.pad_token_id)

    def generate(self, chats: Sequence[Chat], seeds: Sequence[int], ended: Ended) -> list[list[int]]:
        decoding = self._params.decoding
        sampling = {"do_sample": True, "temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
        inputs = self._inputs(chats, decoding.max_new_tokens)
        torch.manual_seed(sum(seeds))
        replies: list[list[int]] = [[] for _ in chats]
        over = [False] * len(chats)

        def stop(tokens: Any, *_: Any, **__: Any) -> Any:
            for row, token in enumerate(tokens[:, -1].tolist()):
                if not over[row]:
                    replies[row].append(token)
                    over[row] = ended(row, replies[row])
            return torch.tensor(over, device=tokens.device)

        limits = {"max_new_tokens": decoding.max_new_tokens, "stopping_criteria": [stop]}
        self._model.generate(**inputs, **limits, **(sampling if decoding.temperature else {}))
        return replies

    def ending_log_probabilities(self, chats: Sequence[Chat], lengths: Sequence[int]) -> list[float]:
        """For each chat, the log-probability of its last `length` tokens."""
        keep, rows = max(lengths), []
        for start in range(0, len(chats), _SCORED_AT_ONCE):
            inputs = self._inputs(chats[start : start + _SCORED_AT_ONCE], 0)
            logits = self._model(**inputs, use_cache=False).logits[:, -keep - 1 : -1]
            rows += logits.float().log_softmax(-1).gather(-1, inputs["input_ids"][:, -keep:, None]).unbind()
        return [float(row[keep - length :].sum()) for row, length in zip(rows, lengths, strict=True)]

    def _inputs(self, chats: Sequence[Chat], reply_tokens: int) -> Any:
        decoded = {media: decode(media, self._params.media) for media in {m for chat in chats for m in chat.media}}
        images, clips, sounds = (
            [[decoded[media] for media in chat.media if media.kind == kind] for chat in chats]
            for kind in ("image", "video", "audio")
        )
        arguments: dict[str, Any] = {"text": [chat.text for chat in chats]}
        if any(images):
            arguments["images"] = images
        if any(clips):
            arguments |= _video_arguments(clips)
        if any(sounds):
            arguments["audio"] = [sound for row in sounds for sound in row]
            # The feature extractor would silently drop the rest of a longer clip.
            longest = self._processor.feature_extractor.n_samples
            if long := [chat for chat, row in zip(chats, sounds, strict=True) if any(len(s) > longest for s in row)]:
                raise InputError(
                    f"Item {quoted(long[0].name)} has a clip over the model's limit of {longest // SAMPLE_RATE} s."
                )
        inputs = self._processor(**arguments, padding=True, add_special_tokens=False, return_tensors="pt")
        check_lengths(self._model, chats, inputs["attention_mask"].sum(1).tolist(), reply_tokens)
        return inputs.to(self._model.device)


def _video_arguments(clips: list[list[Clip]]) -> dict[str, Any]:
    metadata = [clip.metadata for row in clips for clip in row]
    videos = [[np.stack([np.asarray(frame) for frame in clip.frames]) for clip in row] for row in clips]
    return {"videos": videos, "video_metadata": metadata, "do_sample_frames": False}
