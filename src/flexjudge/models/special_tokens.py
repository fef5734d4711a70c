"""Keep a model's own control tokens out of the text that it is shown."""

import re
from dataclasses import replace
from typing import Any

from flexjudge.models.backend import Prompt

# A template may ask for these by name. In a user's text, `prompts.inert` has already broken them up.
_OUR_TAGS = {"<think>", "</think>", "<answer>", "</answer>"}
_NOTHING = "(?!)"


class SpecialTokens:
    """`prompts.inert` knows the usual forms. This knows each token of one tokenizer, such as `[INST]` or `</s>`."""

    def __init__(self, tokenizer: Any) -> None:
        special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        spelt = "|".join(re.escape(token) for token in sorted(special - _OUR_TAGS)) or _NOTHING
        self._first_character = re.compile(f"(?=(?:{spelt})).", re.DOTALL)

    def broken_up(self, text: str) -> str:
        return self._first_character.sub(r"\g<0> ", text)

    def kept_out_of(self, prompt: Prompt) -> Prompt:
        parts = tuple(self.broken_up(part) if isinstance(part, str) else part for part in prompt.parts)
        return replace(prompt, parts=parts)
