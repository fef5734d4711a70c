import hashlib
import json
import os
import shutil
import sys
from itertools import count
from pathlib import Path

import pytest

from flexjudge.errors import RefusedError
from flexjudge.evaluation.exhibits import exhibit
from flexjudge.params.load import load_params
from flexjudge.params.stages import PreferenceStage
from flexjudge.records.environment import data_file
from flexjudge.records.erasures import Erasure, Footprint
from flexjudge.records.items import Question
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import PreferenceSummary, TrainSummary
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.versions import Registry
from flexjudge.stages.preferences import register_policy
from flexjudge.store import read
from flexjudge.store.workspace import HOME_MARK, store_at
from tests.support import personal
from tests.support.commands import ROOT, cli, shell, write_lines
from tests.support.here import here
from tests.support.judges import Factory, SimulatedJudge, graded
from tests.support.keys import Keyring
from tests.support.personal import BYSTANDER, CASE, CUSTOMER, PATIENT, PROMPT
from tests.support.processes import killed_before
from tests.support.services import needs_services
from tests.support.state import contents, entry_in, mlflow_down, write_entry

BECAUSE = "--reason=request 41"
everywhere = pytest.mark.parametrize("where", ["folder", pytest.param("s3", marks=[needs_services, pytest.mark.slow])])


@pytest.fixture
def people(factory, build_once, empty_database, monkeypatch, request):
    """Gives the factory, in the workspace that `personal.build` makes: by today's code, or by a commit's."""
    personal.quote_the_question(monkeypatch)

    def write(folder, commit):
        if commit:
            code = request.getfixturevalue("code_of")(commit)
            path = {"PYTHONPATH": f"{code}/src{os.pathsep}{code}"}
            shell(sys.executable, "-P", ROOT / "tests/support/personal.py", cwd=folder, env=path)
            return
        with monkeypatch.context() as patches:
            patches.chdir(folder)
            shutil.copy(empty_database, here().home)
            personal.build(Factory(patches))

    def state(where="folder", commit=None):
        if where == "s3":
            request.getfixturevalue("servers")
            write(Path(), commit)
        else:
            built = build_once(f"people-{commit}", lambda folder: write(folder, commit))
            shutil.copytree(built, Path(), dirs_exist_ok=True)
        factory.profile, factory._made = json.loads(Path("profile.json").read_text()), 50
        factory.name = factory.profile["registry"]["name"]
        return factory

    return state


def every_file():
    """All of the home, and on S3 the store with the artifacts of this registry's runs."""
    files = {str(name): data for name, data in contents(here().home).items()}
    if not here().store.path(""):
        from mlflow import MlflowClient

        bucket, name = store_at("s3://judges"), json.loads(Path("profile.json").read_text())["registry"]["name"]
        runs = [f"mlflow/{version.run_id}" for version in MlflowClient().search_model_versions(f"name = '{name}'")]
        uris = [MlflowClient().get_run(run.partition("/")[2]).info.artifact_uri for run in runs]
        for folder in (uri.removeprefix("s3://judges/") for uri in (here().store_location, *uris)):
            files |= {f"{folder}/{key}": read(bucket, f"{folder}/{key}") for key in bucket.sizes(folder)}
    return files


def holders(*traces):
    traces = [trace.encode() if isinstance(trace, str) else trace for trace in traces]
    return sorted(name for name, data in every_file().items() if any(trace in data for trace in traces))


def thumbnail_of(image):
    return exhibit("", Question(question="?", image=image)).media[0].data


def traces_of_the_patient():
    row = personal.suite_rows()[7]
    texts = [row[field].removesuffix(PATIENT) for field in ("question", "response_a", "response_b")]
    return PATIENT, *texts, Path("7.png").read_bytes(), thumbnail_of("7.png")


def stored(factory, version, name):
    registry = Registry(here(), factory.name)
    return f"{registry.evidence(registry.find(version).decision).key}/{name}"


def problems(version):
    return " ".join(cli("audit", version, "--json", code=5).json["problems"])


