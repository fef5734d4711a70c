"""Reasoning and answers in scripts that put no space between words."""

import pytest

from flexjudge.curation.rewriting import halved, split_first, unnumbered, with_remark_instead
from flexjudge.records.text import word_count
from tests.curation.test_curation import curate, said
from tests.support.traces import trace

SINGLES = "curate.single_share=1", "curate.five_share=0", "curate.single_tokens=0"


def reasoned(reasoning):
    return trace(0, scores=(9, 2)) | {"reply": f"<think>{reasoning}</think><answer>9</answer><answer>2</answer>"}


@pytest.mark.parametrize(
    ("reasoning", "part"),
    [
        ("回答A是正确的。回答B是错误的。", "回答是正确的。"),
        ("两个回答都很短。助手1答对了。它很清楚。助手2答错了。", "助手答对了。它很清楚。"),
        ("第一个回答很好。另一个不行。", "回答很好。"),
        ("回答A比回答B好。", ""),
        ("回答Aは正しいです。回答Bは誤りです。", "回答は正しいです。"),
        ("คำตอบ A ถูกต้อง คำตอบ B ผิด", "คำตอบ ถูกต้อง"),
    ],
)
def test_a_single_row_keeps_only_what_is_said_of_the_first_response(reasoning, part):
    assert "".join(split_first(reasoning)) == reasoning and unnumbered(split_first(reasoning)[1]) == part


def test_chinese_reasoning_gives_a_single_row():
    (row,) = curate([reasoned("回答A是正确的。回答B是错误的。")], *SINGLES, rows=1)
    assert said(row) == "<think>回答是正确的。</think><answer>9</answer>"


def test_reasoning_that_never_names_the_first_response_is_given_as_the_cause():
    message = curate([reasoned("Ensimmäinen on oikein. Toinen on väärin.")], *SINGLES, rows=1, code=2)
    assert "In 1 traces no sentence is about the first response alone" in message


def test_a_remark_replaces_only_what_is_said_of_its_response():
    assert with_remark_instead("回答A是正确的。回答B是错误的。", "b", "B is empty.") == "回答A是正确的。B is empty."


@pytest.mark.parametrize("reasoning", ["我给回答A打8分。", "回答A值八分。", "回答Aは8点です。"])
def test_reasoning_that_quotes_a_score_is_not_left_on_the_wrong_scale(reasoning):
    assert halved(reasoning, (8, 3)) is None


def test_the_number_in_a_responses_name_is_no_score():
    assert halved("助手1对了。助手2错了。", (8, 2)) == ("助手1对了。助手2错了。", (4, 1))


@pytest.mark.parametrize(
    ("short", "long"), [("八条。", "蜘蛛一共长着四对步足所以是八条腿。"), ("แปดขา", "แมงมุมมีขาทั้งหมดสี่คู่จึงมีแปดขา")]
)
def test_a_longer_answer_counts_as_more_words(short, long):
    assert word_count(long) > 4 * word_count(short) > 0


def test_words_with_spaces_are_counted_as_they_stand():
    assert word_count("Un café, s'il vous plaît") == 5
