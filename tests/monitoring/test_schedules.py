"""The CronJob and the GitHub workflow. Their scripts run in a real shell, and note the commands that they start."""

import json
import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.cli.test_help import COMMANDS
from tests.support.commands import ROOT, shell, write_lines
from tests.support.overlays import applied
from tests.support.services import needs_services

SETTINGS, CRON_JOB = YAML(typ="safe").load_all(ROOT / "manifests/components/monitor/cronjob.yaml")
POD = CRON_JOB["spec"]["jobTemplate"]["spec"]["template"]["spec"]
JOBS = YAML(typ="safe").load(ROOT / "examples/github-actions/judge.yaml")["jobs"]
SCRIPTS = {container["name"]: container["command"] for container in POD["initContainers"] + POD["containers"]} | {
    f"{name} on GitHub": ["bash", "-ec", job["steps"][-1]["run"]] for name, job in JOBS.items()
}


def started(script, code=0, **variables):
    """The flexjudge command that the script ran, as the real one parses it. That command exits with `code`."""
    Path("bin").mkdir(exist_ok=True)
    Path("bin/flexjudge").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > words\nexit {code}\n')
    Path("bin/flexjudge").chmod(0o755)
    Path("words").write_text("")
    Path("images.json").write_text(json.dumps({}))
    path = f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}"
    shell(*SCRIPTS[script], code=code, env=SETTINGS["data"] | {"PATH": path, "SUBMITTED": "submitted"} | variables)
    if not (words := Path("words").read_text().splitlines()):
        return None, {}
    return words[0], COMMANDS[words[0]].make_context(words[0], words[1:]).params


@pytest.mark.parametrize("script", ["monitor", "monitor on GitHub"])
def test_an_alarm_fails_the_job_and_labels_are_read_where_there_are_some(script):
    command, given = started(script, code=3)
    assert command == "monitor" and given["labels"] is None
    write_lines("our labels.jsonl", [])
    assert str(started(script, LABELS="our labels.jsonl")[1]["labels"]) == "our labels.jsonl"


def test_the_other_scripts_start_commands_that_parse():
    command, given = started("checkout")
    assert command == "checkout" and given["data_rev"] == "main"
    assert {container["workingDir"] for container in POD["containers"]} == {f"/work/{given['folder']}"}
    assert started("retrain on GitHub")[0] == "submit"


def test_the_cron_job_retrains_once_for_new_data_and_not_for_labels_on_traffic():
    def lands(name, content):
        write_lines(name, [content])
        shell("git", "add", name)

    shell("git", "init", "--quiet")
    lands("data/train.dvc", 1)
    assert [started("retrain")[0] for _ in range(2)] == ["submit", None]
    lands("data/labels/traffic.csv", 1)
    assert started("retrain")[0] is None
    lands("data/suites/tickets.csv.dvc", 1)
    assert [started("retrain", code)[0] for code in (1, 0, 0)] == ["submit", "submit", None]


@needs_services
def test_the_cron_job_passes_strict_validation_and_gets_the_overlays_image(kubectl):
    _, objects = applied(kubectl, "existing", components=["monitor"])
    (job,) = (found for found in objects if found["kind"] == "CronJob")
    pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert {each["image"] for each in pod["initContainers"] + pod["containers"]} == {
        "registry.example/team/flexjudge-ops"
    }
