"""A win rate that labels correct."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks import win_rates as benchmark
from flexjudge.judge.judging import Comparison
from flexjudge.params.sources import FileOptions
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.uses.labels.files import read_unlabelled
from flexjudge.uses.winrate.battles import Battle, battles_between
from flexjudge.uses.winrate.rates import corrected_rate, plain_rate
from flexjudge.uses.winrate.standing import win_rates
from tests.support.commands import cli, write_lines
from tests.support.endpoint import endpoint, merit
from tests.support.here import here


def biased(size=4000, rate=0.5):
    """A judge that gives the new response two in five of its losses, and the people's points."""
    rng = np.random.default_rng(1)
    people = (rng.random(size) < rate).astype(float)
    return np.where(rng.random(size) < 0.4, 1.0, people), people


def rates_of(verdicts, labels, slices=None, questions=None):
    count = len(verdicts)
    rows = zip(questions or range(count), labels, slices or [None] * count, strict=True)
    battles = [Battle(question=asked, response_a="x", response_b="y", label=y, slice=name) for asked, y, name in rows]
    shared = {"id": "", "reasoning": "", "shown": "ab", "unreadable": 0, "replies": 2, "scores": None}
    return win_rates(battles, [Comparison(**shared, verdict=v, vote_agreement=1, orders_agree=True) for v in verdicts])


def test_the_estimate_is_the_published_one():
    judged, people = biased(1000)
    labels = np.where(np.arange(1000) < 200, people, np.nan)
    weight = np.cov(people[:200], judged[:200])[0, 1] / (judged[:200].var(ddof=1) * (1 + 200 / 800))
    residuals = people[:200] - weight * judged[:200]
    rate = corrected_rate(judged, labels, np.arange(1000))
    assert rate.value == pytest.approx(weight * judged[200:].mean() + residuals.mean())
    assert rate.variance == pytest.approx(weight**2 * judged[200:].var() / 800 + residuals.var() / 200, rel=0.03)


@pytest.mark.parametrize(("labels", "rate", "repeats"), [(30, 0.5, 1), (30, 0.95, 1), (300, 0.5, 1), (300, 0.5, 30)])
def test_the_interval_covers_the_peoples_rate(labels, rate, repeats):
    found = benchmark.simulate(*biased(rate=rate), labels, trials=300, repeats=repeats)
    assert found["covers"].mean() >= 0.91 and (rate > 0.5 or found["judge covers"].mean() < 0.2)


def test_a_judge_that_knows_nothing_costs_nothing_and_a_good_one_saves_labels():
    judged, people = biased()
    assert benchmark.simulate(judged[::-1], people, 300, trials=50)["width"].max() <= 1.02
    squared_correlation = np.corrcoef(judged, people)[0, 1] ** 2
    saved = benchmark.simulate(judged, people, 300, trials=50)["saved"].mean()
    assert saved == pytest.approx(0.9 * squared_correlation, abs=0.03)


def test_on_arenas_votes_the_interval_holds(shared_data):
    battles = benchmark.battles_by_model(shared_data / "arena_votes")["claude-v1"]
    assert battles.mean(axis=1) == pytest.approx([0.790, 0.730], abs=0.001)
    few, many = benchmark.simulate(*battles, 30), benchmark.simulate(*battles, 300)
    assert min(few["covers"].mean(), many["covers"].mean()) >= 0.91 and many["width"].max() <= 1.02


@pytest.mark.parametrize("count", [1, 2, 3, 10])
@pytest.mark.parametrize("points", [0, 0.5, 1])
def test_a_few_labels_that_all_agree_claim_little(count, points):
    figure = plain_rate(np.full(count, float(points)), np.arange(count)).figure()
    assert 0 <= figure.lower <= figure.value == points <= figure.upper + 1e-12 and figure.upper - figure.lower > 0.3


def test_pairs_with_no_verdict_are_not_left_out():
    # The judge is sure only where the new response wins, which is half of the time.
    verdicts, truth = ["b", None] * 200, ["b", "a"] * 200
    found = rates_of(verdicts, truth[:60] + [None] * 340)
    assert found.no_verdict == 200 and found.judge_alone.lower < 0.5 and found.judge_alone.upper == pytest.approx(1)
    assert found.win_rate.lower < 0.5 < found.win_rate.upper


def test_each_slice_is_corrected_by_its_own_labels():
    labels = (["b"] * 40 + [None] * 160) + (["a", "tie", "both_bad", "b"] * 10 + [None] * 160) + [None] * 5
    found = rates_of(["b"] * 405, labels, ["fair"] * 200 + ["biased"] * 200 + ["new"] * 5)
    values = {name: rate.win_rate and rate.win_rate.value for name, rate in found.slices.items()}
    assert values == {"biased": 0.5, "fair": 1, "new": None} and found.win_rate.value == 0.75
    assert not found.uneven_labels and found.judge_alone.value == 1


