"""What both engines take."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.items import Media


@dataclass(frozen=True)
class Chat:
    name: str
    text: str
    """After the chat template, with one placeholder for each medium."""
    media: list[Media]


Ended = Callable[[int, list[int]], bool]
"""Whether a row's reply is over, given its tokens so far."""


def end_tokens(model: Any, tokenizer: Any) -> set[int]:
    ends = model.generation_config.eos_token_id
    return {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}


def check_lengths(model: Any, chats: Sequence[Chat], lengths: Iterable[int], reply_tokens: int) -> None:
    context = model.config.get_text_config().max_position_embeddings
    for chat, length in zip(chats, lengths, strict=True):
        if length + reply_tokens > context:
            raise InputError(
                f"Item {quoted(chat.name)} takes {length:,} tokens and its reply up to {reply_tokens:,}, but the model "
                f"reads {context:,}. Prompts are never cut: shorten the item or lower max_new_tokens."
            )
