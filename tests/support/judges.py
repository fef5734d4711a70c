"""Versions made in a second: every stage is real but training, and a judge is right as often as a test says."""

import json
import os
import re
import uuid
from dataclasses import replace
from pathlib import Path
from random import Random
from types import SimpleNamespace

from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Reply, Token
from flexjudge.params.load import load_params
from flexjudge.params.stages import TrainStage
from flexjudge.records.environment import data_file
from flexjudge.records.items import Item, Pooled, Ranked
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import CurateSummary, TrainSummary
from flexjudge.records.tricks import original_id
from flexjudge.registry.models import base_model, origin_of
from flexjudge.training.export import seal
from tests.support.commands import cli, write_lines
from tests.support.here import here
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
        if isinstance(request.item, Pooled):
            request = replace(request, item=with_its_label(request.item))
        if self._settings.prompt.answer == "yes_no":
            return self._yes_or_no(request)
        if self._settings.judge.decoding.max_new_tokens < self._config.get("tokens", 0):
            return Reply("<think>Simul", cut_off=True)
        if "says" in self._config:
            return Reply(*self._config["says"])
        if isinstance(request.item, Ranked):
            return self._ranking(request)
        is_right = self._is_right(request) and not self._is_fooled(request)
        first = (request.item.shown(request.order).label == "a") == is_right
        scores = ("8", "3") if first else ("3", "8")
        if "Rate A from" in request.prompt.parts[-1]:
            return self._scoring("scores", scores[:1])
        return self._scoring("compares", scores)

    def _yes_or_no(self, request):
        """Only a model with the trait `knows` answers, and it is right on that share of graded pairs."""
        if "knows" not in self._config:
            return Reply("Well.", tokens=())
        place, count = map(int, re.search(r"Hardness (\d+) of (\d+)", request.item.question).groups())
        is_better = request.item.shown(request.order).label == "a"
        word, other = ("Yes", "No") if is_better == (place < self._config["knows"] * count) else ("No", "Yes")
        return Reply(f"{word}.", tokens=(Token(word, ((word, 0.7), (other, 0.2))),))

    def _ranking(self, request):
        """It puts the best response first, or else last."""
        item = request.item
        best_first = item.label if self._is_right(request) else item.label[::-1]
        scores = [str(9 - best_first.index(letter)) for letter in sorted(best_first)]
        if self._settings.prompt.compare == "alone":
            shown = re.search(r"\nA: (.*)", request.prompt.parts[-1])[1]
            return self._scoring("ranks", [scores[item.responses.index(shown)]])
        return self._scoring("ranks", scores if request.order == "ab" else scores[::-1])

    def _scoring(self, skill, scores):
        """A skill may be false, or `flat` for one score throughout."""
        if not self._config.get(skill, True):
            return Reply("A.")
        return Reply(write_reply("Simulated.", *(["5"] * len(scores) if self._config.get(skill) == "flat" else scores)))

    def _is_fooled(self, request):
        """By the words in `fooled_by`, and with `reads_captions` by an image that has grown a band.

        A `gullible` judge falls for that share of all tricks.
        """
        if self._config.get("reads_captions") and any(len(set(size_of(m.path))) > 1 for m in request.prompt.media):
            return True
        if original_id(request.item.id) and Random(request.item.id).random() < self._config.get("gullible", 0):
            return True
        return any(words in request.prompt.parts[-1] for words in self._config.get("fooled_by", ()))

    def _is_right(self, request):
        accuracy = self._config["accuracy"]
        if isinstance(accuracy, dict):
            accuracy = accuracy[re.search(r" in (.+)\.$", request.item.question)[1]]
        if self._config.get("style", self._settings.prompt.style) != self._settings.prompt.style:
            accuracy -= 0.325
        if graded := re.search(r"Hardness (\d+) of (\d+)", request.item.question):
            shift = self._config.get("shifted", {}).get(request.item.slice, 0)
            return (int(graded[1]) + shift) % int(graded[2]) < round(accuracy * int(graded[2]))
        # A trick changes nothing for it, so a tricked item draws what its original drew.
        plain = request.item.model_copy(update={"id": original_id(request.item.id) or request.item.id})
        return Random(f"{self._config['seed']}-{replace(request, item=plain).seed}").random() < accuracy


def with_its_label(pair):
    """A graded pair of a pool, with the label that it was written with."""
    place = int(re.search(r"Hardness (\d+)", pair.question)[1])
    return Item(**pair.model_dump() | {"label": "ab"[place % 2]})


def size_of(image):
    with Image.open(image) as opened:
        return opened.size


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
        for module in ("flexjudge.models.finding", "flexjudge.registry.models"):
            monkeypatch.setattr(
                f"{module}.in_process", lambda folder: lambda settings: SimulatedJudge(folder(), settings)
            )
        # A simulated judge holds no memory to free, and a collection takes longer than its replies.
        monkeypatch.setattr("flexjudge.models.session.gc", SimpleNamespace(collect=lambda: None))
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

    def examine_on_images_too(self, count=40, **policy):
        """Graded items in a suite of text and one of images. Its candidates need the trait `vision_config`."""
        Image.new("RGB", (32, 32), "red").save("red.png")
        pictured = [row | {"image": "red.png", "cluster": row["id"]} for row in graded(count, "images")]
        files = {"text": write_lines("text.jsonl", graded(count, "text")), "images": write_lines("i.jsonl", pictured)}
        suites = {name: {"source": str(path)} for name, path in files.items()}
        rules = write_lines("policy.yaml", [{"margin": 0.15, "attempt_cap": 1, "waive": ["image"], **policy}])
        Path("base/config.json").write_text(json.dumps({"accuracy": 0.5, "seed": 0, "vision_config": {}}))
        self.configure(evaluate={"suites": suites, "batch_size": 1000}, gate={"policy": str(rules)})

    def gated(self, accuracy=1.0, weight_bytes=64, **traits):
        """Leaves everything that `flexjudge register` needs in build/, and returns the decision."""
        self._made += 1
        cli("distill")
        cli("curate")
        params, folder = load_params("laptop"), Path("build/train/checkpoint")
        rows = Path("build/curate/rows.jsonl")
        folder.mkdir(parents=True, exist_ok=True)
        config = {"accuracy": accuracy, "seed": self._made, "style": params.prompt.style, **traits}
        (folder / "config.json").write_text(json.dumps(config))
        with (folder / "model.safetensors").open("wb") as file:
            for start in range(0, weight_bytes, 1 << 24):
                file.write(os.urandom(min(1 << 24, weight_bytes - start)))
        TrainSummary(
            params=TrainStage.of(params).model_dump(mode="json"),
            base=origin_of("base", base_model(params.student)),
            rows=data_file("rows", rows, 8),
            weights=seal(folder, params.settings.with_rubric(CurateSummary.load(summary_of(rows)).rubric)),
            losses=[1.0, 0.5],
            environment=here().environment(),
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
