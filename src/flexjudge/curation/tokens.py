"""Count tokens with the student's own tokenizer."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

CountTokens = Callable[[list[str]], list[int]]

_SPACE_BETWEEN_WORDS = re.compile(r" (?<=\S )(?=\S)")
_KEPT_WORDS = 1 << 18


def counter_of(path: Path) -> CountTokens:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    tokenizer.no_padding()

    def counts(texts: list[str]) -> list[int]:
        return [len(tokens) for tokens in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    splitter = tokenizer.pre_tokenizer
    if not splitter or [word for word, _ in splitter.pre_tokenize_str("a b")] != ["a", "Ġb"]:
        return counts

    # Byte-level tokenizers, such as Qwen's and Llama 3's, never merge across a word's leading space.
    @lru_cache(maxsize=_KEPT_WORDS)
    def after_space(word: str) -> int:
        return counts([f" {word}"])[0]

    def counts_by_word(texts: list[str]) -> list[int]:
        split = [_SPACE_BETWEEN_WORDS.split(text) for text in texts]
        firsts = counts([words[0] for words in split])
        return [first + sum(map(after_space, words[1:])) for first, words in zip(firsts, split, strict=True)]

    return counts_by_word
