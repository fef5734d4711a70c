"""trl, MLflow and inspect_ai themselves, with our adapters."""

import json
import math
from pathlib import Path

import pytest
from PIL import Image

import flexjudge
from flexjudge import Judge
from flexjudge.integrations import mlflow_scorer, trl_reward
from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Reply
from tests.support.commands import shell
from tests.support.services import program
from tests.support.tiny import QUESTION
from tests.support.verdict_server import Merit, judge_of, picture, verdict_server

pytestmark = pytest.mark.slow


class ByLength(Merit):
    """Gives a policy's random words different scores, and some of them none."""

    def _reply(self, request):
        super()._reply(request)
        score = len(request.item.response) % 11
        return Reply(write_reply("Counted.", str(score)) if score else "?")


@pytest.mark.parametrize("with_images", [False, True])
def test_grpo_takes_steps_on_our_reward(tiny, with_images):
    from datasets import Dataset
    from transformers import AutoModelForMultimodalLM, AutoProcessor
    from trl import GRPOConfig, GRPOTrainer

    row = {"prompt": [{"role": "user", "content": QUESTION}], "reference": "red"}
    row |= {"image": Image.new("RGB", (32, 32), "red")} if with_images else {}
    policy, model = AutoModelForMultimodalLM.from_pretrained(tiny / "base"), ByLength()
    before = policy.lm_head.weight.detach().clone()
    processor = AutoProcessor.from_pretrained(tiny / "base")
    config = GRPOConfig(
        "out",
        max_steps=2,
        num_generations=4,
        per_device_train_batch_size=4,
        max_completion_length=6,
        temperature=5.0,
        learning_rate=1e-3,
        # Sampled at random, an image's placeholder would ask for an image that is not there.
        generation_kwargs={"suppress_tokens": [policy.config.image_token_id]},
        use_cpu=True,
        bf16=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    with verdict_server(model) as client:
        reward = trl_reward(str(client.base_url))
        rows = Dataset.from_list([row] * 4)
        trainer = GRPOTrainer(policy, reward, config, train_dataset=rows, processing_class=processor)
        trainer.train()
    assert trainer.state.global_step == 2 and not before.equal(policy.lm_head.weight)
    assert all(0 < step["rewards/flexjudge/mean"] <= 10 for step in trainer.state.log_history[:2])
    assert {len(media) for media in model.media} == {with_images}
    assert all(prompt.startswith(f"{QUESTION}\nReference: red") for prompt in model.prompts)


def test_mlflow_evaluates_with_our_scorer_and_leaves_out_what_has_no_verdict(monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('mlflow.db').absolute()}")
    Path("red.png").write_bytes(picture())
    rows = [
        {"inputs": {"question": "Seen?", "image": "red.png"}, "outputs": "worth 8"},
        {"inputs": {"topic": "Known?"}, "outputs": "worth 4", "expectations": {"expected_response": "Paris"}},
        {"inputs": {"messages": [{"role": "user", "content": "Chatted?"}]}, "outputs": "no number"},
    ]
    model = Merit()
    result = mlflow.genai.evaluate(data=rows, scorers=[mlflow_scorer(Judge(judge_of(model).judge))])
    assert result.metrics == {"flexjudge/mean": 6, "flexjudge/error_count": 1}
    assert "NO_VERDICT" in str(result.result_df.to_dict())
    shown = {prompt.partition("\nA: ")[0]: media for prompt, media in zip(model.prompts, model.media, strict=True)}
    assert shown == {"Seen?": [picture()], "Known?\nReference: Paris": [], "Chatted?": []}


TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText, ModelOutput
from inspect_ai.solver import solver

from flexjudge.integrations import inspect_scorer

@solver
def recite():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("recited", state.metadata["says"])
        return state
    return solve

@task
def judged(url):
    seen = [ChatMessageUser(content=[ContentImage(image="red.png"), ContentText(text="Seen?")])]
    samples = [
        Sample(seen, metadata={"says": "worth 8"}),
        Sample("Known?", target="Paris", metadata={"says": "worth 4"}),
        Sample("Lost?", metadata={"says": "no number"}),
    ]
    return Task(samples, solver=recite(), scorer=inspect_scorer(url))
"""


def test_inspect_eval_runs_with_our_scorer_and_skips_what_has_no_verdict():
    Path("task.py").write_text(TASK)
    Path("red.png").write_bytes(picture())
    model, here = Merit(), str(Path.cwd())
    env = {"PYTHONPATH": str(Path(flexjudge.__file__).parents[1]), "XDG_DATA_HOME": here, "XDG_CACHE_HOME": here}
    with verdict_server(model) as client:
        flags = "--model=mockllm/model", "--log-format=json", "--display=none"
        shell(program("inspect"), "eval", "task.py", "-T", f"url={client.base_url}", *flags, env=env)
    log = json.loads(next(Path("logs").glob("*.json")).read_text())
    assert log["status"] == "success", log.get("error")
    assert log["results"]["scores"][0]["metrics"]["mean"]["value"] == 6
    lost = log["samples"][2]["scores"]["flexjudge"]
    assert math.isnan(lost["value"]) and lost["reason"] == "grader_failed"
    shown = {prompt.partition("\nA: ")[0]: media for prompt, media in zip(model.prompts, model.media, strict=True)}
    assert shown == {"Seen?": [picture()], "Known?\nReference: Paris": [], "Lost?": []}
