"""What both engines share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from flexjudge.models.templating import Chat, check_length
from flexjudge.params.judge import ALL_THAT_FITS, JudgeParams

Ended = Callable[[int, list[int]], bool]
"""Whether a row's reply is over, given its tokens so far."""

Watch = Callable[[int, Any], None]
"""Is shown a row and its logits, before each of its tokens is chosen."""


def end_tokens(model: Any, tokenizer: Any) -> set[int]:
    ends = model.generation_config.eos_token_id
    return {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}


def context_of(model: Any, params: JudgeParams) -> int:
    """How many tokens a prompt and its reply may take."""
    own: int = model.config.get_text_config().max_position_embeddings
    return own if params.max_model_len == ALL_THAT_FITS else min(own, params.max_model_len)


def check_lengths(chats: Sequence[Chat], lengths: Iterable[int], reply_tokens: int, context: int) -> None:
    for chat, length in zip(chats, lengths, strict=True):
        check_length(chat, length, reply_tokens, context)
