"""`flexjudge monitor`, on a champion that was released with 10% of errors and no ties."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from flexjudge.monitoring import journal, traffic
from flexjudge.records.items import Pair
from flexjudge.registry.versions import Registry
from flexjudge.sources.files import read_items
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.store.folder import FolderStore
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import http_server
from tests.support.here import here
from tests.support.judges import Factory, graded
from tests.support.traffic import answered, pair, record, recorded
from tests.support.verdict_server import picture


class Production:
    def __init__(self, factory):
        self.factory, self.name, self._sent = factory, factory.name, 0

    def answers(self, count, verdict="a", orders_agree=True, weights=None, **fields):
        weights = weights or Registry(here(), self.name).champion().weights
        numbers, self._sent = range(self._sent, self._sent + count), self._sent + count
        record((answered(pair(n, **fields), verdict, orders_agree, weights) for n in numbers), self.name)

    def label(self, labels):
        """In the order of the requests."""
        rows = zip(recorded(self.name), labels, strict=False)
        write_lines("labels.jsonl", [{"id": kept.verdict.id, "label": label} for kept, label in rows])


@pytest.fixture
def production(factory, build_once, empty_database, monkeypatch):
    def build(folder):
        with monkeypatch.context() as patches:
            patches.chdir(folder)
            shutil.copy(empty_database, here().home)
            maker = Factory(patches)
            maker.examine(graded(200))
            maker.champion(0.9)

    shutil.copytree(build_once("monitored", build), Path(), dirs_exist_ok=True)
    factory.profile, factory._made = json.loads(Path("params/laptop.yaml").read_text()), 50
    factory.name = factory.profile["registry"]["name"]
    return Production(factory)


def signs(*words, code=0):
    return {reading["sign"]: reading for reading in cli("monitor", "--json", *words, code=code).json["signs"]}


def later(monkeypatch, days):
    moment = traffic.now() + timedelta(days=days)
    for module in ("traffic", "monitor"):
        monkeypatch.setattr(f"flexjudge.uses.{module}.now", lambda: moment)


def test_traffic_like_the_release_raises_no_alarm_and_the_limits_follow_from_the_release(production):
    production.answers(40)
    production.label("a" * 36 + "b" * 4)
    found = signs("--labels=labels.jsonl")
    assert list(found) == ["ties", "order_disagreements", "abstentions", "errors"]
    assert [found["errors"][key] for key in ("release", "share", "items")] == [pytest.approx(0.1), 0.1, 40]
    # The margin is 3 points, but 20 errors in 200 leave more than that in doubt.
    assert found["ties"]["limit"] == 0.03 and found["errors"]["limit"] == pytest.approx(0.142, abs=0.001)


@pytest.mark.parametrize(
    ("verdict", "orders_agree", "alarms"),
    [("tie", True, ["ties"]), ("a", False, ["order_disagreements"]), (None, True, ["abstentions"])],
)
def test_each_sign_that_needs_no_label_raises_its_own_alarm(production, verdict, orders_agree, alarms):
    production.answers(20, verdict, orders_agree)
    assert cli("monitor", "--json", code=3).json["alarms"] == alarms


def test_labels_raise_the_alarm_and_a_mended_file_takes_it_back(production):
    production.answers(30)
    production.label("b" * 30)
    assert "Alarm: too many errors." in cli("monitor", "--labels=labels.jsonl", code=3).out
    production.label(["tie", "skip", 7, "pass", *"a" * 26])
    assert signs("--labels=labels.jsonl")["errors"]["items"] == 26


def test_answers_given_as_the_labelling_page_gives_them_are_counted(production):
    production.answers(3)
    cli("monitor", "--out=next.jsonl")
    first, second, third = read_items(here(), Path("next.jsonl"), Pair)
    given = [(first, "a"), (second, "b"), (third, "b"), (third, "undo")]
    append_labels(Path("labels.csv"), [annotation_of(item, "ann", label) for item, label in given])
    errors = signs("--labels=labels.csv")["errors"]
    assert (errors["items"], errors["share"]) == (2, 0.5)
    shown = cli("label", "next.jsonl", "--out=labels.csv", "--report").out
    assert "2 of 3" in shown and "Next: flexjudge monitor --labels labels.csv" in shown
    write_lines("next.jsonl", [{"question": "Another file", "response_a": "a", "response_b": "b"}])
    assert "Next: flexjudge review" in cli("label", "next.jsonl", "--out=labels.csv", "--report").out


def test_one_cluster_that_goes_wrong_counts_once(production):
    production.answers(30, "tie", image=picture())
    production.label("b" * 30)
    assert {reading["items"] for reading in signs("--labels=labels.jsonl").values()} == {1}


def test_labels_still_count_when_their_requests_have_expired(production, monkeypatch):
    production.answers(30)
    cli("monitor")
    production.label("b" * 30)
    later(monkeypatch, 31)
    assert cli("monitor", "--labels=labels.jsonl", "--json", code=3).json["alarms"] == ["errors"]
    assert not here().store.sizes("traffic") and "Question" not in next(Path().rglob("monitoring/*")).read_text()


def test_late_labels_on_early_requests_extend_the_sequence_and_do_not_reorder_it(production):
    production.answers(40)
    production.label(["skip"] * 20 + ["a"] * 20)
    cli("monitor", "--labels=labels.jsonl")
    production.label("b" * 20 + "a" * 20)
    assert signs("--labels=labels.jsonl", code=3)["errors"]["alarm_at"] > 20


def test_a_server_that_records_nothing_is_inconclusive(production, monkeypatch):
    production.answers(20, "tie", weights="cd" * 32)
    shown = cli("monitor", code=4).out
    assert "20 requests that other versions answered" in shown and "--record SHARE" in shown and "No alarm" not in shown
    production.answers(1)
    cli("monitor")
    later(monkeypatch, 31)
    cli("monitor", code=4)


def test_a_limit_of_your_own_replaces_the_releases(production):
    production.answers(20, "tie")
    assert signs("--limit", "ties=0.9")["ties"]["limit"] == 0.9


@pytest.mark.slow
def test_each_release_starts_afresh_and_so_does_a_rollback(production):
    production.answers(20, "tie")
    cli("monitor", code=3)
    production.factory.champion(0.95)
    production.answers(5)
    assert cli("monitor", "--json").json["items"] == 5
    cli("rollback", "--reason=slow")
    production.answers(3)
    assert cli("monitor", "--json").json["items"] == 3


def test_it_says_how_long_a_change_would_take_to_show(production, monkeypatch):
    production.answers(20)
    assert signs()["ties"]["days_to_show"] is None
    later(monkeypatch, 2)
    found = signs("--weekly-labels=70")
    assert found["ties"]["days_to_show"] == pytest.approx(found["ties"]["items_to_show"] / 10, rel=0.01)
    assert found["errors"]["days_to_show"] == pytest.approx(found["errors"]["items_to_show"] / 10)


def test_it_names_new_clusters_to_label_and_the_verdicts_have_no_say(production):
    production.answers(6)
    production.answers(6, "tie")
    production.answers(4, image=picture())
    production.label(["a", "skip"])
    assert (
        "flexjudge label next.jsonl --out labels.jsonl"
        in cli("monitor", "--labels=labels.jsonl", "--out=next.jsonl").out
    )
    rows = read_lines("next.jsonl")
    assert len(rows) == 11 and not {"Question 0?", "Question 1?"} & {row["question"] for row in rows}
    few = cli("monitor", "--labels=labels.jsonl", "--weekly-labels=5", "--json").json["to_label"]
    assert few == sorted(row["id"] for row in rows)[:5]


@pytest.mark.slow
def test_the_webhook_hears_each_alarm_once_with_what_to_label_and_no_users_text(production, monkeypatch):
    posts, statuses = [], iter([500, 200, 200])
    with http_server(lambda _, body: posts.append(json.loads(body)) or (next(statuses), {})) as url:
        monkeypatch.setenv("FLEXJUDGE_WEBHOOK", f"{url}/hook-secret")
        production.answers(5)
        cli("monitor")
        production.answers(20, "tie")
        failed = cli("monitor", code=3)
        assert "could not be reached" in failed.err and "hook-secret" not in failed.err + failed.out
        cli("monitor", code=3), cli("monitor", code=3)
        assert len(posts) == 2
        production.answers(20, None)
        cli("monitor", code=3)
    assert [post["alarms"] for post in posts] == [["ties"], ["ties"], ["ties", "abstentions"]]
    assert "v1 has too many ties" in posts[1]["text"] and "Label the 25 items" in posts[1]["text"]
    assert len(posts[1]["to_label"]) == 25 and "Question" not in str(posts)


def test_a_request_is_read_once_and_the_journal_does_not_grow_for_ever(production, monkeypatch):
    monkeypatch.setattr(journal, "RUN", 2)
    production.answers(25)
    assert cli("monitor", "--json").json["items"] == 25
    monkeypatch.setattr(traffic.Traffic, "_request", lambda *_: pytest.fail("read again"))
    assert cli("monitor", "--json").json["items"] == 21


def test_someone_who_may_only_read_gets_the_alarm_too(production, monkeypatch):
    def refuse(*_):
        raise PermissionError("Permission denied")

    production.answers(20, "tie")
    monkeypatch.setattr(FolderStore, "write", refuse)
    assert "could not be saved" in cli("monitor", code=3).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--limit=ties"], "as in ties=0.3"),
        (["--limit=ties=30"], "from 0.001 to 0.99"),
        (["--limit=tie=0.3"], "Choose from ties"),
        (["--limit=pass_fail_errors=0.3"], "no suite of v1"),
        (["--labels=absent.csv"], "no file absent.csv"),
        (["--labels=exam.jsonl", "--out=exam.jsonl"], "would be overwritten"),
        (["--labels=./l.csv", "--set=evaluate.pools.live={source: p.jsonl, labels: l.csv}"], "no random sample"),
        (["--set=registry.name=other"], "no champion"),
    ],
)
def test_bad_input_names_the_way_out(production, words, message):
    assert message in cli("monitor", *words, code=2).err


def test_requests_that_cannot_be_read_are_not_taken_for_good_ones_and_empty_no_file(production):
    production.answers(20, "tie")
    cli("traffic", "--out=t.jsonl")
    for path in here().store.path(f"traffic/{production.name}").iterdir():
        path.write_text('{"schema_version": 99}')
    assert "No alarm" not in cli("monitor", code=4).out
    assert "None of the 20" in cli("traffic", "--out=t.jsonl", code=2).err and len(read_lines("t.jsonl")) == 20


def test_people_label_by_the_rubric_that_the_champion_judged_by(production, monkeypatch):
    def with_a_rubric(registry, version, stored=Registry.settings):
        settings = stored(registry, version)
        return settings.model_copy(update={"prompt": settings.prompt.model_copy(update={"rubric": "Be brief."})})

    production.answers(1), production.answers(1, rubric=" "), production.answers(1, rubric="Be kind.")
    monkeypatch.setattr(Registry, "settings", with_a_rubric)
    cli("monitor", "--out=next.jsonl")
    assert sorted(row.get("rubric", "") for row in read_lines("next.jsonl")) == ["Be brief.", "Be brief.", "Be kind."]


def test_an_alarm_on_labels_does_not_go_quiet_where_they_are_left_out(production, monkeypatch):
    texts = []
    monkeypatch.setattr("flexjudge.webhook.post", lambda text, _: texts.append(text))
    production.answers(35)
    production.label("b" * 30)
    cli("monitor", "--labels=labels.jsonl", code=3)
    assert "`flexjudge monitor --labels LABELS --out to-label.jsonl`" in texts[0]
    assert "30 items were labelled earlier" in cli("monitor").err


def test_it_says_so_where_few_clusters_leave_the_alarm_little_to_count(production):
    production.answers(30, "tie", image=picture())
    assert "only 1 of the 30" in cli("monitor").err
    production.answers(2)
    assert "only" not in cli("monitor").err
