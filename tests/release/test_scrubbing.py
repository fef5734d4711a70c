"""What is left of a judgment once its item is erased."""

import json

from hypothesis import given
from hypothesis import strategies as st

from flexjudge.judge.spellings import FOREIGN
from flexjudge.records.erasures import Footprint
from flexjudge.records.judgments import Judgment
from flexjudge.release.scrubbing import scrubbed
from flexjudge.scoring.replies import ranking_scores, with_verdict
from tests.support.personal import PATIENT

ANSWERS = st.lists(
    st.sampled_from(["8", "3.5", "0", "11", "0.00001", "A", "b", "tie", "both good", PATIENT]), max_size=4
)


@st.composite
def judgments(draw):
    spelling = draw(st.sampled_from(["tags", *FOREIGN]))

    def reply():
        answers = draw(ANSWERS)
        try:
            verdict = FOREIGN[spelling].write(answers)
        except (LookupError, ValueError):
            verdict = "".join(f"<answer>{answer}</answer>" for answer in answers)
        return f"<think>{PATIENT}</think>{verdict}"

    label, field, replies = draw(
        st.sampled_from(
            [("a", "reply", 0), ("a", "replies", 2), (5.0, "reply", 0), ("cab", "reply", 0), ("cab", "matches", 3)]
        )
    )
    said = [reply() for _ in range(replies)] or reply()
    return {"suite": "s", "item": "x", "label": label, "order": draw(st.sampled_from(["ab", "ba"]))} | {
        field: said,
        "spelling": spelling,
    }


@given(st.lists(judgments(), min_size=10, max_size=10))
def test_an_erased_judgment_is_read_as_it_was_before(rows):
    for row in rows:
        line = scrubbed("candidate.jsonl", json.dumps(row).encode(), Footprint(item="x"))
        assert PATIENT.encode() not in line and scrubbed("candidate.jsonl", line, Footprint(item="x")) == line
        before, after = (with_verdict(Judgment.model_validate(each)) for each in (row, json.loads(line)))
        assert before.verdict == after.verdict
        assert before.task != "ranking" or ranking_scores(before) == ranking_scores(after)
