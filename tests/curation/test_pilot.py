"""A pilot, the check that a full run starts with, and a teacher's own prompt."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.judges import write_tokenizer
from tests.support.traces import trace

COUNT = 600
PROFILE = {
    "student": {"model": "base"},
    "teacher": {"model": "rules"},
    "distill": {"prompts": {"source": "prompts.jsonl"}, "both_orders": False},
    "curate": {"rows": 40, "pair_tokens": 60, "single_tokens": 30},
    "evaluate": {"suites": {"text": {"source": "generated:scenes", "limit": 1}}},
}


@pytest.fixture(autouse=True)
def prompts(workspace, monkeypatch):
    write_tokenizer("base")
    Path("pilot.yaml").write_text(json.dumps(PROFILE))
    monkeypatch.setenv("FLEXJUDGE_PROFILE", "pilot.yaml")
    rows = (trace(n, words=1) for n in range(COUNT))
    write_lines(
        "prompts.jsonl",
        ({**row, "question": f"No. {row['id']}: {row['question']}", "reply": None} for row in rows),
    )


@contextmanager
def teacher(is_long):
    """Agrees with every label, but reasons at length only where `is_long(number)`. Yields its setting and its calls."""
    asked = []

    def reply(request):
        asked.append(number := int(re.search(r"No\. p(\d+)", text_of(request))[1]))
        return completion(trace(number, words=48 if is_long(number) else 1)["reply"])

    with endpoint(reply) as url:
        yield f"--set=teacher.model={url}", asked


def test_a_pilot_shows_the_funnel_and_asks_about_no_more_prompts_than_it_was_given():
    with teacher(lambda number: number % 4 == 0) as (model, asked):
        shown = cli("distill", "--pilot=80", model).out
    usable = sum(number % 4 == 0 for number in asked)
    assert len(set(asked)) == len(asked) == 80 and max(asked) > COUNT / 2 and not Path("build").exists()
    assert re.search(rf"too short +{80 - usable}\nusable +{usable}\n", shown)
    assert "40 rows will need about" in shown and "too few" not in shown


@pytest.mark.slow
def test_the_projected_number_of_prompts_is_about_what_curation_then_needs():
    def curates(count, model):
        cli("distill", model, f"--set=distill.prompts.limit={count}", "--set=distill.check_yield=false")
        return cli("curate", code=None).code == 0

    with teacher(lambda number: number % 4 == 0) as (model, _):
        pilot = cli("distill", "--pilot=200", model, "--json").json
        fewest, most = pilot["interval"]
        assert fewest < 40 * 4 < most and pilot["enough"]
        assert curates(most, model) and not curates(fewest, model)


def test_a_pilot_that_finds_no_usable_trace_gives_a_lower_bound():
    with teacher(lambda _: False) as (model, _):
        pilot = cli("distill", "--pilot=50", model, "--json").json
    assert pilot["needed"] is None and pilot["interval"][0] > 50 and not pilot["enough"]


def test_a_teacher_that_is_right_about_one_side_alone_cannot_fill_a_balanced_set():
    with teacher(lambda number: trace(number)["label"] == "a") as (model, _):
        assert "0 of 50 prompts are fit for pair rows won by b" in cli("distill", "--pilot=50", model).out


def test_a_full_run_stops_early_when_it_cannot_get_there():
    with teacher(lambda number: number % 20 == 0) as (model, asked):
        said = cli("distill", model, "--set=curate.rows=300", code=2).err
    assert (
        len(asked) == 64
        and "stopped early" in said
        and "too short" in said
        and not Path("build/distill/traces.jsonl").exists()
    )


@pytest.mark.slow
def test_a_file_whose_first_rows_are_useless_is_not_stopped_and_no_prompt_is_paid_for_twice():
    with teacher(lambda number: number >= COUNT / 2) as (model, asked):
        summary = cli("distill", model, "--set=curate.rows=100", "--json").json
    assert sorted(asked) == list(range(COUNT)) and summary["traces"]["rows"] == COUNT
    cli("curate", "--set=curate.rows=100")


def test_the_replies_of_a_pinned_teachers_pilot_serve_the_full_run():
    with teacher(lambda _: True) as (model, asked):
        for pilot in (["--pilot=10"], []):
            cli("distill", *pilot, model, "--set=teacher.revision=one", "--set=distill.prompts.limit=30")
    assert sorted(asked) == list(range(30))


def test_the_teacher_gets_its_own_prompt_and_the_student_its_own_names():
    Path("system.txt").write_text("Weigh them, as in {this}.\n")
    Path("user.txt").write_text("[Q] {question}\n[Assistant 1] {response_a}\n[Assistant 2] {response_b}\n")
    pair = {"question": "q", "response_a": "x", "response_b": "y", "label": "a"}
    write_lines("prompts.jsonl", [pair, pair | {"response_b": "I am Assistant 2."}])
    reasoning = "Assistants 1 and 2 differ. Assistant 1's is right, assistant 2 is not, as assistant 12 says."
    seen = []

    def reply(request):
        seen.append([message["content"] for message in request["messages"]])
        return completion(f"<think>{reasoning}</think><answer>9</answer><answer>2</answer>")

    own = "--set=teacher.system=system.txt", "--set=teacher.template=user.txt"
    with endpoint(reply) as url:
        cli("distill", f"--set=teacher.model={url}", *own)
    assert ["Weigh them, as in {this}.", "[Q] q\n[Assistant 1] x\n[Assistant 2] y"] in seen
    renamed, quoting = (row["reply"] for row in read_lines("build/distill/traces.jsonl"))
    assert "Responses A and B differ. Response A's is right, Response B is not, as assistant 12 says." in renamed
    assert reasoning in quoting
    assert "needs a `template`" in cli("distill", own[0], code=2).err
