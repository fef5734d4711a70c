from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, processors

from flexjudge.curation.tokens import counter_of


def test_a_count_is_of_the_text_alone_whatever_the_tokenizer_would_cut_pad_or_add():
    tokenizer = Tokenizer(models.WordLevel({"word": 0, "<start>": 1}, unk_token="word"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("<start> $A", special_tokens=[("<start>", 1)])
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=4)
    tokenizer.save("tokenizer.json")
    assert counter_of(Path("tokenizer.json"))(["", "one", "one two three four five six"]) == [0, 1, 6]
