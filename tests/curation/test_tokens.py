from pathlib import Path
from random import Random

import pytest
from tokenizers import Tokenizer, pre_tokenizers, trainers
from tokenizers.models import BPE
from transformers import Qwen2Tokenizer

from flexjudge.curation.tokens import counter_of

PARTS = ["the", "answer", "it's", " ", " ", " ", "  ", "\n", "\n\n", "\t", ".", "(", "12", "é", "猫", "\u00a0"]


@pytest.mark.parametrize("kind", ["qwen", "gpt-2", "across spaces", "sentencepiece"])
def test_counts_equal_the_tokenizers_own(kind):
    rng = Random(0)
    texts = ["".join(rng.choices(PARTS, k=rng.randrange(30))) for _ in range(1000)]
    tokenizer = Tokenizer(BPE())
    tokenizer.pre_tokenizer = {
        "qwen": Qwen2Tokenizer().backend_tokenizer.pre_tokenizer,
        "gpt-2": pre_tokenizers.ByteLevel(add_prefix_space=False),
        "across spaces": pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        "sentencepiece": pre_tokenizers.Metaspace(),
    }[kind]
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=500, show_progress=False))
    tokenizer.save("tokenizer.json")
    assert counter_of(Path("tokenizer.json"))(texts) == [len(tokenizer.encode(text)) for text in texts]
