"""Blocks, attempts and lineage follow the tensors."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from flexjudge.store.tensors import tensors_in
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint
from tests.support.judges import graded
from tests.support.state import copies_of_weights

A, B = np.arange(600_000, dtype=np.float32), np.ones((3, 5), dtype=np.float16)


def model(name, shards, accuracy=None):
    Path(name).mkdir()
    for file, tensors in shards.items():
        save_file(tensors, f"{name}/{file}.safetensors", {"saved as": name})
    write_lines(f"{name}/config.json", [{"accuracy": accuracy, "seed": 7}])
    return Path(name)


def test_the_digest_is_of_the_tensors_alone():
    digest = tensors_in(model("one", {"model": {"a": A, "b": B}}))
    assert tensors_in(model("resharded", {"first": {"wrapped.b": B}, "second": {"a": A, "tied": A.copy()}})) == digest
    changed = A.copy()
    changed[-1] += 1
    assert tensors_in(model("changed", {"model": {"a": changed, "b": B}})) != digest
    assert tensors_in(model("fewer", {"model": {"a": A}})) != digest


@pytest.mark.usefixtures("embedded")
class TestInTheRegistry:
    @pytest.fixture
    def blocked(self, factory):
        """v2 fails on a suite that is then taken out of the profile."""
        factory.examine(graded(120, "old"), policy="laptop")
        factory.champion()
        model("theirs", {"model": {"a": A, "b": B}}, {"old": 1.0, "new": 0.5})
        suite = json.dumps({"source": str(write_lines("new.jsonl", graded(120, "new")))})
        cli("import", "theirs", "--profile=laptop", f"--set=evaluate.suites.new={suite}", code=3)

    @pytest.mark.slow
    @pytest.mark.parametrize("how", ["settings", "shards", "freed"])
    def test_the_same_tensors_keep_the_bar_that_blocked_them(self, blocked, how):
        words = ["theirs", "--set=judge.decoding.max_new_tokens=4095"]
        if how == "shards":
            words = [model("again", {"x": {"a": A}, "y": {"renamed": B}}, {"old": 1.0, "new": 0.5})]
        if how == "freed":
            cli("disk", "--free=v2")
        made = cli("import", *words, "--profile=laptop", "--json").json
        assert (made["version"], made["decision"]["attempt"]) == (3, 2)
        refusal = cli("promote", "v3", code=5).err
        assert "v2, with the same tensors, was blocked as regressed: it was not gated on new" in refusal
        assert "v2: regressed" in cli("audit", "v3").out and "v3: pass" in cli("audit", "v2").out

    @pytest.mark.slow
    def test_a_hosted_model_keeps_its_block_under_another_prompt_and_not_under_another_revision(self, factory):
        with endpoint(lambda _: completion("<answer>A</answer>")) as url:
            cli("import", url, "--revision=june", "--profile=laptop", code=3)
            for words, same in ((["--set=prompt.answer=choice"], [1]), (["--revision=july"], [])):
                made = cli("import", "v1", *words, "--json", code=3).json
                audit = cli("audit", f"v{made['version']}", "--json").json
                assert [other["version"] for other in audit["same_tensors"]] == same
                assert made["decision"]["attempt"] == 1 + len(same)

    def test_new_settings_for_a_first_judge_are_a_further_attempt(self, factory):
        factory.version(0.5)
        for attempt in (2, 3):
            made = cli("import", "v1", f"--set=judge.decoding.max_new_tokens=9{attempt}", "--json", code=None).json
            assert made["decision"]["attempt"] == attempt
        assert cli("gate", "v2", "--json", code=None).json["attempt"] == 2 and factory.gated()["attempt"] == 1

    @pytest.mark.slow
    @pytest.mark.parametrize("how", ["name", "folder"])
    def test_lineage_and_licences_follow_to_another_registered_model(self, factory, how):
        factory.configure(distill={"prompts": {"source": "generated:scenes", "limit": 12, "licence": "CC-BY-NC-4.0"}})
        factory.champion()
        source = f"{factory.name}/v1" if how == "name" else shutil.copytree("build/train/checkpoint", "copy")
        other = f"{factory.name}-production"
        production = f"--set=registry.name={other}"
        assert cli("import", source, production, "--json").json["version"] == 1 and copies_of_weights() == 1
        cli("promote", "v1", production)
        assert "CC-BY-NC-4.0" in cli("audit", "--format=card", production).out
        assert f"it has the tensors of {factory.name}/v1" in cli("audit", production).out
        uses = cli("audit", "--trained-on", read_lines("build/curate/rows.jsonl")[0]["id"], "--json").json["versions"]
        assert {(use["name"], use["champion"]) for use in uses} == {(factory.name, True), (other, True)}
        cli("audit")
        assert 'has no version "v7"' in cli("import", f"{factory.name}/v7", production, code=2).err
