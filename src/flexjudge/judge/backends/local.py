"""A model run in this process by transformers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from flexjudge.errors import InputError
from flexjudge.judge import pretrained
from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.backends.features import ImageFeatures
from flexjudge.judge.media import Clip, decode
from flexjudge.judge.prompts import Choice, Prompt
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import quoted

# Architectures whose image features are one tensor an image, and so can be computed apart and reused.
_REUSES_FEATURES = ("smolvlm", "idefics3")


class LocalBackend:
    def __init__(self, folder: Path, settings: JudgeSettings) -> None:
        self._params = settings.judge
        model, self._processor = pretrained.load(folder, settings.judge.media)
        self._model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self._tokenizer = pretrained.tokenizer_of(self._processor)
        self._tokenizer.padding_side = "left"
        ends = model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id} - {None}
        # The protocol names every decoding setting, so the checkpoint's own penalties and cut-offs do not apply.
        model.generation_config = GenerationConfig(
            eos_token_id=sorted(self._ends), pad_token_id=self._tokenizer.pad_token_id
        )
        reuses = model.config.model_type in _REUSES_FEATURES
        self._features = ImageFeatures(self._model, self._processor) if reuses else None

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        decoding = self._params.decoding
        sampling = {"temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
        torch.manual_seed(sum(request.seed for request in requests))
        with torch.inference_mode():
            inputs = self._inputs([request.prompt for request in requests], [""] * len(requests))
            self._check_length(inputs, [request.item.id for request in requests], decoding.max_new_tokens)
            output = self._model.generate(
                **inputs,
                max_new_tokens=decoding.max_new_tokens,
                do_sample=decoding.temperature > 0,
                **(sampling if decoding.temperature else {}),
            )
        return [self._reply(tokens) for tokens in output[:, inputs["input_ids"].shape[1] :].tolist()]

    def log_probabilities(self, choices: Sequence[Choice]) -> list[list[float]]:
        rows = [(choice, ending) for choice in choices for ending in choice.endings]
        starts = [
            f" {choice.stem}" if self._opening(choice.prompt).endswith(":") else choice.stem for choice, _ in rows
        ]
        texts = [start + ending for start, (_, ending) in zip(starts, rows, strict=True)]
        lengths = [self._count(text) - self._count(start) for start, text in zip(starts, texts, strict=True)]
        keep = max(lengths)
        with torch.inference_mode():
            inputs = self._inputs([choice.prompt for choice, _ in rows], texts)
            self._check_length(inputs, [str(choice.prompt.parts[-1]) for choice, _ in rows], 0)
            logits = self._model(**inputs, use_cache=False, logits_to_keep=keep + 1).logits[:, -keep - 1 : -1]
            chosen = logits.float().log_softmax(-1).gather(-1, inputs["input_ids"][:, -keep:, None])[..., 0]
        totals = iter(float(row[keep - length :].sum()) for row, length in zip(chosen, lengths, strict=True))
        return [[next(totals) for _ in choice.endings] for choice in choices]

    def _opening(self, prompt: Prompt) -> str:
        """The chat up to where the reply begins."""
        messages = prompt.messages(lambda media: {"type": media.kind})
        return str(self._processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))

    def _inputs(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> dict[str, Any]:
        decoded = {media: decode(media, self._params.media) for media in {m for p in prompts for m in p.media}}
        images, clips, sounds = (
            [[decoded[media] for media in prompt.media if media.kind == kind] for prompt in prompts]
            for kind in ("image", "video", "audio")
        )
        arguments: dict[str, Any] = {}
        if any(images):
            arguments["images"] = images
        if any(clips):
            arguments |= _video_arguments(clips)
        if any(sounds):
            arguments["audio"] = [sound for row in sounds for sound in row]
        texts = [self._opening(prompt) + reply for prompt, reply in zip(prompts, replies, strict=True)]
        batch = self._processor(text=texts, **arguments, padding=True, add_special_tokens=False, return_tensors="pt")
        inputs = dict(batch.to(self._model.device))
        if self._features and any(images) and not any(clips):
            inputs = {name: inputs[name] for name in ("input_ids", "attention_mask")}
            inputs["mm_encoder_outputs"] = {"image": self._features([image for row in images for image in row])}
        return inputs

    def _check_length(self, inputs: dict[str, Any], names: list[str], reply_tokens: int) -> None:
        context = self._model.config.get_text_config().max_position_embeddings
        for name, length in zip(names, inputs["attention_mask"].sum(1).tolist(), strict=True):
            if length + reply_tokens > context:
                raise InputError(
                    f"Item {quoted(name)} takes {length:,} tokens and its reply up to {reply_tokens:,}, but the model "
                    f"reads {context:,}. Prompts are never cut: shorten the item or lower max_new_tokens."
                )

    def _count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    def _reply(self, tokens: list[int]) -> Reply:
        end = next((index for index, token in enumerate(tokens) if token in self._ends), None)
        return Reply(self._tokenizer.decode(tokens[:end]).strip(), cut_off=end is None)


def _video_arguments(clips: list[list[Clip]]) -> dict[str, Any]:
    metadata = [
        {
            "total_num_frames": len(clip.frames),
            "fps": len(clip.frames) / clip.seconds,
            "duration": clip.seconds,
            "frames_indices": list(range(len(clip.frames))),
        }
        for row in clips
        for clip in row
    ]
    videos = [[np.stack([np.asarray(frame) for frame in clip.frames]) for clip in row] for row in clips]
    return {"videos": videos, "video_metadata": metadata, "do_sample_frames": False}
