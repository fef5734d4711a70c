"""The tutorial's own commands, in one shell, with the tiny model as the student."""

import json
import re
import shlex
import socket
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.commands import ROOT, read_lines, shell, write_lines
from tests.support.services import eventually, free_port


def shrink(tiny, port):
    """The tiny model knows two colours and no tricks, and must learn the tutorial's wording from nothing."""
    eventually(lambda: socket.create_connection(("127.0.0.1", int(port)))).close()
    for path in Path("data").glob("*/preferences.jsonl"):
        rows = {row["prompt"]: row for row in map(in_red_and_blue, enumerate(read_lines(path)))}
        write_lines(path, rows.values())
    profile, policy = (YAML(typ="safe").load(Path(name)) for name in ("team.yaml", "team-policy.yaml"))
    profile["student"]["model"] = f"{tiny}/base"
    profile["curate"] |= {"rows": 120, "harden": 0, "similarity": None}
    profile["train"] = {"learning_rate": 3e-3, "batch_size": 8, "epochs": 12, "embeddings": True}
    profile["evaluate"]["probes"] = {}
    Path("team.yaml").write_text(json.dumps(profile))
    Path("team-policy.yaml").write_text(json.dumps(policy | {"waive": ["image", "video"], "tricks": {"share": 0}}))


def in_red_and_blue(numbered):
    """The thing that is asked about comes first."""
    number, row = numbered
    asked = re.search(r"is the (\w+)\?", row["prompt"])[1]
    other = next(thing for thing in re.findall(r"the (\w+) is", row["prompt"]) if thing != asked)
    right, wrong = ("red", "blue") if number % 2 else ("blue", "red")
    question = f"Here the {asked} is {right} and the {other} is {row['rejected']}. What color is the {asked}?"
    return {"prompt": question, "chosen": right, "rejected": wrong}


@pytest.mark.slow
def test_the_tutorial_goes_from_a_hosted_judge_to_a_served_verdict(tiny):
    stand_in, server = free_port(), free_port()
    text = (ROOT / "docs/tutorial.md").read_text().replace("8111", str(stand_in)).replace("8000", str(server))
    steps = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    first_use = next(number for number, step in enumerate(steps) if step.startswith("flexjudge import"))
    steps.insert(
        first_use,
        f"PYTHONPATH=$CHECKOUT:$PYTHONPATH {shlex.join([sys.executable, '-m', __name__, str(tiny), str(stand_in)])}\n",
    )
    stop_servers = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
    said = shell("bash", "-ec", stop_servers + "".join(steps), env={"CHECKOUT": str(ROOT)}).out
    reply = json.loads(re.search(r'\{"version".*\}', said)[0])
    assert (reply["version"], reply["verdict"], reply["orders_agree"]) == ("v2", "b", True)
    assert "promote to v2. Replaces the hosted judge" in said


if __name__ == "__main__":
    shrink(*sys.argv[1:])
