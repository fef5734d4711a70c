from pathlib import Path

import pytest
from ruamel.yaml import YAML

from flexjudge.errors import InputError
from flexjudge.params.profile import ModelParams
from flexjudge.workspace.tracked import require_pinned
from tests.support.commands import cli, shell

pytestmark = pytest.mark.slow

HOSTED = ModelParams(model="http://teacher.invalid/v1")


def test_dvc_may_cache_an_endpoints_replies_only_under_a_revision(monkeypatch):
    cli("init", ".")
    Path("dvc.yaml").write_text("stages: {cached: {cmd: a}, fresh: {cmd: b, always_changed: true}}")
    require_pinned(HOSTED, "teacher")
    monkeypatch.setenv("DVC_STAGE", "fresh")
    require_pinned(HOSTED, "teacher")
    monkeypatch.setenv("DVC_STAGE", "cached")
    require_pinned(HOSTED.model_copy(update={"revision": "march"}), "teacher")
    with pytest.raises(InputError, match=r"teacher\.revision"):
        require_pinned(HOSTED, "teacher")


def test_dvc_distills_again_after_a_change_to_a_template_or_to_the_quota(monkeypatch):
    def distills():
        done = shell("dvc", "repro", "distill")
        return "Running stage" in done.out

    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(Path("site").absolute()))
    cli("init", ".")
    template = Path("data/train/teacher.txt")
    template.write_text("{question} {response_a} {response_b}")
    profile = YAML().load(Path("params/laptop.yaml"))
    profile["teacher"]["template"], profile["distill"]["prompts"]["limit"] = str(template), 2
    YAML().dump(profile, Path("params/laptop.yaml"))
    assert distills()
    template.write_text("Which is better? {question} {response_a} {response_b}")
    assert distills() and "Which is better?" in Path("build/distill/traces.summary.json").read_text()
    profile["curate"]["rows"] = 2
    YAML().dump(profile, Path("params/laptop.yaml"))
    assert "curate" in shell("dvc", "status", "distill").out


def test_distill_refuses_a_template_or_a_section_that_dvc_does_not_watch(monkeypatch):
    cli("init", ".")
    monkeypatch.setenv("DVC_STAGE", "distill")
    Path("teacher.txt").write_text("{question} {response_a} {response_b}")
    for key in ("teacher.template", "prompt.template"):
        assert "would not notice a change to teacher.txt" in cli("distill", f"--set={key}=teacher.txt", code=2).err
    Path("dvc.yaml").write_text(Path("dvc.yaml").read_text().replace(", student, curate, evaluate]", "]"))
    said = cli("distill", "--set=distill.stop_early=true", code=2).err
    assert "add curate, evaluate, student to the params of the stage distill" in said
