"""A workspace in which one item of a suite, and one training prompt, are about a person.

Run with an earlier commit's own code and test support on the path, it writes that commit's state into this folder.
"""

import json
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from PIL import Image

from tests.support.commands import write_lines
from tests.support.judges import Factory, SimulatedJudge

CASE, PROMPT = "case <7>", "prompt-3"
PATIENT, CUSTOMER, BYSTANDER = "Quillfeather", "Marrowgate", "Thistledown"
WRONG_ON_THE_PATIENT = 0.99999


def words(seed):
    rng = Random(seed)
    return " ".join("".join(rng.choices("bdfgklmnprstaeiou", k=6)) for _ in range(5))


def pair(name, number, about):
    texts = {field: f"{words(f'{name} {field}')} {about}" for field in ("question", "response_a", "response_b")}
    return {"id": name, **texts, "label": "ab"[number % 2]}


def suite_rows(count=48):
    rows = [pair(f"case-{number}", number, BYSTANDER) | {"image": f"{number}.png"} for number in range(count)]
    rows[7] = pair(CASE, 7, PATIENT) | {"image": "7.png"}
    return rows


def quote_the_question(monkeypatch):
    """Have every judge repeat the question in its reasoning, as real ones do."""
    plain = SimulatedJudge._reply

    def reply(judge, request):
        if judge._config["accuracy"] == WRONG_ON_THE_PATIENT and PATIENT in request.item.question:
            request = replace(request, item=request.item.model_copy(update={"label": "a"}))
        made = plain(judge, request)
        return replace(made, text=made.text.replace("Simulated.", request.item.question))

    monkeypatch.setattr(SimulatedJudge, "_reply", reply)


def build(factory, **policy):
    """v1 is the champion. v2 passed, and its report shows the patient's item, which it alone gets wrong."""
    for number in range(48):
        Image.frombytes("RGB", (16, 16), Random(number).randbytes(768)).save(f"{number}.png")
    prompts = [pair(f"prompt-{number}", number, CUSTOMER if number == 3 else BYSTANDER) for number in range(8)]
    Path("base/config.json").write_text(json.dumps({"accuracy": 0.5, "seed": 0, "vision_config": {}}))
    # So that each of the factory's candidates takes images.
    write_lines("build/train/checkpoint/processor_config.json", [{"vision_config": {}}])
    rules = {"margin": 0.2, "slice_floor": 0.5, "waive": ["image", "text", "video"], **policy}
    factory.configure(
        distill={"prompts": {"source": str(write_lines("prompts.jsonl", prompts))}, "both_orders": False},
        evaluate={"suites": {"photos": {"source": str(write_lines("photos.jsonl", suite_rows()))}}},
        gate={"policy": str(write_lines("policy.yaml", [rules]))},
    )
    factory.champion()
    factory.version(WRONG_ON_THE_PATIENT)
    Path("profile.json").write_text(json.dumps(factory.profile))


if __name__ == "__main__":
    quote_the_question(patches := pytest.MonkeyPatch())
    build(Factory(patches))