def test_repeating_a_question_does_not_narrow_the_interval():
    once = rates_of(["a", "b"] * 20, ["a", "b"] * 20).win_rate
    often = rates_of(["a", "b"] * 200, ["a", "b"] * 200, questions=list(range(40)) * 10).win_rate
    assert often.lower == pytest.approx(once.lower)


@pytest.mark.parametrize("picked", ["slice", "verdict"])
def test_labels_that_are_no_random_sample_decide_nothing(picked):
    groups = ["a"] * 100 + ["b"] * 300
    verdicts, slices = (groups, None) if picked == "verdict" else (["b"] * 400, groups)
    found = rates_of(verdicts, ["b"] * 40 + [None] * 360, slices)
    assert "40% of the pairs" in found.uneven_labels and found.against(0.5, False) == "inconclusive"


def outputs(name, worth, ids=range(40)):
    return write_lines(name, ({"id": n, "question": f"Q{n}", "response": f"worth {worth}"} for n in ids))


def test_two_files_are_matched_by_id_and_labels_overrule_a_wrong_judge():
    outputs("old.jsonl", 3), outputs("new.jsonl", 8, range(39, -1, -1))
    asked = []
    with endpoint(lambda request: asked.append(1) or merit(request)) as url:
        words = shlex.split(f"winrate old.jsonl new.jsonl --judge {url} --revision march --at-least 0.5")
        first = cli(*words, "--pairs=pairs.jsonl", "--json", code=4)
        assert first.json["win_rate"] is None and first.json["judge_alone"]["value"] == 1
        assert "only the judge's" in first.err
        cli(*words, "--trust-judge")
        sample = read_unlabelled(here(), Path("pairs.jsonl"), FileOptions())[:20]
        append_labels(Path("labels.csv"), [annotation_of(item, "me", "a") for item in sample])
        shown = cli(*words, "--labels=labels.csv", "--trust-judge", code=3).out
        assert "0.0% (0.0% to" in shown and "regressed" in shown and len(asked) == 80
        suggested = cli("label", "pairs.jsonl", "--out=labels.csv", "--report", "--json").json["next"]
        assert cli(*shlex.split(suggested)[1:], "--json").json["labels"] == 20 and len(asked) == 80
        outputs("new.jsonl", 9)
        stale = cli(*words, "--labels=labels.csv", "--json", code=4)
    assert stale.json["labels"] == 0 and "has changed since" in stale.err


def test_a_sheet_with_some_labels_is_read_as_people_save_it():
    rows = [
        f"Q{n};worth 2;worth {1 + 8 * (n % 4 > 0)};{['Model_A', 'B', 'b', ' B'][n % 4] * (n < 40)}" for n in range(80)
    ]
    Path("pairs.csv").write_text("\n".join(["Question;Response A;Response B;Label", *rows]), encoding="utf-8-sig")
    with endpoint(merit) as url:
        found = cli("winrate", "pairs.csv", "--judge", url, "--at-least=0.5", "--json").json
    assert (found["pairs"], found["labels"], found["decision"]) == (80, 40, "pass") and found["labels_saved"] > 20
    assert found["win_rate"]["value"] == pytest.approx(0.75) and found["win_rate"].keys() == {"value", "lower", "upper"}


def test_a_judge_with_no_readable_reply_is_inconclusive():
    write_lines("pairs.jsonl", [{"question": "Q", "response_a": "x", "response_b": "y"}])
    with endpoint(merit) as url:
        assert "no verdict" in cli("winrate", "pairs.jsonl", "--judge", url, code=4).err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 0, "question": "Q0", "response": "x"}], "new.jsonl lacks 1 of the other file's ids"),
        ([{"question": "Q0", "response": "x"}], "share no id"),
        ([{"id": n, "question": "Q0", "response": "x"} for n in range(2)], 'differ in the question of "1"'),
    ],
)
def test_files_that_do_not_answer_the_same_items_are_refused(rows, message):
    words = "winrate", outputs("old.jsonl", 3, range(2)), write_lines("new.jsonl", rows), "--judge=rules"
    assert message in cli(*words, code=2).err


def test_outputs_that_are_pictures_become_the_responses():
    for name in ("red", "blue"):
        Image.new("RGB", (8, 8), name).save(f"{name}.png")
        write_lines(f"{name}.jsonl", [{"id": 1, "question": "Draw the sky.", "image": f"{name}.png"}])
    (battle,) = battles_between(here(), Path("red.jsonl"), Path("blue.jsonl"), FileOptions())
    assert (battle.image, battle.image_a[0].name, battle.image_b[0].name) == ((), "red.png", "blue.png")
