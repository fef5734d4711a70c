"""Versions made in a second: every stage is real but training, and a judge is right as often as a test says."""

import json
import os
import re
import uuid
from pathlib import Path
from random import Random
from types import SimpleNamespace

from tokenizers import Tokenizer, models, pre_tokenizers

from flexjudge.judge.backends import Reply
from flexjudge.judge.verdicts import write_reply
from flexjudge.params.load import load_params
from flexjudge.params.stages import TrainStage
from flexjudge.records.environment import data_file, environment
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import TrainSummary
from flexjudge.registry.models import base_model, origin_of
from flexjudge.training.export import seal
from tests.support.commands import cli, write_lines
from tests.support.tiny import SHORT_PAIRS


class SimulatedJudge:
    """Right as often as its checkpoint says, as long as it is asked in its own style and given room to reply."""

    calls = 0
    loaded = []

    def __init__(self, folder, settings):
        self._config, self._settings = json.loads((folder / "config.json").read_text()), settings
        SimulatedJudge.loaded.append(self._config["seed"])

    def generate(self, requests):
        SimulatedJudge.calls += len(requests)
        return [self._reply(request) for request in requests]

    def _reply(self, request):
        if self._settings.judge.decoding.max_new_tokens < self._config.get("tokens", 0):
            return Reply("<think>Simul", cut_off=True)
        first = (request.item.shown(request.order).label == "a") == self._is_right(request)
        scores = ("8", "3") if first else ("3", "8")
        if "Rate A from" in request.prompt.parts[-1]:
            return Reply(write_reply("Simulated.", scores[0]) if self._config.get("scores", True) else "A.")
        return Reply(write_reply("Simulated.", *scores))

    def _is_right(self, request):
        accuracy = self._config["accuracy"]
        accuracy = accuracy[request.item.slice] if isinstance(accuracy, dict) else accuracy
        if self._config.get("style", self._settings.prompt.style) != self._settings.prompt.style:
            accuracy -= 0.325
        if graded := re.search(r"Hardness (\d+) of (\d+)", request.item.question):
            return int(graded[1]) < round(accuracy * int(graded[2]))
        return Random(f"{self._config['seed']}-{request.seed}").random() < accuracy


def graded(count, slice=None, **fields):
    """Items that a simulated judge gets right from the first on, so that its score is exactly its accuracy."""
    return [
        {"id": f"{slice or 'item'}-{n}", "slice": slice, "question": f"Hardness {n} of {count} in {slice}."}
        | {"response_a": "x", "response_b": "y", "label": "ab"[n % 2], **fields}
        for n in range(count)
    ]


def write_tokenizer(folder):
    """One token for each word."""
    Path(folder).mkdir(exist_ok=True)
    tokenizer = Tokenizer(models.WordLevel({"word": 0}, unk_token="word"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(f"{folder}/tokenizer.json")
    Path(folder, "config.json").write_text(json.dumps({"accuracy": 0.5, "seed": 0}))


class Factory:
    """Sets up the current folder as a workspace, and makes candidates in it."""

    def __init__(self, monkeypatch):
        for module in ("flexjudge.judge.models", "flexjudge.registry.models"):
            monkeypatch.setattr(
                f"{module}.in_process", lambda folder: lambda settings: SimulatedJudge(folder(), settings)
            )
        # A simulated judge holds no memory to free, and a collection takes longer than its replies.
        monkeypatch.setattr("flexjudge.judge.session.gc", SimpleNamespace(collect=lambda: None))
        self.name, self._made = f"judge-{uuid.uuid4().hex[:8]}", 0
        self.profile = {
            "student": {"model": "base"},
            "teacher": {"model": "rules"},
            "prompt": {"style": "brief"},
            "judge": {"decoding": {"temperature": 0}},
            "distill": {"prompts": {"source": "generated:scenes", "limit": 12}},
            "curate": {"rows": 8, **SHORT_PAIRS},
            "evaluate": {
                "suites": {"text": {"source": "generated:scenes", "limit": 40, "seed": 1}},
                "batch_size": 1000,
            },
            "gate": {"policy": "laptop"},
            "registry": {"name": self.name},
        }
        write_tokenizer("base")
        self.configure()

    def configure(self, **sections):
        self.profile |= sections
        Path("params").mkdir(exist_ok=True)
        Path("params/laptop.yaml").write_text(json.dumps(self.profile))

    def examine(self, rows, policy="default", **more):
        """Gate on these items from now on."""
        suite = {"source": str(write_lines("exam.jsonl", rows)), **more}
        self.configure(evaluate={"suites": {"text": suite}, "batch_size": 1000}, gate={"policy": policy})

    def gated(self, accuracy=1.0, weight_bytes=64, **traits):
        """Leaves everything that `flexjudge register` needs in build/, and returns the decision."""
        self._made += 1
        cli("distill")
        cli("curate")
        params, folder = load_params("laptop"), Path("build/train/checkpoint")
        folder.mkdir(parents=True, exist_ok=True)
        config = {"accuracy": accuracy, "seed": self._made, "style": params.prompt.style, **traits}
        (folder / "config.json").write_text(json.dumps(config))
        with (folder / "model.safetensors").open("wb") as file:
            for start in range(0, weight_bytes, 1 << 24):
                file.write(os.urandom(min(1 << 24, weight_bytes - start)))
        TrainSummary(
            params=TrainStage.of(params).model_dump(mode="json"),
            base=origin_of("base", base_model(params.student)),
            rows=data_file("rows", Path("build/curate/rows.jsonl"), 8),
            weights=seal(folder, params.settings),
            losses=[1.0, 0.5],
            environment=environment(),
        ).save(summary_of(folder))
        cli("evaluate", "--for-gate")
        return cli("gate", "--evidence", "build/evaluate", "--out", "build/gate", "--exit-zero", "--json").json

    def version(self, accuracy=1.0, **traits):
        self.gated(accuracy, **traits)
        return f"v{cli('register', '--json', code=None).json['version']}"

    def champion(self, accuracy=1.0, **traits):
        version = self.version(accuracy, **traits)
        cli("promote", version)
        return version
