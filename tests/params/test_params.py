import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from flexjudge.errors import InputError
from flexjudge.params.load import BUNDLED, load_params, load_policy
from flexjudge.params.policy import Policy
from flexjudge.params.stages import CurateStage, DistillStage
from flexjudge.release.opening import load_judge
from tests.support.commands import cli, shell, write_lines
from tests.support.here import here


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "train.learning_rte=1"], 'train: unknown key "learning_rte". Did you mean learning_rate?'),
        (["--set", "train.learning_rate=fast"], 'train.learning_rate "fast" is not valid'),
        (["--set", "train.learning_rate=.nan"], "train.learning_rate nan is not valid"),
        (["--set", "train.schedule=steps"], "is not one of linear, cosine"),
        (["--set", "train"], "expected dotted.key=value"),
        (["--profile", "lapto"], "Did you mean laptop?"),
        (["--profile", "absent.yaml"], "absent.yaml: No such file"),
        (["--set", "gate.policy=strict"], 'no policy "strict"'),
        (["--set", "distill.prompts.source=absent.csv"], "absent.csv: No such file"),
        (["--set", "evaluate.suites.images.source=generated:imgs"], "Did you mean images?"),
        (["--set", "evaluate.suites.text.needs_media=true"], "has no media"),
        (["--set", "student.model=./absent"], "There is no folder ./absent"),
    ],
)
def test_bad_input_gets_one_message_before_anything_runs(words, message):
    result = cli("run", *words, code=2)
    assert message in result.err and len(result.err.splitlines()) == 1
    assert not Path(".flexjudge/logs").exists()


def test_a_broken_image_is_found_before_training():
    Path("broken.png").write_text("not an image")
    write_lines(
        "s.jsonl", [{"question": "q", "response_a": "a", "response_b": "b", "label": "a", "image": "broken.png"}]
    )
    assert (
        "broken.png cannot be read as an image"
        in cli("run", "--set", "evaluate.suites.images.source=s.jsonl", code=2).err
    )


def test_a_secret_in_a_url_is_refused_without_being_repeated():
    result = cli("run", "--set", "teacher.model=https://me:hunter2@example.invalid/v1", "--json", code=2)
    assert "FLEXJUDGE_API_KEY" in result.json["error"] and "hunter2" not in result.out + result.err


def test_a_profile_as_people_save_it():
    text = (BUNDLED / "params/laptop.yaml").read_text().replace("1.0e-4", "1e-4").replace("train:", "Train:")
    Path("mon profil é.yaml").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert load_params("mon profil é.yaml") == load_params("laptop")


@pytest.mark.parametrize(
    ("text", "message"), [("a: 1\na: 2", "line 2"), ("a: " + "[" * 5000, "not valid YAML"), ("", "key: value")]
)
def test_broken_yaml_is_named(text, message):
    Path("p.yaml").write_text(text)
    assert message in cli("run", "--profile", "p.yaml", code=2).err


def test_overrides_are_typed_and_can_remove_a_suite():
    params = load_params("laptop", ["train.learning_rate=1e-5", "evaluate.suites.text=null", "teacher.model=@champion"])
    assert (params.train.learning_rate, list(params.evaluate.suites), params.teacher.model) == (
        1e-5,
        ["images", "videos"],
        "@champion",
    )
    with pytest.raises(ValidationError):
        params.train.learning_rate = 1


def test_a_stage_cannot_read_a_section_that_does_not_rerun_it():
    params = load_params("laptop")
    own = CurateStage.model_validate(CurateStage.of(params).model_dump(mode="json"))
    assert own.curate == params.curate and not hasattr(own, "train")
    assert DistillStage.of(params).quota is None
    assert DistillStage.of(load_params("laptop", ["distill.stop_early=true"])).quota == own


def test_the_default_policy_file_spells_out_the_defaults():
    assert load_policy("default") == Policy()


def test_init_keeps_what_is_there():
    Path("w/params").mkdir(parents=True)
    Path("w/params/laptop.yaml").write_text("mine")
    assert "dvc.yaml" in cli("init", "w", "--json").json["written"]
    assert Path("w/params/laptop.yaml").read_text() == "mine"


@pytest.mark.parametrize("words", ["--help", "score j.jsonl", "gate --candidate j.jsonl --reference k.jsonl --out r"])
def test_light_commands_load_no_heavy_package(words):
    for name in ("j.jsonl", "k.jsonl"):
        write_lines(name, [{"suite": "s", "item": 1, "label": "a", "verdict": "a"}])
    result = shell(sys.executable, "-X", "importtime", "-m", "flexjudge", *words.split(), code=None)
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert result.code in (0, 4) and "typer" in loaded
    assert not loaded & {"torch", "vllm", "kfp", "mlflow", "transformers", "PIL", "boto3", "openai"}


def test_setting_one_of_the_teachers_decoding_keys_leaves_its_temperature():
    assert load_params("laptop", ["teacher.decoding.max_new_tokens=48"]).teacher.decoding.temperature == 0.1


def test_a_password_with_a_hash_in_it_stays_out_of_a_profile():
    with pytest.raises(InputError, match="no user name, password") as error:
        load_params("laptop", ["teacher.model=http://me:pa#ss@host/v1"])
    assert "ss@" not in str(error.value)
    assert load_params("laptop", ["teacher.model=http://host/v1#judge@2031"]).teacher.model.endswith("@2031")


def test_an_emoji_that_json_escaped_is_whole_and_half_of_one_is_refused():
    assert load_params("laptop", [r'distill.prompts.rubric="ok \ud83d\udc4d"']).distill.prompts.rubric == "ok 👍"
    with pytest.raises(InputError, match="rubric is not valid YAML"):
        load_params("laptop", [r'distill.prompts.rubric="ok \ud83d"'])


def test_another_judges_settings_need_not_fit_the_default_profiles():
    sets = ["prompt.answer=choice", "prompt.verdicts=brackets", "registry.name=ours"]
    with pytest.raises(InputError):
        load_params(None, sets)
    _, params = load_judge(here(), "http://127.0.0.1:9/v1#theirs", None, sets)
    assert (params.prompt.verdicts, params.judge.precision, params.registry.name) == ("brackets", "float", "ours")
