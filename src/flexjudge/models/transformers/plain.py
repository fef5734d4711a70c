"""Padded batches through the model's own processor and `generate`. Works for any architecture and medium."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from flexjudge.models.pretrained import tokenizer_of
from flexjudge.models.templating import Chat, check_sounds
from flexjudge.models.transformers.tokens import Ended, Watch, check_lengths, context_of, end_tokens
from flexjudge.params.judge import JudgeParams
from flexjudge.sources.media import Clip, decode

# Each option repeats its question and media, which is too much for a whole batch at once.
_SCORED_AT_ONCE = 8


class PlainEngine:
    def __init__(self, model: Any, processor: Any, params: JudgeParams) -> None:
        self._model, self._processor, self._params = model, processor, params
        tokenizer = tokenizer_of(processor)
        tokenizer.padding_side = "left"
        # The protocol names every decoding setting, so the checkpoint's own penalties and cut-offs do not apply.
        ends = sorted(end_tokens(model, tokenizer))
        model.generation_config = GenerationConfig(eos_token_id=ends, pad_token_id=tokenizer.pad_token_id)

    def generate(
        self, chats: Sequence[Chat], seeds: Sequence[int], ended: Ended, watch: Watch | None = None
    ) -> list[list[int]]:
        decoding = self._params.decoding
        inputs = self._inputs(chats, decoding.max_new_tokens)
        replies: list[list[int]] = [[] for _ in chats]
        over = [False] * len(chats)

        def stop(tokens: Any, *_: Any, **__: Any) -> Any:
            for row, token in enumerate(tokens[:, -1].tolist()):
                if not over[row]:
                    replies[row].append(token)
                    over[row] = ended(row, replies[row])
            return torch.tensor(over, device=tokens.device)

        def shown(_: Any, logits: Any) -> Any:
            for row, is_over in enumerate(over):
                if watch and not is_over:
                    watch(row, logits[row])
            return logits

        options: dict[str, Any] = {"max_new_tokens": decoding.max_new_tokens, "stopping_criteria": [stop]}
        if watch:
            # transformers runs the processors that it is given before its own temperature.
            options["logits_processor"] = [shown]
        if decoding.temperature:
            options |= {"do_sample": True, "temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
        # A trainer that uses the judge as its reward shares this process, and must keep its own random numbers.
        with torch.random.fork_rng():
            torch.manual_seed(sum(seeds))
            self._model.generate(**inputs, **options)
        return replies

    def ending_log_probabilities(self, chats: Sequence[Chat], lengths: Sequence[int]) -> list[float]:
        """For each chat, the log-probability of its last `length` tokens."""
        longest = max(lengths)
        head, tails = self._model.get_output_embeddings(), []
        for start in range(0, len(chats), _SCORED_AT_ONCE):
            inputs = self._inputs(chats[start : start + _SCORED_AT_ONCE], 0)
            # Rows are padded on the left, so they all end in the last column.
            with head.register_forward_pre_hook(lambda _, given: given[0][:, -longest - 1 : -1]):
                logits = self._model(**inputs, use_cache=False).logits
            tokens = inputs["input_ids"][:, -longest:, None]
            tails += logits.log_softmax(-1).gather(-1, tokens).unbind()
        return [float(tail[longest - length :].sum()) for tail, length in zip(tails, lengths, strict=True)]

    def _inputs(self, chats: Sequence[Chat], reply_tokens: int) -> Any:
        distinct = {media for chat in chats for media in chat.media}
        decoded = {media: decode(media, self._params.media) for media in distinct}

        def by_chat(kind: str) -> list[list[Any]]:
            return [[decoded[media] for media in chat.media if media.kind == kind] for chat in chats]

        arguments: dict[str, Any] = {"text": [chat.text for chat in chats]}
        if any(images := by_chat("image")):
            arguments["images"] = images
        if any(clips := by_chat("video")):
            arguments |= video_arguments(clips)
        if any(sounds := by_chat("audio")):
            for chat, row in zip(chats, sounds, strict=True):
                check_sounds(chat, row, self._processor)
            arguments["audio"] = [sound for row in sounds for sound in row]
        inputs = self._processor(**arguments, padding=True, add_special_tokens=False, return_tensors="pt")
        if "video_second_per_grid" in inputs:
            inputs["video_second_per_grid"] = self._seconds_per_grid(clips)
        lengths = inputs["attention_mask"].sum(1).tolist()
        check_lengths(chats, lengths, reply_tokens, context_of(self._model, self._params))
        return inputs.to(self._model.device)

    def _seconds_per_grid(self, clips: list[list[Clip]]) -> Any:
        """The processors of Qwen's omni models ignore a clip's metadata, and assume two frames a second."""
        frames_per_grid = self._processor.video_processor.temporal_patch_size
        return torch.tensor([frames_per_grid / clip.metadata["fps"] for row in clips for clip in row])


def video_arguments(clips: list[list[Clip]]) -> dict[str, Any]:
    metadata = [clip.metadata for row in clips for clip in row]
    videos = [[clip.pixels for clip in row] for row in clips]
    return {"videos": videos, "video_metadata": metadata, "do_sample_frames": False}
