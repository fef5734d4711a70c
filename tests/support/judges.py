"""Versions made in a second: every stage is real but training, and a judge is right as often as a test says."""

import json
import os
import uuid
from pathlib import Path
from random import Random

from tokenizers import Tokenizer, models, pre_tokenizers

from flexjudge.judge.backends import Reply
from flexjudge.judge.verdicts import write_reply
from flexjudge.params.load import load_params
from flexjudge.records.environment import data_file, environment
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import TrainSummary
from flexjudge.registry.models import base_model, origin_of
from flexjudge.training.export import seal
from tests.support.commands import cli
from tests.support.tiny import SHORT_PAIRS


class SimulatedJudge:
    calls = 0

    def __init__(self, folder, settings):
        self._config = json.loads((folder / "config.json").read_text())

    def generate(self, requests):
        SimulatedJudge.calls += len(requests)
        return [self._reply(request) for request in requests]

    def _reply(self, request):
        right = Random(f"{self._config['seed']}-{request.seed}").random() < self._config["accuracy"]
        first = (request.item.shown(request.order).label == "a") == right
        return Reply(write_reply("Simulated.", *(("8", "3") if first else ("3", "8"))))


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

    def gated(self, accuracy=1.0, weight_bytes=64):
        """Leaves everything that `flexjudge register` needs in build/, and returns the decision."""
        self._made += 1
        cli("distill")
        cli("curate")
        params, folder = load_params("laptop"), Path("build/train/checkpoint")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps({"accuracy": accuracy, "seed": self._made}))
        with (folder / "model.safetensors").open("wb") as file:
            for start in range(0, weight_bytes, 1 << 24):
                file.write(os.urandom(min(1 << 24, weight_bytes - start)))
        TrainSummary(
            base=origin_of("base", base_model(params.student)),
            rows=data_file("rows", Path("build/curate/rows.jsonl"), 8),
            weights=seal(folder, params.settings),
            losses=[1.0, 0.5],
            environment=environment(),
        ).save(summary_of(folder))
        cli("evaluate", "--for-gate")
        return cli("gate", "--evidence", "build/evaluate", "--out", "build/gate", "--exit-zero", "--json").json

    def version(self, accuracy=1.0):
        self.gated(accuracy)
        return f"v{cli('register', '--json', code=None).json['version']}"

    def champion(self, accuracy=1.0):
        version = self.version(accuracy)
        cli("promote", version)
        return version
