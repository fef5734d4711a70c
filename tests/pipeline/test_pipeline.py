"""The whole pipeline on a tiny real model, under KFP's local runner and under DVC."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from flexjudge.params import stages as sections
from flexjudge.params.load import load_params, load_policy
from tests.support.commands import ROOT, cli, read_lines, shell, write_lines
from tests.support.judges import graded
from tests.support.keys import Keyring
from tests.support.tiny import TOO_HOT, install


def reused(result):
    return [line.split()[0] for line in result.err.splitlines() if "earlier result is reused" in line]


@pytest.mark.slow
def test_one_whole_run_registers_a_judge_that_passes_and_a_dry_run_then_finds_it_cached(tiny, embedded):
    def cached(*words):
        return [
            stage for stage, is_cached in cli("run", "--dry-run", "--json", *words).json["cached"].items() if is_cached
        ]

    install(tiny)
    assert cached() == []
    made = cli("run", "--json").json
    assert (made["version"], made["decision"]["decision"]) == (1, "pass")
    (run,) = cli("runs", "--json").json["runs"]
    assert (run["outcome"], run["version"]) == ("succeeded", 1) and "Executing task" in Path(run["log"]).read_text()
    assert cached() == ["distill", "curate", "train"] and cached(*TOO_HOT) == ["distill", "curate"]
    assert not list(Path(".flexjudge/pipelines").rglob("*.safetensors"))
    cli("disk", "--clean")
    assert cached() == cli("runs", "--json").json["runs"] == [] and cli("audit", "v1", "--json").json["ok"]


@pytest.mark.slow
def test_a_run_passes_is_promoted_and_then_blocks_an_overtrained_model(tiny, tmp_path, monkeypatch):
    # KFP rewrites "python3" in arguments, and passes them through a shell.
    awkward = tmp_path / "python3 équipe"
    awkward.mkdir()
    monkeypatch.chdir(awkward)
    install(tiny)

    first = cli("run")
    assert "Passed all" in first.out and "Next: flexjudge promote v1" in first.out and "rule-based" in first.out
    assert "Executing task" not in first.out + first.err
    assert "Executing task" in next(Path(".flexjudge/logs").iterdir()).read_text()
    assert cli("models", "--json").json["champion"] is None

    with monkeypatch.context() as with_keys:
        Keyring("ops", "risk").use(with_keys, "ops")
        policy = load_policy(load_params(None).gate.policy).model_dump(mode="json") | {"approvals": 2}
        waiting = cli("run", "--promote", f"--set=gate.policy={write_lines('two.yaml', [policy])}", code=5)
    assert "Passed all" in waiting.out and "Ask risk to run `flexjudge approve v1`" in " ".join(waiting.out.split())

    again = cli("run", "--promote", "--json")
    assert reused(again) == ["distill", "curate", "train"] and "from 0 new model calls" in again.err
    assert (again.json["version"], again.json["new"], again.json["champion"]) == (1, False, True)

    hot = cli("run", *TOO_HOT, "--promote", code=3)
    assert reused(hot) == ["distill", "curate"]
    assert "regressed: colors against champion v1" in hot.out and "v2 is registered as blocked" in hot.out
    assert "did not pass the gate" in cli("promote", "v2", code=5).err
    listed = cli("models", "--json").json
    assert listed["champion"] == 1 and [version["outcome"] for version in listed["versions"]] == ["pass", "regressed"]

    write_lines("data/train/prompts.jsonl", read_lines("data/train/prompts.jsonl")[4:])
    changed = cli("run", "--json")
    assert reused(changed) == [] and changed.json["version"] == 3

    lineage = cli("audit", "v3", "--json").json["lineage"]
    assert (
        Path(".flexjudge/logs", lineage["kfp_run"] + ".log").exists()
        and lineage["params"]["train"]["learning_rate"] == 1e-4
    )
    assert lineage["distill"]["prompts"]["rows"] == 20


@pytest.mark.slow
def test_a_cached_output_that_was_cut_short_is_made_again(factory, embedded):
    def run_until_curation():
        return cli("run", "--set=curate.rows=5000", code=2)

    factory.examine(graded(120))
    first = run_until_curation()
    assert "but 24 traces" in first.err and reused(run_until_curation()) == ["distill"]
    (traces,) = Path(".flexjudge/pipelines").rglob("traces.jsonl")
    write_lines(traces, read_lines(traces)[:3])
    again = run_until_curation()
    assert "but 24 traces" in again.err and reused(again) == []


@pytest.mark.slow
def test_a_stage_that_fails_gives_its_message_and_exit_code(tiny):
    install(tiny)
    result = cli("run", "--set", "curate.rows=5000", code=2)
    assert "curate.rows is 5,000" in result.err and "Traceback" not in result.err


@pytest.mark.slow
def test_dvc_runs_the_same_stages_and_then_nothing(tiny, embedded):
    install(tiny)
    shell("git", "init", "--quiet")
    cli("init", ".")
    Path("dvc.yaml").write_text(
        Path("dvc.yaml").read_text().replace("deps: [build/curate]", "deps: [build/curate, base]")
    )
    env = {"DVC_SITE_CACHE_DIR": str(Path("site").absolute())}
    assert "Next: flexjudge promote v1" in shell("dvc", "repro", env=env).out
    assert "Running stage" not in shell("dvc", "repro", env=env).out
    metrics = shell("dvc", "metrics", "show", "--json", env=env).json[""]["data"]["build/gate/metrics.json"]["data"]
    assert metrics["passed"] == 1 and metrics["colors/judging/candidate/accuracy"] > 0.9
    assert "loss" in shell("dvc", "plots", "show", "--json", env=env).out
    traces = cli("audit", "v1", "--json").json["lineage"]["curate"]["traces"]
    assert (
        next(Path(".dvc/cache").rglob(traces["dvc_md5"][2:])).read_bytes()
        == Path("build/distill/traces.jsonl").read_bytes()
    )

    shutil.copy("data/train/prompts.jsonl", "elsewhere.jsonl")
    profile = Path("params/laptop.yaml")
    profile.write_text(profile.read_text().replace("data/train/prompts.jsonl", "elsewhere.jsonl"))
    assert "would not notice a change to elsewhere.jsonl" in shell("dvc", "repro", env=env, code=255).err


def test_the_compiled_pipelines_are_current(tmp_path):
    shell(sys.executable, "-m", "pipelines", tmp_path, cwd=ROOT)
    fresh = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*.yaml")}
    assert len(fresh) == 10 and not any("pip install" in text for text in fresh.values())
    assert [name for name, text in fresh.items() if (ROOT / name).read_text() != text] == [], "run `make compile`"


@pytest.fixture
def kfp_tasks():
    return next(YAML().load_all(ROOT / "pipelines/compiled/retrain.yaml"))["components"]["comp-exit-handler-1"]["dag"][
        "tasks"
    ]


def test_dvc_and_kfp_have_the_same_graph(kfp_tasks):
    stages = YAML().load(ROOT / "dvc.yaml")["stages"]
    outs = {
        next(iter(out)) if isinstance(out, dict) else out: name
        for name, stage in stages.items()
        for out in stage["outs"]
    }
    dvc = {name: {outs[dep] for dep in stage["deps"] if dep in outs} for name, stage in stages.items()}
    # KFP's other tasks look things up, fan out ahead of a stage, or end the run. They make no output of a stage.
    makers = {
        name: task
        for name, task in kfp_tasks.items()
        if not name.startswith(("lookup", "begin-attempt", "for-loop", "condition"))
    }
    assert dvc == {name: makers.keys() & task.get("dependentTasks", ()) for name, task in makers.items()}
    for name in ("distill", "curate", "train", "evaluate"):
        stage = getattr(sections, f"{name.title()}Stage").of(load_params("flex-vl-7b", ["distill.stop_early=true"]))
        assert set(stages[name]["params"][0]["params/${profile}.yaml"]) == stage.sections
        assert stages[name]["cmd"].startswith(f"flexjudge {name} ")


def test_tasks_that_depend_on_the_champion_are_never_cached(kfp_tasks):
    cached = {name for name, task in kfp_tasks.items() if task.get("cachingOptions", {}).get("enableCache")}
    assert cached == {"distill", "curate", "train"}


def test_each_task_gets_its_parameters_from_the_graph_around_it():
    for path in (ROOT / "pipelines/compiled").iterdir():
        spec = next(YAML(typ="safe").load_all(path))
        for graph in (part for part in (spec["root"], *spec["components"].values()) if "dag" in part):
            wanted = re.findall(r'"componentInputParameter": "([^"]+)"', json.dumps(graph["dag"]))
            assert set(wanted) <= set(graph["inputDefinitions"]["parameters"]), path.name


@pytest.mark.slow
def test_a_wheel_runs_the_pipeline_outside_the_checkout(tiny, embedded, tmp_path):
    shell("uv", "build", "--wheel", "--out-dir", tmp_path / "dist", ROOT)
    shell(
        "uv", "pip", "install", "--python", sys.executable, "--no-deps", "--target", "site", *Path("dist").glob("*.whl")
    )
    env = {"PYTHONPATH": str(tmp_path / "site")}
    assert shell(sys.executable, "-c", "import flexjudge; print(flexjudge.__file__)", env=env).out.startswith(
        str(tmp_path)
    )
    shell(sys.executable, "-m", "flexjudge", "init", ".", env=env)
    assert Path("dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    install(tiny)
    assert json.loads(shell(sys.executable, "-m", "flexjudge", "run", "--json", env=env).out)["version"] == 1
