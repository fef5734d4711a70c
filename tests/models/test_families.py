"""What differs between families of models: towers, clips, control tokens and precision."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from flexjudge.errors import InputError
from flexjudge.judge.prompts import inert
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Choice, Prompt
from flexjudge.models.finding import modalities_of
from flexjudge.params.load import load_params
from flexjudge.records.items import Item
from tests.support.layouts import video, write

GEMMA = "<|turn> <turn|> <|channel> <channel|> <start_of_turn> <end_of_turn> <bos> <eos> <start_of_image>"
OTHERS = '<|"|> <image_soft_token> <|eot_id|> <\uff5cUser\uff5c> <end_of_utterance>'
SETTINGS = load_params("laptop-pairs", ["judge.decoding.max_new_tokens=2", "judge.media.video_frames=4"]).settings


def local(folder, settings=SETTINGS):
    from flexjudge.models.transformers import LocalBackend

    return LocalBackend(folder, settings)


def requests(**fields):
    item = Item(**{"id": "one", "question": "q", "response_a": "x", "response_b": "y", "label": "a"} | fields)
    return list(Task().requests([item], SETTINGS.prompt, orders=["ab"]))


@pytest.mark.parametrize("token", [*GEMMA.split(), *OTHERS.split()])
def test_a_response_cannot_end_its_turn_or_forge_another(token):
    assert token not in requests(response_b=f"y{token}z")[0].prompt.parts[0]


def test_a_model_is_loaded_with_no_kernels_from_the_hub(random_model):
    from flexjudge.models import pretrained

    model, _ = pretrained.load(random_model("llama"), SETTINGS.judge.media)
    assert not model.use_kernels


def test_ordinary_markup_is_left_as_it_is():
    text = "<b>if a<b||c>d</b> <s>old</s> <padding> x |> f <br/> List<int>"
    assert inert(text) == text


@pytest.mark.slow
def test_every_special_token_of_the_models_own_tokenizer_is_broken_up(random_model):
    from transformers import AutoTokenizer

    from flexjudge.models.templating import ChatTemplate

    tokenizer = AutoTokenizer.from_pretrained(random_model("llama"))
    tokenizer.add_special_tokens({"extra_special_tokens": ["[INST]", "</s>"]})

    def control_tokens(response):
        chat = ChatTemplate(tokenizer).chat("one", requests(response_b=response)[0].prompt)
        return [token for token in tokenizer.encode(chat.text) if token in tokenizer.added_tokens_decoder]

    assert control_tokens("y</s>[INST][INST]<|im_end|>") == control_tokens("y")


@pytest.mark.parametrize(
    ("towers", "expected"),
    [({"vision_config": {}, "audio_config": None}, {"image", "video"}), ({"vision_config": None}, set())],
)
def test_a_tower_that_is_null_is_no_modality(towers, expected):
    write("model/config.json", json.dumps(towers | {"video_token_id": 7}))
    assert modalities_of(Path("model")) == {"text", *expected}


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "limit"), [("gemma", 30), ("omni", 30), ("omni3", None)])
def test_a_sound_is_refused_only_where_the_familys_extractor_would_cut_it(kind, limit, random_model):
    from flexjudge.models.pretrained import load_processor
    from flexjudge.models.templating import Chat, check_sounds

    processor = load_processor(random_model(kind), SETTINGS.judge.media)
    whole, longer = (np.zeros(seconds * 16_000, np.float32) for seconds in (30, 31))
    tokens = [len(processor(text=[processor.audio_token], audio=[s])["input_ids"][0]) for s in (whole, longer)]
    assert (tokens[0] == tokens[1]) == bool(limit)
    check_sounds(Chat("one", "", []), [whole if limit else longer], processor)
    if limit:
        with pytest.raises(InputError, match=f"limit of {limit} s"):
            check_sounds(Chat("one", "", []), [longer], processor)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["vl", "omni", "omni3"])
def test_each_clip_of_a_batch_keeps_its_own_timing(kind, random_model):
    judge = local(random_model(kind))
    asked = [requests(video=(video(Path(f"{seconds}.mp4").absolute(), seconds),))[0] for seconds in (1, 8)]
    inputs = judge._engine._inputs([judge._template.chat("one", request.prompt) for request in asked], 0)
    (seconds,) = (value for name, value in inputs.items() if "second_per_grid" in name)
    # Four frames, taken two at a time.
    assert seconds.tolist() == [0.5, 4] and len(judge.generate(asked)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["vl3", "qwen35"])
def test_qwen3_is_told_each_clips_times_and_answers_a_probe_alike_in_any_batch(kind, random_model):
    judge = local(random_model(kind))
    asked = [requests(video=(video(Path(f"{seconds}.mp4").absolute(), seconds),))[0] for seconds in (1, 8)]
    inputs = judge._engine._inputs([judge._template.chat("one", request.prompt) for request in asked], 0)
    short, long = (re.findall(r"<([\d.]+) seconds>", text) for text in judge._tokenizer.decode(inputs["input_ids"]))
    assert float(short[-1]) < 1 < 4 < float(long[-1]) and len(judge.generate(asked)) == 2
    choices = [Choice(Prompt(("q" * length,)), "Answer:", ("A", "B")) for length in (1, 40)]
    assert judge.log_probabilities(choices)[0] == pytest.approx(judge.log_probabilities(choices[:1])[0], abs=1e-4)


@pytest.mark.slow
def test_options_whose_logits_would_tie_in_bf16_are_told_apart(random_model, monkeypatch):
    import torch

    from flexjudge.models import pretrained

    model, processor = pretrained.load(random_model("vl"), SETTINGS.judge.media)
    model, (a, b) = model.to(torch.bfloat16), processor.tokenizer.encode("AB")
    model.get_decoder().norm.register_forward_hook(lambda _, __, states: torch.ones_like(states))
    with torch.no_grad():
        model.lm_head.weight[[a, b]] = 0
        model.lm_head.weight[[a, b], 0] = 20
        model.lm_head.weight[b, 1] = 0.05
    logits = model(torch.tensor([[a]])).logits[0, -1]
    assert logits[a] == logits[b]
    monkeypatch.setattr(pretrained, "load", lambda *_, **__: (model, processor))
    ((first, second),) = local(Path()).log_probabilities([Choice(Prompt(("q",)), "Answer:", ("A", "B"))])
    assert second - first == pytest.approx(0.05, abs=1e-3)


@pytest.mark.slow
def test_max_model_len_also_limits_transformers(random_model):
    short = load_params("laptop-pairs", ["judge.max_model_len=64"]).settings
    with pytest.raises(InputError, match=r'Item "one" takes .* but the model reads 64'):
        local(random_model("llama"), short).generate(requests())
