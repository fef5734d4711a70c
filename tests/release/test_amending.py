"""A wrong label is mended, or an item removed, on the record. Nothing else gets in that way."""

import sys
from itertools import count

import pytest

from flexjudge.evaluation import gathering
from flexjudge.evaluation.exam import exam_of
from flexjudge.evaluation.suites import load_suites
from flexjudge.params.load import load_params, load_policy
from flexjudge.records.releases import Correction
from flexjudge.release.bar import Bar, corrections_between, shortfalls
from tests.release.test_signing import log_of
from tests.support.commands import cli, write_lines
from tests.support.here import here
from tests.support.judges import SimulatedJudge, graded
from tests.support.keys import Keyring
from tests.support.processes import killed_before
from tests.support.state import mlflow_of

pytestmark = pytest.mark.usefixtures("embedded")
ROWS = graded(60)


def examine(factory, rows, margin=0.15, **suite):
    factory.examine(rows, str(write_lines("policy.yaml", [{"margin": margin, "attempt_cap": 1}])), **suite)


def changed(rows, place=0, **fields):
    return [row | (fields or {"label": "ab"[row["label"] == "a"]}) if n == place else row for n, row in enumerate(rows)]


def amend(*options, code=0):
    return cli("amend", "--reason=a wrong label", "--json", *options, code=code).json


def refusal(*words):
    return cli(*words, "--json", code=5).json["error"]


@pytest.fixture
def champion(factory):
    examine(factory, ROWS)
    return factory.champion()


def test_a_mended_label_is_listed_measured_recorded_and_holds_for_later_candidates(factory, champion):
    examine(factory, changed(ROWS)[:-1])
    assert "flexjudge amend" in refusal("promote", factory.version())
    assert len(amend("--dry-run")["corrections"]) == 2 and len(log_of(factory).entries) == 1
    made = amend()
    assert [(c["item"], c["old_label"], c["label"]) for c in made["corrections"]] == [
        ("item-0", "a", "b"),
        ("item-59", "b", None),
    ]
    assert {line["items"] for line in made["decision"]["scores"] if line["suite"] == "text"} == {59}
    shown = " ".join(cli("audit").out.split())
    assert "amend the exam of v1 (mended 1, removed 1). a wrong label" in shown and "label a is now b" in shown
    assert "Nothing to amend" in cli("amend", "--reason=again").out and len(log_of(factory).entries) == 2
    cli("promote", "v2")
    examine(factory, ROWS[:-1])
    assert "have changed" in refusal("promote", factory.version())


@pytest.mark.slow
def test_overriding_the_champion_itself_is_refused_and_points_to_amend(factory):
    examine(factory, ROWS)
    for _ in range(2):
        cli("promote", "v1" if log_of(factory).entries else factory.version(0.4), "--override=x")
    examine(factory, changed(ROWS))
    cli("gate", "v1", code=None)
    assert "flexjudge amend" in refusal("promote", "v1", "--override=x")
    amend()
    assert [entry.action for entry in log_of(factory).entries] == ["promote", "amend"]


@pytest.mark.slow
def test_a_run_that_could_not_be_promoted_says_so_before_it_trains(factory, champion, monkeypatch):
    assert cli("run", "--dry-run", "--json").json["obstacles"] == []
    examine(factory, changed(ROWS))
    assert "flexjudge amend" in " ".join(cli("run", "--dry-run").out.split())
    monkeypatch.setattr("flexjudge.cli.follow.run_here", lambda *_: sys.exit(7))
    assert '1 of the items of text have changed, such as "item-0"' in refusal("run", "--promote")
    assert "could be promoted" in " ".join(cli("run", code=7).err.split())
    amend()
    assert "could be promoted" not in " ".join(cli("run", "--promote", code=7).err.split())
    Keyring("ops").use(monkeypatch, "ops")
    assert "is not signed" in refusal("run", "--promote")
    Keyring("ops").use(monkeypatch)
    assert "must be signed" in refusal("run", "--promote")


def older_exam_of(suites):
    return (item.model_copy(update={"unlabelled": None}) for item in exam_of(suites))


@pytest.fixture(params=["today", "with no digest of the unlabelled item"])
def any_champion(request, factory, monkeypatch):
    def release(rows):
        examine(factory, rows)
        with monkeypatch.context() as then:
            if request.param != "today":
                then.setattr(gathering, "exam_of", older_exam_of)
            factory.champion()

    return release


@pytest.mark.slow
def test_nothing_but_labels_and_removals_is_accepted(factory, any_champion):
    any_champion(ROWS)
    mended, calls = changed(ROWS), SimulatedJudge.calls
    for rows, options, why in (
        (changed(mended, response_a="z"), {}, "more than the label"),
        (changed(mended, 5, question="Hardness 1 of 60 in None."), {}, "more than the label"),
        (changed(mended, 5, slice="easy"), {}, "more than the label"),
        (changed(mended, 5, id="luckier"), {}, "new or reworded"),
        ([*mended, *graded(5, "more")], {}, "5 new or reworded"),
        (mended, {"margin": 0.3}, "margin"),
        (mended, {"task": "pointwise"}, "another task"),
        (mended, {"adversarial": True}, "now adversarial"),
    ):
        examine(factory, rows, **options)
        assert why in amend(code=5)["error"]
    examine(factory, mended)
    factory.configure(evaluate={"suites": {"renamed": factory.profile["evaluate"]["suites"]["text"]}})
    assert "text" in amend(code=5)["error"]
    examine(factory, mended[:5])
    assert "no candidate could pass" in amend(code=2)["error"]
    assert len(log_of(factory).entries) == 1 and SimulatedJudge.calls == calls
    examine(factory, mended, margin=0.1)
    amend()
    assert cli("audit", "--json").json["evidence"]["policy"]["margin"] == 0.15