@everywhere
@pytest.mark.parametrize("commit", [None, *(pytest.param(number, marks=pytest.mark.slow) for number in (1, 2))])
@pytest.mark.repeats("1-s3")
def test_no_byte_of_an_erased_item_is_left_and_releases_go_on(people, where, commit):
    factory = people(where, commit)
    assert any("report.html" in name and "mlflow" in name for name in holders(thumbnail_of("7.png")))
    assert any("replies" in name for name in holders(PATIENT)) and holders(CUSTOMER)
    others = [name for name in holders(BYSTANDER) if "decisions/" in name and "cache/" not in name]

    assert cli("erase", CASE, BECAUSE, "--json").json["trained_on"] == []
    trained = cli("erase", PROMPT, "--reason=request 42", "--json").json["trained_on"]
    assert [(use["version"], use["champion"]) for use in trained] == [(1, True), (2, False)]
    assert holders(CUSTOMER, *traces_of_the_patient()) == []
    assert set(others) <= set(holders(BYSTANDER))

    for version in ("v1", "v2"):
        shown = cli("audit", version).out
        assert "Intact" in shown and "because: request 41" in shown and "because: request 42" in shown
    assert len(cli("audit", "--trained-on", PROMPT, "--json").json["versions"]) == 2
    write_lines("photos.jsonl", [row for row in personal.suite_rows() if row["id"] != CASE])
    cli("gate", "v2")
    cli("promote", "v2")
    cli("rollback")
    copy = cli("import", f"{factory.name}/v1", "--set=registry.name=" + f"{factory.name}-copy", "--json").json
    cli("audit", f"v{copy['version']}", f"--set=registry.name={factory.name}-copy")
    assert holders(CUSTOMER, *traces_of_the_patient()) == []


def test_a_version_that_passed_before_is_promoted_and_the_other_replies_are_still_cached(people):
    people()
    cli("erase", CASE, BECAUSE)
    SimulatedJudge.calls = 0
    cli("evaluate", "v1", "--out=again.jsonl")
    assert SimulatedJudge.calls == 0
    cli("promote", "v2")


@pytest.mark.slow
def test_an_erased_item_that_is_still_in_the_users_files_does_not_come_back(people):
    factory = people()
    cli("erase", CASE, BECAUSE)
    cli("erase", PROMPT, BECAUSE)
    assert "holds the erased item" in cli("register", code=5).err
    assert "holds the erased item" in cli("curate", code=5).err
    assert "leaving out" in cli("distill").err
    factory.configure(curate=factory.profile["curate"] | {"rows": 6})
    cli("promote", factory.version())
    assert holders(CUSTOMER, *traces_of_the_patient()) == []


def test_an_item_that_no_version_had_does_not_come_back_either(people):
    people()
    write_lines("new.jsonl", [personal.pair("private", 0, "Nightingale"), personal.pair("other", 1, BYSTANDER)])
    cli("evaluate", "v1", "--suite=new.jsonl")
    assert holders("Nightingale")
    cli("erase", "private", BECAUSE)
    assert "leaving out" in cli("evaluate", "v1", "--suite=new.jsonl").err
    assert "leaving out" in cli("distill", "--set=distill.prompts.source=new.jsonl", "--set=curate.rows=1").err
    assert holders("Nightingale") == []


def test_a_policy_that_was_tuned_on_an_erased_prompt_is_named_and_no_other_is_registered(people):
    people()
    trained = TrainSummary.load(summary_of(checkpoint := Path("build/train/checkpoint")))
    asked = [{"role": "user", "content": CUSTOMER}]
    rows = write_lines("preferred.jsonl", [{"id": PROMPT, "prompt": asked, "chosen": asked, "rejected": asked}])
    data = data_file("preferences", rows, 1)
    made = {"judge": trained.base, "policy": trained.base, "prompts": data, "rows": data, "dropped": {}}
    PreferenceSummary(registry="judge", environment=trained.environment, **made).save(summary_of(rows))
    trained.model_copy(update={"rows": data}).save(summary_of(checkpoint))

    def register_as(name):
        wanted = {"name": name, "policy": {"model": "base"}, "prompts": {"source": "prompts.jsonl"}}
        params = load_params("laptop", [f"preferences={json.dumps(wanted)}"])
        return register_policy(here(), rows, checkpoint, PreferenceStage.of(params))

    register_as("tuned")
    assert "Trained on it: tuned v1" in cli("erase", PROMPT, BECAUSE).out
    with pytest.raises(RefusedError, match="holds the erased item"):
        register_as("tuned-again")
    assert holders(CUSTOMER) == []


def test_only_the_erased_item_may_leave_the_exam(people):
    people()
    cli("erase", CASE, BECAUSE)
    write_lines("photos.jsonl", [row for row in personal.suite_rows() if row["id"] not in (CASE, "case-8")])
    cli("gate", "v2")
    assert 'lacks 1 of its 47 items, such as "case-8"' in cli("promote", "v2", code=5).err


@pytest.mark.slow
def test_erasing_what_a_blocked_version_got_wrong_does_not_let_it_in(factory, embedded):
    factory.examine(graded(120), str(write_lines("policy.yaml", [{"margin": 0.04, "attempt_cap": 1}])))
    factory.champion()
    assert factory.gated(0.975)["decision"] != "pass"
    cli("register", code=None)
    for number in range(117, 120):
        cli("erase", f"item-{number}", BECAUSE)
    cli("gate", "v2")
    assert "under which it was blocked" in cli("promote", "v2", code=5).err


