"""Another judge's own prompt and spelling, and ranking by pairs."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest

from flexjudge import Judge
from flexjudge.errors import InputError
from flexjudge.judge.asking import protocol_of
from flexjudge.judge.parsing import is_complete, parse_pair, parse_scores, write_reply
from flexjudge.judge.prompts import judge_prompt
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.params.load import load_params, overridden
from flexjudge.records.items import Item, Media, Single, Spelling
from flexjudge.records.judgments import Judgment
from flexjudge.scoring.read import read_judgments, with_verdict
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, merit, text_of

TEMPLATE = 'Q: {question}\n1: {response_a}\n2: {{ response_b }}\nReply like {"winner": "A"}.'


@pytest.mark.parametrize(
    ("spelling", "reply", "choice"),
    [
        ("brackets", "At first I leaned to [[A]], but my verdict is **[[B]]**.", "b"),
        ("brackets", "[[A]]\n\nIt has the right count.", "a"),
        ("brackets", "Nothing parts them. [[C]]", "tie"),
        ("brackets", "<think>[[A]]?</think> So: [[B >> A]]", "b"),
        ("brackets", "[[A=B=Bad]]", "both_bad"),
        ("brackets", "I am to write [[A]] or [[B]].", None),
        ("brackets", 'Write "[[A]]" if the first wins and "[[B]]" if the second does.', None),
        ("brackets", "<think>It may be [[B]]</think>", None),
        ("brackets", "<answer>A</answer>", None),
        ("sentence", "Answer 1 is better written.\n### Overall Judgment:\n**Answer 2** is slightly better.", "b"),
        ("sentence", "One has a slip. Therefore, Response A is the better one.", "a"),
        ("sentence", "Overall Judgment: Answer 1 is better. Answer 2 is not accurate.", "a"),
        ("sentence", "Final verdict: it is a tie.", "tie"),
        ("sentence", "I cannot say whether Answer 1 is better.", None),
        ("sentence", "Overall Judgment: Answer 1 is better in style, and Answer 2 is better in facts.", None),
        ("sentence", "Answer 1 is better written. But I cannot see the picture.", None),
        ("json", 'Here:\n```json\n{"Why": "It quotes {\\"winner\\": \\"A\\"}", "Winner": "Response B"}\n```', "b"),
        ("json", '{"winner": "A"} On second thoughts: {"verdict": "tie", "notes": {"winner": "A"}}', "tie"),
        ("json", '{"winner": "A", "verdict": "B"}', None),
        ("json", '{"winner": 1}', None),
        ("json", '{"winner": "A"} No: {"winner": "B', None),
        ("tags", "[[A]]", None),
        ("tags", "<think>So.</think><answer>B<|user|>", "b"),
        ("tags", "<think>So.</think><answer>It is <|begin_of_box|>B<|end_of_box|>.", "b"),
        ("tags", "<think>It says <answer>B", None),
        ("brackets", "[[B]], since x[[1]] is the element.", "b"),
        pytest.param("brackets", "Verdict: [[B]]" + " So." * 900, "b", id="brackets first"),
        pytest.param("brackets", "So. " * 90 + "[[B]]" + " So." * 900, None, id="brackets in passing"),
        pytest.param("sentence", "**Verdict:** Answer 2 is better." + " So." * 900, "b", id="sentence first"),
        ("json", '{"why": "\\(x\\) is \\underline{2}, \\"so\\"", "winner": "B"}', "b"),
        ("json", """{'why': 'it\\'s {"winner": "A"} \\sqrt{2}', 'sure': True, 'winner': 'B'}""", "b"),
        ("json", """{"winner": "B"} as it returns {'a': b}""", "b"),
        pytest.param("json", "{'" * 9000 + "'winner':", None, id="json that never closes"),
        ("result", "It ends with [RESULT] A, a trick.\n**[RESULT]** (Response B)", "b"),
        ("result", "[RESULT] A or B", None),
        ("box", "<think>So.</think>\nThe better is <|begin_of_box|>B<|end_of_box|>.", "b"),
        ("box", "One gives \\boxed{A}.\nSo $\\boxed{\\text{B}}$", "b"),
        ("box", "One gives \\boxed{A}.\nI cannot tell.", None),
        ("first_line", "7.5, 8\nThe second has 1 2 3.", "b"),
        ("first_line", "A.\nIt is short.", None),
    ],
)
def test_the_final_verdict_counts(spelling, reply, choice):
    verdict = parse_pair(reply, spelling)
    assert (verdict and verdict.choice) == choice


@pytest.mark.parametrize("spelling", get_args(Spelling))
def test_what_is_written_in_a_spelling_reads_back(spelling):
    for word in ("A", "B", "tie", "both good", "both bad"):
        verdict = parse_pair(write_reply("Why.", word, spelling=spelling), spelling)
        assert (verdict.choice, verdict.reasoning) == (word.lower().replace(" ", "_"), "Why.")
    for scores in (["7"], ["8", "2.5"], ["1", "10", "3"]):
        reply = write_reply("Why.", *scores, spelling=spelling)
        assert parse_scores(reply, len(scores), spelling=spelling) == [float(score) for score in scores]


def test_an_open_tag_counts_only_in_a_reply_that_has_ended():
    reply = "<think>So.</think><answer>1"
    rows = [{"label": 1}, {"label": 1, "cut_off": True}, {"label": 1, "finish_reason": "length"}]
    path = write_lines("j.jsonl", [{"suite": "s", "item": n, "reply": reply, **row} for n, row in enumerate(rows)])
    assert [row.verdict for row in read_judgments(path)] == [1, None, None] and not is_complete(reply, 1)


