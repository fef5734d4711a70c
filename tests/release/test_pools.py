"""A candidate is decided on its disputes with the champion, and no worse one gets in that way."""

import json
import re
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from flexjudge.errors import RefusedError
from flexjudge.gate.recheck import follows_from
from flexjudge.params.load import load_params
from flexjudge.params.policy import Policy
from flexjudge.pipeline.lookup import Lookup, Needs
from flexjudge.pipeline.plan import Planner
from flexjudge.registry.versions import Registry
from flexjudge.release.disputes import disputes_to_label
from flexjudge.release.followers.mlflow.tracking import Tracking
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.store.dvc import Pins
from tests.support.commands import cli, read_lines, write_lines
from tests.support.here import here
from tests.support.judges import SimulatedJudge, graded, with_its_label
from tests.support.judgments import failures
from tests.support.state import contents

pytestmark = pytest.mark.usefixtures("embedded")
LABELS = Path("labels.csv")
POLICY = {"margin": 0.1, "suites": {"text": {"margin": 0.3}}, "tricks": {"share": 0}, "base_by_yes_or_no": False}
# Against a champion that is right on the first 80 of 100, these differ on 10 items each way.
EQUAL = {"accuracy": 0.8, "shifted": {"traffic": 10}}
WORSE = {"accuracy": {"text": 0.8, "traffic": 0.55}}


def traffic(count=100, name="traffic"):
    rows = [row | {"id": f"{name}-{n}"} for n, row in enumerate(graded(count, "traffic"))]
    return [{key: value for key, value in row.items() if key != "label"} for row in rows]


def configure(factory, pool, suite=(), **policy):
    factory.examine([*graded(30, "text"), *suite], str(write_lines("policy.yaml", [POLICY | policy])))
    pools = {"traffic": {"source": str(write_lines("traffic.jsonl", pool)), "labels": str(LABELS)}} if pool else {}
    factory.configure(evaluate=factory.profile["evaluate"] | {"pools": pools})


@pytest.fixture
def champion(factory):
    configure(factory, traffic())
    return factory.champion(0.8)


def to_label(factory, version):
    registry = Registry(here(), factory.name)
    return disputes_to_label(registry, registry.find(version))


def label(factory, version, answer=None, person="ann"):
    items = to_label(factory, version).items
    append_labels(LABELS, [annotation_of(item, person, answer or with_its_label(item).label) for item in items])
    return items


def regate(version, *words, code):
    return cli("gate", version, "--json", *words, code=code).json


def refusal(*words, code=5):
    return cli(*words, "--json", code=code).json["error"]


@pytest.mark.slow
def test_a_candidate_waits_is_labelled_passes_with_no_new_judging_and_is_promoted(factory, champion):
    factory.gated(**EQUAL)
    shown = " ".join(cli("register", code=4).out.split())
    assert "waits for 20 labels" in shown and "Next: flexjudge label v2 --as NAME" in shown
    assert "waits for 20 labels" in refusal("promote", "v2") and "waits for labels" in cli("models").out
    with Tracking(here()).client() as client:
        assert client.get_model_version(factory.name, "2").tags["flexjudge.status"] == "unlabelled"
    wanted = regate("v2", code=4)["labels_wanted"]
    assert [item.id for item in label(factory, "v2")] == wanted
    calls, _ = SimulatedJudge.calls, SimulatedJudge.loaded.clear()
    decision = regate("v2", code=0)
    assert SimulatedJudge.calls == calls and not SimulatedJudge.loaded
    assert {line["suite"] for line in decision["scores"] if "traffic" in line["suite"]} == set()
    cli("promote", "v2")
    assert cli("audit", "--json").json["problems"] == []
    assert "blocked this version" not in cli("audit", "--format=card").out
    assert cli("report", "v2", "--json").json["mistakes"] == {"text": 6}


