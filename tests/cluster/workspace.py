"""A team's workspace around the tiny model, with its data in a DVC remote and a registry name of its own."""

import json
import os
import shutil
import sys
import uuid
from base64 import b64encode
from random import Random

from flexjudge.sources.synthetic import known_pair
from tests.cluster.site import PATIENCE
from tests.support import tiny
from tests.support.commands import read_lines, shell, write_lines
from tests.support.here import here

SERVICE = "flexjudge-test"
# A sweep gates on half of a suite, and its largest trial has 4,000 rows.
PICTURES, MANY_PROMPTS = 96, 4400


class Workspace:
    def __init__(self, folder, template, site, secret):
        self.folder, self.name, self._site = folder, f"flexjudge-test-{uuid.uuid4().hex[:8]}", site
        self.variables = {"DVC_SITE_CACHE_DIR": str(folder / ".git/dvc-site")}
        self.shell("git", "init", "--quiet", "--initial-branch=main")
        self.flexjudge("init", ".")
        shutil.copytree(template, folder, dirs_exist_ok=True)
        params = profile(site, self.name, secret, gpus=min(len(site.gpu_nodes()), 1))
        (folder / "params/laptop.yaml").write_text(json.dumps(params, indent=1))
        self.shell("dvc", "remote", "add", "--default", "data", f"{os.environ['FLEXJUDGE_STORE']}/tests/data")
        self.shell("dvc", "remote", "modify", "data", "verify", "true")
        self.push()

    def shell(self, *words, **options):
        return shell(*words, cwd=self.folder, env=self.variables, timeout=PATIENCE, **options)

    def flexjudge(self, *words, **options):
        return self.shell(sys.executable, "-m", "flexjudge", *words, **options)

    def submit(self, *words, code=0):
        """Returns KFP's id of the run, once it has ended with that code."""
        return self.flexjudge("submit", "--wait", "--json", *words, code=code).json["id"]

    def audit(self, model, *words):
        """Of the registry alone. The service's name is shared with the other files' tests."""
        return self.flexjudge("audit", model, "--json", "--set=serving.namespace=null", *words).json

    def served(self):
        return self._site.get("inferenceservice", SERVICE, namespace=self._site.serving_namespace)

    def answer(self):
        """The InferenceService's verdict on a red picture, with the version that gave it."""
        picture = b64encode((self.folder / "data/suites/0.png").read_bytes()).decode()
        pair = {"question": tiny.QUESTION, "response_a": "blue", "response_b": "red"}
        address = self.served()["status"]["address"]["url"]
        return self._site.post(f"{address}/v1/compare", pair | {"image": f"data:image/png;base64,{picture}"})

    def push(self):
        self.shell("dvc", "add", "data/train", "data/suites", "base")
        self.shell("dvc", "push")
        self.shell("git", "add", ".")
        self.shell("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Data")

    def drop_prompts(self, count):
        prompts = self.folder / "data/train/prompts.jsonl"
        write_lines(prompts, read_lines(prompts)[count:])
        self.push()


def profile(site, name, secret, gpus):
    cluster = {"namespace": site.namespace, "images": site.images, "secret": secret, "experiment": SERVICE}
    cluster |= {"gpus": dict.fromkeys(("teacher", "train", "judge"), gpus), "cpu": "500m", "memory": "4Gi"}
    serving = {"namespace": site.serving_namespace, "name": SERVICE, "mode": "standard"}
    serving |= {"gpus": 0, "cpu": "500m", "memory": "4Gi"}
    return tiny.PROFILE | {"registry": {"name": name}, "cluster": cluster, "serving": serving}


def build_template(folder):
    # A release must get this pair right.
    tiny.build(folder, also=[known_pair(here(), sees=True)])
    suites, rng = folder / "data/suites", Random(1)
    write_lines(suites / "colors.jsonl", ({**tiny.pair(n), "image": f"{n}.png"} for n in range(PICTURES)))
    for n in range(PICTURES):
        tiny.picture(n, rng).save(suites / f"{n}.png")
    write_lines(folder / "data/train/many.jsonl", (tiny.pair(n, told=True) for n in range(MANY_PROMPTS)))
    asked = ({"id": n, "question": tiny.QUESTION, "image": f"{n}.png"} for n in range(8))
    write_lines(suites / "asked.jsonl", asked)