def test_a_suite_that_grows_after_an_erasure_is_still_held_on_its_old_items(people):
    factory = people()
    cli("erase", CASE, BECAUSE)
    write_lines("photos.jsonl", [*personal.suite_rows(), personal.pair("new", 0, BYSTANDER) | {"image": "0.png"}])
    cli("gate", "v2")
    (old,) = json.loads(read(here().store, stored(factory, "v2", "evidence.json")))["standard"]["old_items"]["photos"]
    assert len(old) == 47 and CASE not in old


@pytest.mark.slow
def test_an_image_that_another_item_shows_too_leaves_the_reports_and_that_item_is_named(people):
    factory = people()
    twin = personal.pair("twin", 1, BYSTANDER) | {"image": "7.png"}
    write_lines("photos.jsonl", [*personal.suite_rows(), twin, twin | {"id": "copy"}])
    factory.version(0.0)
    made = cli("erase", "twin", BECAUSE, "--json").json
    assert (made["same_media"], made["same_content"]) == ([CASE, "copy"], ["copy"])
    assert holders(thumbnail_of("7.png")) == [] and holders(thumbnail_of("8.png"))
    cli("audit", "v3")


def test_a_dry_run_an_unknown_id_and_a_missing_reason_change_nothing(people):
    people()
    before = contents(here().store.path(""))
    planned = cli("erase", CASE, BECAUSE, "--dry-run", "--json").json
    assert 'has the id "case-99"' in cli("erase", "case-99", BECAUSE, code=2).err
    assert "needs a reason" in cli("erase", CASE, "--reason= ", code=2).err
    assert contents(here().store.path("")) == before
    assert cli("erase", CASE, BECAUSE, "--json").json == planned | {"dry_run": False}
    assert cli("erase", CASE, BECAUSE, "--json").json["files"] == 0
    assert len(ErasureLog.read(here()).entries) == 1


def test_what_runs_and_killed_commands_left_goes_too(people):
    people()
    left = ["pipelines/a/traces.jsonl", "logs/1.log", "media/ab", "tmpab/evidence/exam.jsonl", "cache/decisions/a/x"]
    left += ["store/replies/a/b/.1.partial", "store/replies/a/b/damaged.json", "store/runs/1/failure.json"]
    for name in left:
        write_lines(here().home / name, [{"id": "never registered", "question": "Nightingale"}])
    write_lines(here().home / "store/decisions/unfinished/candidate.jsonl", [{"item": CASE, "reply": PATIENT}])
    weights = write_lines(here().home / "cache/checkpoints/a/model.safetensors", [])
    cli("erase", "never registered", BECAUSE)
    cli("erase", CASE, BECAUSE)
    assert holders("Nightingale", PATIENT) == [] and weights.exists()


def test_a_home_that_held_the_users_own_files_keeps_them(people):
    people()
    (here().home / HOME_MARK).unlink()
    own = write_lines(here().home / "media/holiday.jsonl", [])
    assert "held other files before" in cli("erase", CASE, BECAUSE).out
    assert own.exists()


def test_an_edit_is_caught_whether_it_came_before_an_erasure_or_after(people):
    factory = people()
    store = here().store
    early, late = (stored(factory, version, "candidate.jsonl") for version in ("v1", "v2"))
    store.write(early, read(store, early).replace(BYSTANDER.encode(), b"Someone", 1))
    cli("erase", CASE, BECAUSE)
    assert "candidate.jsonl has changed" in problems("v1") and holders(PATIENT) == []
    cli("audit", "v2")
    store.write(late, read(store, late).replace(BYSTANDER.encode(), b"Someone", 1))
    assert "candidate.jsonl has changed" in problems("v2")


def test_a_file_from_a_backup_is_refused_until_the_item_is_erased_again(people):
    key = stored(people(), "v1", "exam.jsonl")
    backup = read(here().store, key)
    cli("erase", CASE, BECAUSE)
    here().store.write(key, backup)
    assert "still holds an erased item" in problems("v1")
    cli("erase", PROMPT, BECAUSE)
    assert holders(PATIENT) == []
    cli("audit", "v1")


def test_an_erasure_that_is_reworded_or_dropped_is_caught(people):
    people()
    cli("erase", CASE, BECAUSE)
    key = "erasures/000001.jsonl"
    write_entry(key, entry_in(key) | {"actor": "someone else"})
    assert "erasure log" in problems("v1")
    here().store.delete(key)
    assert "has changed" in problems("v1")