@pytest.mark.slow
def test_the_page_shows_a_versions_disputes_and_its_answers_decide_it(factory, champion, monkeypatch):
    def answer_rightly(server, _):
        browser = TestClient(server.config.app, base_url="http://127.0.0.1/secret/")
        page = browser.get("").text
        while place := re.search(r"Hardness (\d+)", page):
            first = re.search(r'id="response-a".*?"auto">(\w+)<', page, re.DOTALL)[1]
            answer = "a" if first == "xy"[int(place[1]) % 2] else "b"
            page = browser.post("answers", json={"item": item_on(page), "answer": answer}).text

    def item_on(page):
        return re.search(r'<main data-item="(\w+)"', page)[1]

    monkeypatch.setattr("flexjudge.labelling.run.secrets.token_urlsafe", lambda _: "secret")
    monkeypatch.setattr("uvicorn.Server.run", answer_rightly)
    assert "v1 waits for no labels" in refusal("label", champion, "--as=ann", code=2)
    version = factory.version(**EQUAL)
    assert "Leave out --out" in refusal("label", version, "--as=ann", "--out=other.csv", code=2)
    cli("label", version, "--as=ann", "--limit=3")
    assert len(regate(version, code=4)["labels_wanted"]) == 17
    shown = cli("label", version, "--as=ann", "--set=gate.policy=policy.yaml").out
    assert "Next: flexjudge gate v2 --set gate.policy=policy.yaml" in shown
    regate(version, code=0)


@pytest.mark.slow
def test_nobody_labels_for_a_champion_that_has_been_replaced(factory, champion):
    waiting = factory.version(**EQUAL)
    factory.champion(0.8)
    assert "v2 was gated against another champion" in refusal("label", waiting, "--report")


@pytest.mark.slow
def test_a_later_candidate_reuses_the_labels(factory, champion):
    label(factory, factory.version(**EQUAL))
    decision = factory.gated(0.8, shifted={"traffic": 20})
    assert (decision["pools"][0]["disputes"], len(decision["labels_wanted"])) == (40, 20)


@pytest.mark.slow
def test_waiting_is_no_failed_attempt_but_those_that_wait_together_are_not_all_the_first(factory, champion):
    factory.version(**WORSE)
    assert factory.gated(0.9)["attempt"] == 1
    cli("register", code=4)
    label(factory, "v2")
    assert regate("v2", code=3)["attempt"] == 1
    label(factory, "v3")
    assert regate("v3", code=0)["attempt"] == 2
    assert regate("v2", code=3)["attempt"] == 1 and factory.gated(0.8)["attempt"] == 2
    cli("promote", "v3")


@pytest.mark.slow
def test_waiting_under_less_than_the_bar_is_said_at_once_and_is_a_failed_attempt(factory, champion):
    configure(factory, traffic(90))
    factory.gated(**WORSE)
    assert "the pool traffic has 90 items, not 100" in cli("register", "--json", code=4).json["objection"]
    assert factory.gated(0.8)["attempt"] == 2


@pytest.mark.slow
def test_a_fresh_pool_of_the_same_size_meets_the_bar_and_nothing_less_does(factory, champion):
    configure(factory, None)
    assert "it was not gated on the pool traffic" in refusal("promote", factory.version(**WORSE))
    configure(factory, traffic(name="june"), margin=0.2)
    assert "the margin of traffic is 0.2, not 0.1" in " ".join(cli("run", "--dry-run", "--json").json["obstacles"])
    configure(factory, traffic(name="june"))
    assert cli("run", "--dry-run", "--json").json["obstacles"] == []
    factory.champion(0.8)


@pytest.mark.slow
def test_a_version_cannot_leave_the_pool_that_it_waits_on(factory):
    configure(factory, None)
    factory.champion(0.8)
    version = factory.version(**WORSE)
    configure(factory, traffic())
    regate(version, "--profile=laptop", code=4)
    assert regate(version, code=4)["labels_wanted"]
    regate(version, "--set=evaluate.pools.traffic=null", code=0)
    assert "it was not gated on the pool traffic" in refusal("promote", version)


@pytest.mark.slow
def test_a_version_that_waits_may_have_a_fresh_pool_but_not_its_own_less_the_disputes(factory, champion):
    version = factory.version(**WORSE)
    disputes = {item.id for item in to_label(factory, version).items}
    write_lines("traffic.jsonl", [row for row in traffic() if row["id"] not in disputes] + traffic(name="more")[:25])
    regate(version, code=0)
    assert "the pool traffic lacks 25 of its disputes" in refusal("promote", version)
    write_lines("traffic.jsonl", traffic())
    version = factory.version(0.9)
    write_lines("traffic.jsonl", traffic(name="june"))
    regate(version, code=4)
    label(factory, version)
    regate(version, code=0)
    cli("promote", version)