@pytest.mark.slow
def test_an_item_that_is_named_after_its_content_can_be_mended(factory, any_champion):
    rows = [{name: value for name, value in row.items() if name != "id"} for row in ROWS]
    any_champion(rows)
    examine(factory, changed(changed(rows), response_a="z"))
    amend(code=5)
    examine(factory, changed(rows)[:-1])
    assert sorted(str(made["label"]) for made in amend()["corrections"]) == ["None", "b"]
    factory.champion()


@pytest.mark.slow
def test_a_blocked_version_stays_blocked_when_the_items_that_it_failed_are_removed(factory, champion):
    factory.version(0.6)
    examine(factory, ROWS[:36])
    amend()
    assert "did not pass" in refusal("promote", "v2")
    cli("gate", "v2")
    assert "under which it was blocked" in refusal("promote", "v2")


@pytest.mark.slow
def test_a_rollback_brings_back_no_wrong_label_and_no_removed_item(factory, champion):
    more = graded(60, "more")[:30]
    examine(factory, ROWS + more)
    factory.champion()
    right = changed(ROWS)[:-1]
    examine(factory, right + changed(more))
    amend()
    cli("rollback")
    for rows, why in ((ROWS[:-1], "have changed"), (changed(ROWS), "mended or removed"), (right + more, "mended or")):
        examine(factory, rows)
        assert why in cli("run", "--dry-run", "--json").json["obstacles"][0]
    assert "mended or removed" in refusal("promote", factory.version())
    examine(factory, right)
    assert not amend()["corrections"]
    examine(factory, right + changed(more))
    factory.champion()
    assert cli("audit", "--json").json["evidence"]["standard"]["old_items"]["text"] == [sorted(r["id"] for r in right)]


@pytest.mark.slow
def test_the_anchor_still_stops_erosion_on_the_amended_exam(factory):
    rows = graded(200)
    examine(factory, rows, margin=0.1)
    factory.champion(1.0)
    factory.champion(0.96)
    examine(factory, changed(rows)[:-1], margin=0.1)
    amend()
    failed = [check["against"] for check in factory.gated(0.91)["checks"] if check["status"] != "pass"]
    assert set(failed) == {"anchor v1"}


@pytest.mark.parametrize(
    ("row", "labels", "options"),
    [
        ({"response": "x"}, ({"label": 3}, {"label": 4.5}), {"scale": [1, 5]}),
        ({"response": "x"}, ({"label": "pass"}, {"label": "fail"}), {}),
        ({"responses": ["x", "y", "z"]}, ({"label": "abc"}, {"label": "cab"}), {}),
        (
            {"response_a": "x", "response_b": "y"},
            ({"label": "a", "scores": [8, 2]}, {"label": "b", "scores": [1, 7]}),
            {},
        ),
        ({"options": ["x", "y"]}, ({"answer": "x"}, {"answer": "y"}), None),
    ],
    ids=["score", "pass or fail", "ranking", "scored pair", "probe"],
)
def test_every_kind_of_label_can_be_mended(factory, row, labels, options):
    def planned(label):
        source = {"source": str(write_lines("exam.jsonl", [{"id": "x", "question": "?", **row, **label}]))}
        kinds = {"suites": {"it": source | options}} if options is not None else {"probes": {"it": source}}
        factory.configure(evaluate={"suites": {"text": {"source": "generated:scenes", "limit": 2}}} | kinds)
        return Bar.planned(load_suites(here(), load_params("laptop").evaluate), load_policy("default"))

    before, now = map(planned, labels)
    [made] = corrections_between(now, before)
    stored = Correction.model_validate_json(made.model_dump_json())
    assert now.items["it"]["x"].unlabelled == before.items["it"]["x"].unlabelled
    assert list(shortfalls(now, before)) and not list(shortfalls(now, before.corrected([stored])))


@pytest.mark.slow
@pytest.mark.repeats("servers")
def test_amend_finishes_after_a_kill_at_any_step(each_store, factory, monkeypatch):
    Keyring("ops").use(monkeypatch, "ops")
    examine(factory, rows := ROWS)
    factory.champion()
    for step in count():
        examine(factory, rows := changed(rows, step))
        # The simulated judge lives in this process, so the replies are cached first.
        cli("evaluate", "--for-gate")
        if killed := killed_before(step, "amend", "--reason=x"):
            amend()
        log = log_of(factory)
        assert [made.item for made in log.head.corrections] == [f"item-{step}"] and log.is_settled()
        assert len(log.entries) == step + 2 == mlflow_of(factory).pointers().release.number
        if not killed:
            break
    assert step > 10 and cli("audit", "--json").json["unchecked"] == []
