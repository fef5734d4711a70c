import json
from pathlib import Path

import pytest

from flexjudge.registry.versions import Registry
from flexjudge.store import read
from tests.support.commands import cli, read_lines, shell
from tests.support.here import here
from tests.support.state import mlflow_of


@pytest.mark.slow
@pytest.mark.repeats("servers")
def test_one_changed_byte_or_a_missing_file_fails_the_audit_and_is_named(each_store, factory):
    factory.champion()
    factory.champion()
    registry = Registry(here(), factory.name)
    store, version = registry.store, registry.find("v2")
    bundles = registry.checkpoint(version), registry.training(version), registry.evidence(version.decision)
    keys = [f"{bundle.key}/{name}" for bundle in bundles for name in store.sizes(bundle.key)]
    keys += [f"releases/{factory.name}/log/{number:06}.jsonl" for number in (1, 2)]
    assert {"model.safetensors", "rows.jsonl", "candidate.jsonl", "decision.json"} <= {Path(key).name for key in keys}
    for key in keys:
        data = read(store, key)
        middle = len(data) // 2
        store.write(key, data[:middle] + bytes([data[middle] ^ 1 if data else 0]) + data[middle + 1 :])
        assert store.uri(key) in " ".join(cli("audit", "v2", "--json", code=5).json["problems"])
        store.delete(key)
        assert store.uri(key) in cli("audit", "v2", code=5).out
        store.write(key, data)
    assert "Intact" in cli("audit", "@champion").out
    store.write(f"{bundles[0].key}/adapter_config.json", b"{}")
    assert "adapter_config.json is not in the manifest" in cli("audit", code=5).out


def test_an_alias_moved_outside_the_gate_fails_the_audit_until_it_is_restored(each_store, factory):
    factory.champion()
    factory.version(0.5)
    with mlflow_of(factory).tracking.client() as client:
        client.set_registered_model_alias(factory.name, "champion", "2")
    assert "moved outside the gate" in cli("audit", code=5).out
    cli("promote", "v1")
    cli("audit")


def test_the_lineage_shows_in_mlflow(each_store, factory):
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    shell(*git, "init", "--quiet")
    shell(*git, "commit", "--quiet", "--allow-empty", "--message=start")
    factory.version()
    with mlflow_of(factory).tracking.client() as client:
        run = client.get_run(mlflow_of(factory).listed(1).run_id)
        files = {
            Path(f.path).name
            for kind in ("lineage", "decisions")
            for d in client.list_artifacts(run.info.run_id, kind)
            for f in client.list_artifacts(run.info.run_id, d.path)
        }
    assert run.info.status == "FINISHED" and run.data.params["curate.rows"] == "8"
    assert run.data.metrics["text/judging/candidate/accuracy"] == 1 and run.data.metrics["train/loss"] == 0.5
    assert run.data.tags["mlflow.source.git.commit"] == shell("git", "rev-parse", "HEAD").out.strip()
    assert run.data.tags["flexjudge.git_dirty"] == "True" and run.data.tags["flexjudge.teacher.name"] == "rules"
    assert {found.dataset.name for found in run.inputs.dataset_inputs} == {"prompts", "traces", "rows", "text"}
    assert {"rows.jsonl", "dropped.jsonl", "candidate.jsonl", "decision.json", "report.html"} <= files


@pytest.mark.usefixtures("embedded")
class TestOnTheEmbeddedStore:
    def test_the_copies_that_mlflow_shows_are_audited_too(self, factory):
        factory.version()
        next(Path(".flexjudge/store/mlflow").rglob("rows.jsonl")).write_text("other")
        assert "rows.jsonl has changed" in cli("audit", "v1", code=5).out

    def test_a_forged_decision_with_fresh_digests_does_not_follow_from_the_replies(self, factory):
        from flexjudge.registry.registration import Gated, record_decision
        from flexjudge.store.bundles import files_in

        version = factory.version(0.4)
        path = Path("build/gate/decision.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"decision": "pass"}))
        registry = Registry(here(), factory.name)
        record_decision(
            registry, registry.find(version), Gated(files_in(Path("build/evaluate")) | files_in(path.parent))
        )
        assert "does not follow from its stored replies" in cli("audit", version, code=5).out
        assert "does not follow" in cli("promote", version, "--override", "hurry", code=5).err

    @pytest.mark.slow
    def test_a_log_with_its_end_cut_off_is_broken(self, factory):
        factory.champion()
        factory.champion()
        for path in Path(".flexjudge/store/releases").rglob("000002*"):
            path.unlink()
        assert "MLflow has seen release 2" in cli("audit", "v1", code=5).out

    @pytest.mark.slow
    def test_two_versions_are_compared_and_a_takedown_finds_its_versions(self, factory):
        factory.champion()
        first = {row["id"] for row in read_lines("build/curate/rows.jsonl")}
        factory.configure(
            distill={"prompts": {"source": "generated:scenes", "limit": 12, "seed": 5}}, teacher={"model": "@champion"}
        )
        factory.version()
        factory.configure(teacher={"model": "rules"})
        factory.version()
        found = cli("audit", "v1", "--against", "v2", "--json").json
        assert found["changed"]["params.distill.prompts.seed"] == [0, 5] and set(found["rows_only_in"][0]) == first

        def uses(query):
            return {
                use["version"]: use["how"] for use in cli("audit", "--trained-on", query, "--json").json["versions"]
            }

        assert uses(min(first)) == {1: "a training row has this id", 2: f"its teacher was {factory.name} v1"}
        assert list(uses(cli("audit", "v3", "--json").json["lineage"]["distill"]["prompts"]["content"][:12])) == [2, 3]
        assert uses("unknown") == {}

    def test_control_codes_in_a_reason_reach_no_page(self, factory):
        cli("promote", factory.version(0.4), "--override=now\x1b[2J")
        for form in ("card", "html", "tree"):
            shown = cli("audit", f"--format={form}").out
            assert "now\ufffd" in shown and "\x1b" not in shown

    def test_exports(self, factory, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_ACTOR", "<img src=x>")
        factory.configure(distill={"prompts": {"source": "generated:scenes", "limit": 12, "licence": "CC0-1.0"}})
        factory.champion()
        statement = cli("audit", "--format", "in-toto").json
        digest = shell("sha256sum", "build/train/checkpoint/model.safetensors").out.split()[0]
        assert {"name": "model.safetensors", "digest": {"sha256": digest}} in statement["subject"]
        assert statement["_type"] == "https://in-toto.io/Statement/v1"
        card = cli("audit", "--format", "card").out
        assert "CC0-1.0" in card and "| 100.0% |" in card and "rule-based" in card
        page = cli("audit", "--format", "html").out
        assert "&lt;img src=x&gt;" in page and "<img" not in page