@pytest.mark.slow
def test_a_version_that_a_pool_blocked_gets_no_other_pool_and_no_other_labels(factory, champion):
    version = factory.version(**WORSE)
    items = label(factory, version)
    regate(version, code=3)
    easy = [row | {"question": f"Hardness {n} of 9000 in traffic."} for n, row in enumerate(traffic(900, "easy"))]
    for pool, cause in [(easy[:100], "lacks 100 of the items that blocked it"), (traffic() + easy, "has grown")]:
        write_lines("traffic.jsonl", pool)
        regate(version, code=0)
        assert cause in refusal("promote", version)
    write_lines("traffic.jsonl", traffic())
    append_labels(LABELS, [annotation_of(item, "ann", "tie") for item in items])
    regate(version, code=0)
    assert "25 of the labels of the pool traffic have changed" in refusal("promote", version)


@pytest.mark.slow
def test_skipped_and_contested_disputes_count_against_it_until_someone_settles_them(factory, champion):
    version = factory.version(**EQUAL)
    label(factory, version, "skip")
    decision = regate(version, code=4)
    assert decision["labels_wanted"] == [] and decision["pools"][0]["skipped"] == 20
    label(factory, version, person="bo")
    label(factory, version, "tie", person="cy")
    assert regate(version, code=4)["pools"][0]["skipped"] == 20
    label(factory, version, person="di")
    regate(version, code=0)
    cli("promote", version)


@pytest.mark.slow
def test_a_label_holds_only_for_the_item_that_was_seen(factory, champion):
    version = factory.version(**EQUAL)
    items = to_label(factory, version).items
    write_lines("traffic.jsonl", [row | {"response_a": "z"} for row in traffic()])
    with pytest.raises(RefusedError, match="has changed since v2 was gated"):
        to_label(factory, version)
    append_labels(LABELS, [annotation_of(item, "ann", with_its_label(item).label) for item in items])
    assert len(regate(version, code=4)["labels_wanted"]) == 20


@pytest.mark.slow
def test_disputes_are_refused_as_a_suite_and_a_random_sample_of_the_pool_is_not(factory, champion):
    disputes = [with_its_label(item).model_dump(mode="json") for item in label(factory, factory.version(**EQUAL))]
    configure(factory, traffic(), suite=disputes)
    assert "text holds 20 of the items on which v2" in refusal("gate", "v2")
    assert "text holds 20" in refusal("run")
    configure(factory, disputes)
    assert "traffic holds 20" in refusal("gate", "v2")
    configure(factory, traffic(), suite=graded(100, "traffic")[::3])
    regate("v2", code=None)
    assert len(Registry(here(), factory.name).find("v2").decisions) == 2


@pytest.mark.slow
def test_disputes_are_still_refused_when_their_version_has_moved_on_to_a_fresh_pool(factory, champion):
    disputes = [with_its_label(item).model_dump(mode="json") for item in label(factory, factory.version(**EQUAL))]
    fresh = [row | {"question": f"In June: {row['question']}"} for row in traffic(name="june")]
    configure(factory, fresh)
    regate("v2", code=4)
    configure(factory, fresh, suite=disputes)
    assert "text holds 20 of the items on which v2" in refusal("gate", "v2")


@pytest.mark.slow
def test_a_pool_that_overlaps_the_training_rows_is_caught_as_a_suite_is(factory, champion):
    trained = read_lines("build/curate/rows.jsonl")[0]["id"]
    trace = next(row for row in read_lines("build/distill/traces.jsonl") if row["id"] == trained)
    leaked = {key: trace[key] for key in ("question", "response_a", "response_b")} | {"id": "leaked"}
    write_lines("traffic.jsonl", [*traffic(), leaked])
    assert 'v1 was trained on the item "leaked" of traffic' in refusal("gate", "v1")
    write_lines("traffic.jsonl", [*traffic(), leaked | {"question": f"{leaked['question']} Hardness 0 of 9 in x."}])
    notes = factory.gated(0.8)["notes"]
    assert trained not in {row["id"] for row in read_lines("build/curate/rows.jsonl")}
    assert any('of traffic, such as "leaked", since they overlap with its training rows' in note for note in notes)


