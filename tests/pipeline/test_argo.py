"""The WorkflowTemplate for clusters with no KFP. `make test-cluster` runs it."""

import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.cluster.test_argo import arguments
from tests.support.commands import ROOT, shell, write_lines
from tests.support.task_pods import IMAGES


def load(path):
    return YAML(typ="safe").load(ROOT / path)


SPEC = load("manifests/components/argo/template.yaml")["spec"]
TEMPLATES = {template["name"]: template for template in SPEC["templates"]}


def test_the_workflow_runs_the_commands_of_dvc_yaml_in_their_order():
    first, *steps = (TEMPLATES[step["template"]] for (step,) in TEMPLATES[SPEC["entrypoint"]]["steps"])
    commands = [(step["name"], step["container"]["command"]) for step in steps]
    stages = load("dvc.yaml")["stages"].items()
    profile = "{{workflow.parameters.profile}}"
    assert commands == [(name, shlex.split(stage["cmd"].replace("${profile}", profile))) for name, stage in stages]
    assert {step["container"]["workingDir"] for step in steps} == {first["container"]["args"][-1]}


def test_only_the_stages_that_run_a_model_ask_for_gpus():
    asking = {name for name, template in TEMPLATES.items() if "accelerator" in template.get("podSpecPatch", "")}
    tolerating = {name for name, template in TEMPLATES.items() if "tolerations" in template}
    assert asking == tolerating == {"distill", "train", "evaluate"}


def test_each_stage_that_runs_a_model_has_its_roles_amounts_and_every_stage_a_number_of_threads():
    declared = {parameter["name"] for parameter in SPEC["arguments"]["parameters"]}
    for stage, role in {"distill": "teacher", "train": "train", "evaluate": "judge"}.items():
        given = {parameter["name"]: parameter["value"] for parameter in TEMPLATES[stage]["inputs"]["parameters"]}
        for amount in ("gpus", "cpu", "memory"):
            assert given[amount] == f"{{{{workflow.parameters.{role}-{amount}}}}}" and f"{role}-{amount}" in declared
            assert f"inputs.parameters.{amount}" in TEMPLATES[stage]["podSpecPatch"]
    for stage in load("dvc.yaml")["stages"]:
        assert "OMP_NUM_THREADS" in (variable["name"] for variable in TEMPLATES[stage]["container"]["env"])


def test_the_clusters_tests_set_only_what_the_template_has_and_every_size():
    """Argo takes an argument of any name, and would start pods of the 7B profile's size, which wait for a node."""
    declared = {parameter["name"] for parameter in SPEC["arguments"]["parameters"]}
    given = set(arguments("repository", "profile", 0, IMAGES))
    assert {name for name in declared if name.endswith(("gpus", "cpu", "memory"))} <= given <= declared


def test_each_stage_is_retried_as_it_is_under_kfp():
    defaults = YAML(typ="safe").load(load("manifests/argo-retries.yaml")["data"]["workflowDefaults"])
    under_kfp = defaults["spec"]["templateDefaults"]["retryStrategy"]
    assert all(TEMPLATES[name]["retryStrategy"] == under_kfp for name in load("dvc.yaml")["stages"])


def test_the_schedule_starts_the_template_and_never_twice_at_once():
    schedule, template = (load(f"manifests/components/argo/{name}.yaml") for name in ("schedule", "template"))
    assert schedule["spec"]["workflowSpec"]["workflowTemplateRef"]["name"] == template["metadata"]["name"]
    assert schedule["spec"]["concurrencyPolicy"] == "Forbid"


@pytest.mark.parametrize(
    ("made", "stays"),
    [(["curate/rows"], False), (["train/checkpoint/w"], True), (["train/checkpoint/w", "version.json"], False)],
)
def test_a_checkout_stays_only_while_it_has_the_only_copy_of_trained_weights(made, stays):
    for name in made:
        write_lines(f"checkout/build/{name}", [])
    shell(*TEMPLATES[SPEC["onExit"]]["container"]["command"][:-1], "checkout")
    assert Path("checkout").exists() == stays
