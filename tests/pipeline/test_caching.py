"""A cached stage runs again when its own code or its output has changed, and not otherwise."""

from pathlib import Path

import pytest
from kfp.dsl import Dataset

from flexjudge.pipeline import code, plan
from flexjudge.pipeline.kfp.cache import VerifiedCache

FILES = {
    "__init__": "def __getattr__(name):\n    import flexjudge.help",
    "stage": "def run():\n    from flexjudge.parts import helper\n    return ['-m', 'flexjudge.worker']",
    "parts/__init__": "",
    "parts/helper": "import flexjudge.sources.benchmarks\nRATE = 1",
    "sources/__init__": "",
    "sources/benchmarks/__init__": "",
    "sources/benchmarks/listed": "",
    "parts/other": "",
    "worker": "",
    "help": "",
}


def digest(folder, **added):
    for name, text in FILES.items():
        path = Path(folder, "flexjudge", f"{name}.py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n{added.get(name, '')}")
    return code.code_digest("flexjudge.stage", package=Path(folder, "flexjudge").absolute())


def test_only_code_that_a_stage_can_run_is_in_its_key():
    before = digest("before")
    unseen = {name for n, name in enumerate(FILES) if digest(str(n), **{name: "CHANGED = 1"}) == before}
    assert unseen == {"help", "parts/other"}
    assert digest("words", **{"parts/helper": '"""What the rate is."""\n\n# And why.'}) == before


def test_a_training_depends_on_its_worker_and_on_no_command_page_or_check():
    behind = code.modules_behind(*(module for stage in plan._MODULES.values() for module in stage))
    assert not [name for name in behind if name.startswith(("flexjudge.cli", "flexjudge.server"))]
    upstream = (plan.DistillStage, plan.CurateStage, plan.TrainStage)
    behind = code.modules_behind(*(module for stage in upstream for module in plan._MODULES[stage]))
    assert {"flexjudge.training.worker", "flexjudge.sources.benchmarks.judgelm", "flexjudge.judge.prompts"} <= behind
    assert not [name for name in behind if name.startswith(("flexjudge.gate", "flexjudge.pages", "flexjudge.uses"))]


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_text("ro"), Path.unlink, lambda path: path.with_name("more").touch()]
)
def test_an_output_that_has_changed_is_not_taken_from_the_cache(workspace, damage):
    rows, cache = workspace / "rows/images/1", VerifiedCache(str(workspace / "cache"))
    rows.parent.mkdir(parents=True)
    rows.write_text("rows")
    cache.put("key", {"rows": Dataset(name="rows", uri=str(workspace / "rows")), "weights": "abc"})
    assert cache.get("key").keys() == {"rows", "weights"}
    damage(rows)
    assert cache.get("key") is None