@pytest.mark.slow
def test_the_audit_decides_again_from_the_stored_labels(factory, champion):
    label(factory, factory.version(**EQUAL))
    regate("v2", code=0)
    LABELS.unlink()
    registry = Registry(here(), factory.name)
    digest = registry.find("v2").decision
    decision, folder = registry.decision(digest), registry.evidence(digest).folder()
    assert follows_from(decision, folder)
    for file in folder.glob("*.pools.jsonl"):
        file.chmod(0o644)
        write_lines(file, [row | {"label": "skip"} for row in read_lines(file)])
    assert not follows_from(decision, folder)


@pytest.mark.slow
def test_an_erasure_reaches_a_pools_item_and_the_bar_asks_for_one_less(factory):
    configure(factory, [row | {"response_a": "Zebedee"} if row["id"] == "traffic-75" else row for row in traffic()])
    factory.champion(0.8)
    version = factory.version(**EQUAL)
    assert any(b"Zebedee" in data for data in contents(here().home).values())
    assert cli("erase", "traffic-75", "--reason=asked", "--json").json["suites"] == ["traffic"]
    assert not any(b"Zebedee" in data for data in contents(here().home).values())
    assert len(label(factory, version)) == 19
    regate(version, code=0)
    cli("promote", version)
    cli("audit")


@pytest.mark.slow
def test_an_amendment_keeps_the_pool_in_the_bar(factory, champion):
    write_lines("exam.jsonl", graded(30, "text")[:-1])
    cli("amend", "--reason=a wrong item")
    factory.configure(evaluate=factory.profile["evaluate"] | {"pools": {}})
    assert "not gated on the pool traffic" in refusal("promote", factory.version(0.8))


@pytest.mark.slow
def test_a_champion_that_cannot_see_a_pools_images_is_an_error(factory, champion):
    Image.new("RGB", (32, 32), "red").save("red.png")
    write_lines("traffic.jsonl", [row | {"image": "red.png"} for row in traffic()])
    with pytest.raises(AssertionError, match="does not take the media of the pool traffic"):
        factory.gated(0.8, vision_config={})


def test_the_first_candidate_needs_no_labels_and_is_still_held_to_the_health_limits(factory):
    configure(factory, traffic())
    decision = factory.gated(0.8)
    assert decision["decision"] == "pass" and not failures(decision)
    assert "traffic unreadable replies" in {check["name"] for check in decision["checks"]}
    assert list(cli("evaluate", "--json").json["suites"]) == ["text"]
    assert "is a pool" in refusal("evaluate", "--suite=traffic", code=2)


def test_a_new_label_trains_nothing_again(factory):
    configure(factory, traffic())
    before = Planner(here()).retrain(load_params("laptop"), Policy(**POLICY))
    LABELS.write_text("id,label\ntraffic-3,b\n")
    assert Planner(here()).retrain(load_params("laptop"), Policy(**POLICY)) == before


def test_on_a_cluster_only_the_evaluation_fetches_the_labels_and_they_need_not_exist():
    lookup = Lookup(name=None, needs=Needs(evaluate=["data/suites/pool.csv"], labels=["data/labels/pool.csv"]))
    before = lookup.data(Pins(files={"data/suites": "1.dir"}))
    after = lookup.data(Pins(files={"data/suites": "1.dir", "data/labels/pool.csv": "2"}))
    assert before.evaluate == before.curate == after.curate
    assert json.loads(after.evaluate)["files"].keys() == {"data/suites", "data/labels/pool.csv"}


def test_a_profile_with_no_pool_has_the_params_that_it_had(factory):
    assert "pools" not in load_params("laptop").model_dump()["evaluate"]


@pytest.mark.parametrize(
    ("override", "error"),
    [
        ("evaluate.suites.text=null", "needs a labelled suite beside it"),
        ("evaluate.pools.text={source: a.csv, labels: b.csv}", "names both a pool and a suite"),
        ("evaluate.pools.traffic.labels=traffic.jsonl", "another file than source"),
        ("evaluate.pools.traffic.labels=labels.xlsx", "ends in .csv or .jsonl"),
        ("evaluate.pools.traffic.labels=scores.csv", 'scores.csv, item "traffic-3": label 7.0 is not one for a pair'),
    ],
)
def test_a_pool_that_cannot_work_is_refused_before_anything_runs(factory, override, error):
    configure(factory, traffic())
    Path("scores.csv").write_text("id,label\ntraffic-3,7\n")
    assert error in refusal("run", "--dry-run", f"--set={override}", code=2)