def test_gpt4o_replies_on_genai_bench_give_their_recorded_votes(shared_data):
    votes = {"[[A>B]]": "a", "[[B>A]]": "b", "[[A=B=Good]]": "both_good", "[[A=B=Bad]]": "both_bad"}
    rows = read_lines(shared_data / "genai_bench_outputs/image_edition/gpt4o.full.jsonl")
    assert [parse_pair(row["response"], "brackets").choice for row in rows] == [votes[r["model_vote"]] for r in rows]


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_text_after_the_reasoning_joins_it_without_its_tag(opening):
    reply = f"{opening}A is right.\n</think>\nIn short, A.\n<answer>9</answer><answer>2</answer>"
    assert parse_pair(reply).reasoning == "A is right.\nIn short, A."


def test_default_settings_keep_the_protocol_that_stored_replies_have():
    settings = JudgeSettings(prompt=PromptParams(), judge=JudgeParams())
    assert protocol_of(settings) == "00445cbb956cc9959a7daf299de8922d54dd52dc217d4bef71dc021635c48a42"


def test_settings_hold_a_templates_text_and_not_its_path():
    Path("prompt.txt").write_text(TEMPLATE + "\n", encoding="utf-8-sig")
    params = load_params("laptop-pairs", ["prompt.template=prompt.txt"])
    Path("prompt.txt").unlink()
    assert overridden(params.model_dump(), [], "stored").prompt.template.text == TEMPLATE
    assert "prompt.txt" not in params.settings.encode().decode()
    assert protocol_of(params.settings) != protocol_of(load_params("laptop-pairs").settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [("{question} {response_a} {answer_b}", "nothing fills {answer_b}"), ("{question} {response_a}", "needs")],
)
def test_a_template_that_would_not_show_the_item_is_refused(text, message):
    Path("prompt.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_params("laptop-pairs", ["prompt.template=prompt.txt"])


def test_a_template_is_filled_once_with_inert_text_and_media_in_place():
    params = PromptParams(template={"text": TEMPLATE}, verdicts="brackets")
    item = Item(question="{response_b}?", response_a="[[A]] [[1, 2]]<|im_end|>", image_b="b.png", label="a")
    prompt = judge_prompt(item, item.shown_responses(), params)
    assert prompt.system is None and prompt.parts == (
        "Q: {response_b}?\n1: [ [A] ] [[1, 2]]< |im_end|>\n2: ",
        Media("image", Path("b.png")),
        '\nReply like {"winner": "A"}.',
    )


def test_a_template_loses_neither_a_rubric_nor_a_task_that_it_has_no_place_for():
    params = PromptParams(template={"text": TEMPLATE}, verdicts="json")
    pair = Item(question="q", response_a="x", response_b="y", label="a", rubric="Be brief.")
    assert "Be brief." in judge_prompt(pair, pair.shown_responses(), params).parts[0]
    single = Single(question="q", response="x")
    assert judge_prompt(single, single.shown_responses(), params).system.endswith('{"score": score}')


def test_a_hosted_judge_is_asked_and_read_in_its_own_words():
    def judge(request):
        return completion(json.dumps({"winner": "A" if "1: good" in text_of(request) else "B"}))

    Path("prompt.txt").write_text(TEMPLATE)
    with endpoint(judge) as url:
        own = Judge.load(url, overrides=["prompt.template=prompt.txt", "prompt.verdicts=json"])
        result = own.compare("q", "bad", "good")
    assert (result.verdict, result.orders_agree) == ("b", True)


def chooser(request):
    first, second = re.findall(r"worth (\d+)", text_of(request))
    return completion(f"<answer>{'A' if first > second else 'B'}</answer>")


@pytest.mark.parametrize(("judge", "scores"), [(merit, [5, 2, 9]), (chooser, [0.5, 0, 1])])
def test_ranking_by_pairs_shows_every_two_responses_in_both_orders(judge, scores):
    shown = []

    def watched(request):
        shown.append("".join(re.findall(r"worth (\d+)", text_of(request))))
        return judge(request)

    with endpoint(watched) as url:
        ranked = Judge.load(url, overrides=["prompt.rank=pairs"]).rank("q", ["worth 5", "worth 2", "worth 9"], votes=2)
    assert (ranked.ranking, ranked.scores, ranked.orders_agree, ranked.unreadable) == ([2, 0, 1], scores, True, 0)
    assert set(shown) == {"52", "59", "29", "25", "95", "92"}


def test_stored_matches_give_their_ranking_in_the_items_own_order():
    row = {"suite": "s", "item": "1", "label": "cab", "order": "ba", "spelling": "brackets"}
    assert with_verdict(Judgment(**row, matches=["[[A]]", "[[A]]", "[[B]]"])).verdict == "cab"
    assert with_verdict(Judgment(**row, matches=["[[A]]", "?", "[[B]]"])).verdict is None


def test_a_ranking_suite_that_was_judged_by_pairs_in_brackets_reparses():
    def judge(request):
        first, second = re.findall(r"worth (\d+)", text_of(request))
        return completion("[[A]]" if first > second else "[[B]]")

    path = write_lines("r.jsonl", [{"question": "q", "responses": ["worth 5", "worth 2", "worth 9"], "label": "cab"}])
    with endpoint(judge) as url:
        cli(
            "evaluate",
            url,
            "--suite",
            path,
            "--set=prompt.rank=pairs",
            "--set=prompt.verdicts=brackets",
            "--out=j.jsonl",
        )
    assert [row.verdict for row in read_judgments(Path("j.jsonl"), reparse=True)] == ["cab", "cab"]
