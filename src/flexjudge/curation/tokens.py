"""Count tokens with the student's own tokenizer."""

from collections.abc import Callable
from pathlib import Path

CountTokens = Callable[[list[str]], list[int]]


def counter_of(path: Path) -> CountTokens:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    tokenizer.no_padding()

    def counts(texts: list[str]) -> list[int]:
        return [len(tokens) for tokens in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    return counts
