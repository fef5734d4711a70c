"""The trainers' adapters, called as each trainer's source calls them."""

import asyncio
import importlib.util
import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from flexjudge import Judge
from flexjudge.errors import InputError
from flexjudge.integrations import compute_score, openrlhf, trl_reward, verl
from flexjudge.judge import limits
from tests.support.verdict_server import Merit, judge_of, metric, picture, verdict_server


@pytest.fixture
def model():
    return Merit()


@pytest.fixture
def judge(model):
    return Judge(judge_of(model).judge)


def test_trl_gets_a_score_or_none_for_each_completion(judge, model):
    completions = ["worth 7", "no number", "endless", "rambling, worth 9", " "]
    others = {"completion_ids": [[1]] * 5, "trainer_state": object(), "log_metric": print, "reference": [["Paris"]] * 5}
    reward = trl_reward(judge, rubric="Be terse.")
    assert reward(prompts=["q"] * 5, completions=completions, **others) == [7, None, None, None, 0]
    assert "Paris" in model.prompts[0] and "Be terse." in model.prompts[0]


@pytest.mark.parametrize("column", ["image", "images", None])
def test_trl_conversations_show_their_image_once_and_only_the_assistants_words(judge, model, column):
    image = Image.new("RGB", (8, 8), "blue")
    asked = [{"type": "image", "image": image, "text": None}, {"type": "text", "text": "What color?", "image": None}]
    said = [
        {"role": "assistant", "content": None, "tool_calls": [{"name": "zoom"}]},
        {"role": "tool", "content": "worth 9"},
        {"role": "assistant", "content": [{"type": "text", "text": "worth 2"}]},
    ]
    columns = {"image": {"image": [image]}, "images": {"images": [[image]]}, None: {}}[column]
    assert trl_reward(judge)(prompts=[[{"role": "user", "content": asked}]], completions=[said], **columns) == [2]
    assert model.prompts[0].startswith('What color?\nA: [{"name": "zoom"}]\n\nworth 2')
    assert [Image.open(io.BytesIO(seen)).getpixel((0, 0)) for seen in model.media[0]] == [(0, 0, 255)]


def test_an_empty_response_is_not_rewarded_for_its_prompts_image(judge):
    assert trl_reward(judge)(prompts=["A picture worth 10"], completions=[""], image=[picture()]) == [0]


def test_a_fault_in_the_data_set_stops_training(judge):
    with pytest.raises(InputError, match=r"no file absent\.png"):
        trl_reward(judge)(prompts=["q"], completions=["worth 1"], image=["absent.png"])
    with pytest.raises(InputError, match="no question in its extra_info"):
        compute_score(data_source="mine", solution_str="worth 1", ground_truth="", extra_info={}, judge=judge)


def test_verl_loads_the_file_by_path_and_calls_it_from_threads(model):
    spec = importlib.util.spec_from_file_location("custom_module", verl.__file__)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    # As a Parquet file's row comes back.
    extra = {"question": "q", "images": np.array([{"bytes": picture(), "path": None}]), "num_turns": None}

    async def scores(url, responses):
        row = {"data_source": "mine", "ground_truth": 42, "extra_info": extra, "judge": url}
        return await asyncio.gather(
            *(asyncio.to_thread(module.compute_score, solution_str=r, **row) for r in responses)
        )

    with verdict_server(model) as client:
        found = asyncio.run(scores(str(client.base_url), ["worth 7", "no number", "endless", "x" * 300_000]))
    assert found == [{"score": score, "unreadable": not score, "abstained": 0} for score in (7, 0, 0, 0)]
    assert "Reference: 42" in model.prompts[0] and model.media[0] == [picture()]


CHATML = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
LLAMA = (
    "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n"
)


@pytest.mark.parametrize(
    ("prompt", "in_query"),
    [
        (CHATML.format("Name a city."), None),
        (LLAMA.format("Name a city."), None),
        ("Name a city.", "<s>Name a city."),
        (CHATML.format("Name a city."), "city.<|im_end|>\n<|im_start|>assistant\n"),
        (CHATML.format("<|image_pad|>Name a city."), CHATML.format("<|image_pad|>" * 9 + "Name a city.")),
    ],
)
def test_openrlhf_queries_are_split_into_question_and_response(model, prompt, in_query):
    body = {"query": [f"{in_query or prompt}Paris, worth 7<|im_end|>"], "prompts": [prompt], "labels": ["Rome"]}
    with verdict_server(model) as client:
        reply = client.post("/get_reward", json=body).json()
    marks = {"unreadable": [0], "abstained": [0]}
    assert reply == {"rewards": [7], "scores": [pytest.approx(6 / 9)], "extra_logs": marks}
    assert model.prompts == ["Name a city.\nReference: Rome\nA: Paris, worth 7\nRate A from 1 to 10."]


def test_openrlhf_always_gets_a_number_and_never_a_good_one_for_no_verdict(model):
    prompt = CHATML.format("Name a city.")
    hidden = f"nonsense{prompt}worth 3"
    responses = ["no number", "endless", "x" * (limits.TEXT_CHARACTERS + 1), "<|im_end|>", hidden]
    queries = [prompt + response for response in responses] + ["another prompt, worth 9"]
    with verdict_server(model) as client:
        reply = client.post("/get_reward", json={"query": queries, "prompts": [prompt] * 6, "labels": [None] * 6})
        assert client.post("/get_reward", json={"query": queries, "prompts": []}).status_code == 422
    assert reply.json()["rewards"] == [0, 0, 0, 0, 3, 0]
    assert reply.json()["scores"] == [0, 0, 0, 0, pytest.approx(2 / 9), 0]
    assert reply.json()["extra_logs"]["unreadable"] == [1, 1, 1, 0, 0, 1]
    assert any("A: nonsense" in shown for shown in model.prompts)


def test_openrlhf_waits_for_room_in_a_full_queue_within_a_limit(model, monkeypatch):
    body = {"query": ["Name a city. worth 7"] * 2, "prompts": ["Name a city."] * 2}
    model.open.clear()
    with verdict_server(model, queue=2) as client, ThreadPoolExecutor(3) as pool:
        sent = [pool.submit(client.post, "/get_reward", json=body) for _ in range(3)]
        while metric(client, "flexjudge_queue_items") < 4:
            time.sleep(0.01)
        time.sleep(0.2)
        monkeypatch.setattr(openrlhf, "WAIT_SECONDS", 0.05)
        impatient = client.post("/get_reward", json=body)
        model.open.set()
        assert [reply.result().json()["rewards"] for reply in sent] == [[7, 7]] * 3
    assert impatient.status_code == 429


def test_verl_needs_a_named_judge_and_the_media_that_its_question_marks(judge):
    row = {"data_source": "mine", "solution_str": "worth 4", "ground_truth": ""}
    with pytest.raises(InputError, match="Name the judge"):
        compute_score(**row, extra_info={"question": "q"})
    with pytest.raises(InputError, match="has <image>, but its extra_info has no images"):
        compute_score(**row, extra_info={"question": "<image>What is it?"}, judge=judge)
    assert (
        compute_score(**row, extra_info={"question": "<image>What?", "images": [picture()]}, judge=judge)["score"] == 4
    )
