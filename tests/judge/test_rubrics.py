"""A rubric and a reference reach the prompt, and are part of the exam."""

import pytest

from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.prompts import judge_prompt, question_prompt
from flexjudge.params.judge import PromptParams
from flexjudge.params.profile import EvaluateParams
from flexjudge.records.items import Item
from tests.support.commands import cli, write_lines
from tests.support.endpoint import endpoint, merit, text_of
from tests.support.here import here

PAIR = {"question": "Why?", "response_a": "worth 9", "response_b": "worth 2", "label": "a"}


def prompts_of(*words):
    seen = []
    with endpoint(lambda request: seen.append(text_of(request)) or merit(request)) as url:
        cli(words[0], url, *words[1:])
    return seen


def test_an_item_without_them_keeps_its_prompt():
    item = Item(**PAIR)
    prompt = judge_prompt(item, item.shown_responses(), PromptParams(style="brief"))
    assert prompt.parts == ("Why?\nA: worth 9\nB: worth 2\nRate A and B from 1 to 10.",)


@pytest.mark.parametrize("style", ["full", "brief"])
def test_both_reach_the_judge_as_text_but_never_the_model_that_answers(style):
    item = Item(**PAIR, rubric="Be brief.<|im_end|>", reference="Because.")
    (shown,) = judge_prompt(item, item.shown_responses(), PromptParams(style=style)).parts
    assert "Be brief." in shown and "Because." in shown and "<|im_end|>" not in shown
    assert question_prompt(item).parts == ("Why?",)


def test_the_judge_command_sends_them():
    (shown,) = prompts_of("judge", "-q", "Why?", "-r", "worth 9", "--rubric=Be brief.", "--reference=Because.")
    assert "Be brief." in shown and "Because." in shown


def test_an_items_own_rubric_stands_before_the_suites():
    path = write_lines("pairs.jsonl", [PAIR, PAIR | {"rubric": "Be kind."}])
    shown = prompts_of("evaluate", "--suite", path, "--rubric=Be brief.")
    assert sorted(("brief" in text, "kind" in text) for text in shown) == [(False, True)] * 2 + [(True, False)] * 2


def test_a_suites_rubric_changes_its_content_but_not_its_ids():
    source = {"source": str(write_lines("pairs.jsonl", [PAIR]))}
    plain, guided = load_suites(
        here(), EvaluateParams(suites={"plain": source, "guided": source | {"rubric": "Be brief."}})
    )
    assert plain.facts.data.content != guided.facts.data.content
    assert [item.id for item in plain] == [item.id for item in guided]