def forge(key, edit):
    """As someone who can write to the store, and to MLflow's copies in it, but has no trusted key."""
    store = here().store
    before = read(store, key)
    after = edit(before)
    for name in (key, *(f"mlflow/{name}" for name in store.sizes("mlflow"))):
        if read(store, name) == before:
            store.write(name, after)
    files = {hashlib.sha256(before).hexdigest(): hashlib.sha256(after).hexdigest()}
    ErasureLog.read(here()).appended(Erasure(footprint=Footprint(item="x"), reason="forged", files=files))


def test_no_erasure_excuses_a_changed_decision(people):
    forge(stored(people(), "v1", "decision.json"), lambda data: data + b" ")
    assert "decision.json has changed" in problems("v1")


@pytest.mark.parametrize("forger", [None, "stranger"])
def test_with_trusted_keys_only_a_signed_erasure_excuses_a_changed_file(people, monkeypatch, forger):
    factory, keys = people(), Keyring("ops")
    keys.use(monkeypatch, "ops")
    cli("sign")
    cli("erase", CASE, BECAUSE)
    assert "ops: erased" in cli("audit", "v1").out
    keys.use(monkeypatch, forger)
    assert "FLEXJUDGE_SIGNING_KEY" in cli("erase", PROMPT, BECAUSE, code=5).err
    forge(stored(factory, "v1", "candidate.jsonl"), lambda data: data.replace(BYSTANDER.encode(), b"Someone"))
    assert "candidate.jsonl has changed" in problems("v1")
    keys.use(monkeypatch, "ops")
    assert "Nothing was erased. Erasure 2" in cli("erase", PROMPT, BECAUSE, code=5).err


def test_an_unsigned_erasure_must_be_signed_before_the_next_so_that_no_file_fails_for_good(people, monkeypatch):
    people()
    keys = Keyring("ops")
    keys.use(monkeypatch, "ops")
    cli("sign")
    keys.use(monkeypatch, None, trusting=False)
    assert "readers with trusted keys refuse this" in cli("erase", CASE, BECAUSE).err
    keys.use(monkeypatch, "ops")
    assert "run `flexjudge sign`" in cli("erase", "case-8", BECAUSE, code=5).err
    cli("sign")
    cli("erase", "case-8", BECAUSE)
    assert len(cli("audit", "v1", "--json").json["erasures"]) == 3


def test_a_log_that_has_lost_an_erasure_must_be_restored_before_the_next(people):
    people()
    cli("erase", CASE, BECAUSE)
    backup = read(here().store, key := "erasures/000001.jsonl")
    here().store.delete(key)
    assert "Restore the log from a backup" in cli("erase", "case-8", BECAUSE, code=5).err
    here().store.write(key, backup)
    cli("erase", "case-8", BECAUSE)
    assert len(cli("audit", "v1", "--json").json["erasures"]) == 2


def test_a_signature_does_not_fit_another_erasure_and_sign_adopts_those_from_before_keys(people, monkeypatch):
    people()
    cli("erase", CASE, BECAUSE)
    Keyring("ops").use(monkeypatch, "ops")
    assert "Erasure 1 is not signed" in problems("v1")
    assert "because: request 41" in cli("sign").err
    cli("erase", PROMPT, BECAUSE)
    cli("audit", "v1")
    entry = entry_in(key := "erasures/000003.jsonl")
    write_entry(key, entry | {"erasure": entry["erasure"] | {"reason": "another"}})
    assert "Erasure 3 is not the one that ops signed" in problems("v1")
    assert "Erasure 3 is not the one that ops signed" in cli("sign", code=5).err


@needs_services
def test_with_mlflow_down_the_store_is_erased_and_a_second_run_does_the_rest(people, s3_server):
    people("s3")
    with mlflow_down():
        assert "MLflow keeps its copies" in cli("erase", CASE, BECAUSE, code=1).err
    assert holders(PATIENT) and all(name.startswith("mlflow/") for name in holders(PATIENT))
    cli("erase", CASE, BECAUSE)
    assert holders(PATIENT) == []
    cli("audit", "v1")


@pytest.mark.slow
@everywhere
@pytest.mark.repeats("s3")
def test_an_erasure_that_is_killed_at_any_step_ends_when_it_is_run_again(people, where):
    """Each step is tried on an item of its own, and all items take the same steps."""
    people(where)
    ids = [CASE, *(row["id"] for row in personal.suite_rows() if row["id"] != CASE)]
    rows = {row["id"]: row for row in personal.suite_rows()}
    for step in count():
        was_killed = killed_before(step, "erase", ids[step], BECAUSE)
        cli("erase", ids[step], BECAUSE)
        assert holders(rows[ids[step]]["question"], thumbnail_of(rows[ids[step]]["image"])) == []
        assert len(cli("audit", "v2", "--json").json["erasures"]) == step + 1
        if not was_killed:
            break
    assert step > 15
    cli("audit", "v1")
