"""Run with the second release's own code and test support on the path, to write its state into the current folder.

v1 is hosted, and its endpoint is gone. v2 is trained. v3 is imported, released and rolled back. v4 is imported, and
blocked on a suite that was then dropped. v5 is blocked, and freed where the store allows. v6 is blocked, and is the
champion by override.
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.support.commands import cli, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.judges import Factory, graded


def reply(request):
    number = int(re.search(r"Hardness (\d+)", text := text_of(request))[1])
    x_is_first = bool(re.search("^(One: x|Two: y)$", text, re.MULTILINE))
    return completion("[[A]]" if (x_is_first == (number % 2 == 0)) == (number < 108) else "[[B]]")


def folder(name, accuracy, seed):
    write_lines(f"{name}/config.json", [{"accuracy": accuracy, "seed": seed}])
    save_file({"a": np.full(9, seed), "b": np.arange(seed)}, f"{name}/model.safetensors")
    return name


factory = Factory(pytest.MonkeyPatch())
factory.examine(graded(120, "old"), policy="laptop")
Path("prompt.txt").write_text("{question}\nOne: {response_a}\nTwo: {response_b}")
with endpoint(reply) as url:
    words = "--set=prompt.template=prompt.txt", "--set=prompt.verdicts=brackets", "--set=judge.decoding.temperature=0"
    cli("import", url, "--revision=june", *words)
cli("promote", "v1")
factory.champion(0.9)
cli("import", folder("good", 0.95, 30), "--profile=laptop")
cli("promote", "v3")
cli("rollback", "--reason=too slow")
suite = json.dumps({"source": str(write_lines("new.jsonl", graded(120, "new")))})
cli(
    "import",
    folder("narrow", {"old": 1.0, "new": 0.5}, 40),
    "--profile=laptop",
    f"--set=evaluate.suites.new={suite}",
    code=3,
)
factory.version(0.4)
if "FLEXJUDGE_STORE" not in os.environ:
    cli("disk", "--free=v5")
cli("promote", factory.version(0.6), "--override=a drill")
shown = {"profile": factory.profile, "models": cli("models", "--json").json}
shown["audits"] = [cli("audit", f"v{number}", "--json").json for number in range(1, 7)]
Path("shown.json").write_text(json.dumps(shown))
