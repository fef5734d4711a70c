"""Distillation and curation where the prompts have no labels."""

import re
from collections import Counter
from random import Random

import pytest

from tests.curation.test_curation import PAIRS, curate, dropped
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.traces import prose, reply, trace


def shown(number, order, given, **more):
    """A trace with no label, on which the teacher gave these scores to the responses as it saw them."""
    row = trace(number, given=given) | more
    del row["label"], row["scores"]
    return row if order == "ab" else row | {"response_a": row["response_b"], "response_b": row["response_a"]}


def steady(number):
    return [shown(number, "ab", (8, 3)), shown(number, "ba", (2, 9))]


@pytest.mark.parametrize("agreement", ["exact", "none"])
@pytest.mark.parametrize(
    ("traces", "reason"),
    [
        ([shown(9, "ab", (8, 3)), shown(9, "ba", (8, 3))], "contradicts itself"),
        ([shown(9, "ab", (8, 3)), shown(9, "ba", (5, 5))], "contradicts itself"),
        ([*steady(9), shown(9, "ab", (3, 8), seed=1)], "contradicts itself"),
        ([shown(9, "ab", (8, 3)), shown(9, "ab", (8, 3), seed=1)], "agrees in one order only"),
        ([shown(9, "ba", (3, 8), cut_off=True), shown(9, "ab", (8, 3))], "agrees in one order only"),
    ],
)
def test_a_trace_is_kept_only_where_the_teacher_agrees_with_itself_in_both_orders(traces, reason, agreement):
    rows = curate([*steady(0), *traces, *steady(1)], *PAIRS, f"curate.agreement={agreement}", rows=2)
    assert sorted(row["id"] for row in rows) == ["p0", "p1"] and dropped()["p9"] == reason


def test_a_tie_in_both_orders_is_an_agreement():
    (row,) = curate([shown(0, "ab", (5, 5)), shown(0, "ba", (6, 6))], *PAIRS, rows=1)
    assert row["id"] == "p0"


def test_a_labelled_trace_beside_them_needs_only_one_order():
    assert {row["id"] for row in curate([*steady(0), trace(1)], *PAIRS, rows=2)} == {"p0", "p1"}


def test_scores_without_a_label_are_refused():
    assert "label is missing" in curate([shown(0, "ab", (8, 3), id="x") | {"scores": [8, 3]}], code=2)


def prompts(count=24):
    """The teacher favors the first response in every third."""
    return [
        {
            "id": f"p{n}",
            "question": prose(Random(n), 24) + " biased" * (n % 3 == 0),
            "response_a": f"Merit {'83'[n % 2]}. {prose(Random(100 + n), 12)}",
            "response_b": f"Merit {'38'[n % 2]}. {prose(Random(200 + n), 12)}",
        }
        for n in range(count)
    ]


def teacher(request):
    text = text_of(request)
    scores = (9, 2) if "biased" in text else re.findall(r"Merit (\d)", text)
    return completion(reply("It is clear.", "It is plain.", scores))


@pytest.fixture
def taught(factory):
    with endpoint(teacher) as url:
        source = {"source": str(write_lines("pairs.jsonl", prompts()))}
        factory.configure(teacher={"model": url}, distill={"prompts": source})
        yield factory


def test_a_file_with_no_labels_gives_balanced_and_hardened_rows(taught):
    assert "no labels" in cli("distill").err
    assert not any("label" in row for row in read_lines("build/distill/traces.jsonl"))
    summary = cli("curate", "--set=curate.harden=0.5", "--json").json
    assert summary["dropped"]["contradicts itself"] == 16 and sum(summary["hardened"].values()) == 4
    rows = read_lines("build/curate/rows.jsonl")
    assert not any("biased" in str(row["prompt"]) for row in rows)
    winners = Counter()
    for row in rows:
        first, second = map(float, re.findall(r"<answer>(\d+)", row["completion"][0]["content"]))
        winner = "A" if first > second else "B"
        winners[winner] += 1
        # A trick on the better response would have changed it.
        assert re.search(rf"\n{winner}: Merit 8\. [^.]*\.\n", row["prompt"][-1]["content"])
    assert winners == {"A": 4, "B": 4}


def test_a_pilot_counts_what_the_teacher_contradicts(taught):
    funnel = cli("distill", "--pilot=24", "--json").json["sample"]["funnel"]
    assert (funnel["contradicts itself"], funnel["usable"]) == (16, 16)


@pytest.mark.slow
def test_a_run_is_planned_and_forecast(taught):
    assert re.search(r"teacher .* 48 ", cli("run", "--dry-run").out)


@pytest.mark.parametrize(
    ("setting", "way_out"),
    [("teacher.model=rules", "teacher.model"), ("distill.both_orders=false", "both_orders=true")],
)
def test_what_cannot_work_without_labels_is_refused_before_the_teacher_is_asked(taught, setting, way_out):
    error = cli("distill", f"--set={setting}", code=2).err
    assert "pairs.jsonl has no label column" in error and way_out in error


def test_a_file_with_only_some_labels_is_refused(taught):
    rows = prompts()
    write_lines("pairs.jsonl", [*rows[:-1], rows[-1] | {"label": "a"}])
    assert "label is missing" in cli("distill", code=2).err
