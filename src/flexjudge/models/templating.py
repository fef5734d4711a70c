"""Prompts as a model in this process reads them. transformers and vLLM are given the same text."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flexjudge.errors import InputError
from flexjudge.models.backend import Choice, Prompt
from flexjudge.models.pretrained import tokenizer_of
from flexjudge.models.special_tokens import SpecialTokens
from flexjudge.records.base import quoted
from flexjudge.records.items import Media
from flexjudge.sources.media import SAMPLE_RATE


@dataclass(frozen=True)
class Chat:
    name: str
    """The item's, for messages."""
    text: str
    """After the chat template, with one placeholder for each medium."""
    media: list[Media]


class ChatTemplate:
    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self._special = SpecialTokens(tokenizer_of(processor))

    def chat(self, name: str, prompt: Prompt) -> Chat:
        """Up to and including the start of the reply."""
        return Chat(name, self._text(prompt, prompt.start), prompt.media)

    def stem(self, choice: Choice) -> Chat:
        return Chat(choice.item, self._text(choice.prompt, self._special.broken_up(choice.stem)), choice.prompt.media)

    def endings(self, choice: Choice) -> list[str]:
        return [self._special.broken_up(ending) for ending in choice.endings]

    def _text(self, prompt: Prompt, start: str) -> str:
        messages = self._special.kept_out_of(prompt).messages(lambda media: {"type": media.kind})
        opening = str(self._processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        # A template that ends in "Assistant:" puts a space before the reply.
        return f"{opening} {start}" if start and opening.endswith(":") else opening + start


def check_length(chat: Chat, length: int, reply_tokens: int, context: int) -> None:
    if length + reply_tokens > context:
        raise InputError(
            f"Item {quoted(chat.name)} takes {length:,} tokens and its reply up to {reply_tokens:,}, but the model "
            f"reads {context:,}. Prompts are never cut: shorten the item or lower max_new_tokens."
        )


def check_sounds(chat: Chat, sounds: Sequence[Any], processor: Any) -> None:
    """A feature extractor would silently drop the rest of a long clip."""
    limit = _most_samples(processor) if sounds else None
    if limit and any(len(sound) > limit for sound in sounds):
        raise InputError(f"Item {quoted(chat.name)} has a clip over the model's limit of {limit // SAMPLE_RATE} s.")


def _most_samples(processor: Any) -> int | None:
    """Qwen3-Omni cuts nothing, Gemma cuts at its extractor's default length, and Whisper's kind at its window."""
    if getattr(processor, "audio_kwargs", {}).get("truncation") is False:
        return None
    extractor = processor.feature_extractor
    length = inspect.signature(extractor.__call__).parameters.get("max_length")
    limit: int | None = (length and length.default) or getattr(extractor, "n_samples", None)
    return limit
