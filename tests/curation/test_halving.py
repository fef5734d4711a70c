"""Moving reasoning to the scale of 5 changes scores, and nothing else."""

import pytest

from flexjudge.curation.rewriting import halved


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "I give Assistant 1 an 8, and Assistant 2 a score of 3.",
            "I give Assistant 1 a 4, and Assistant 2 a score of 2.",
        ),
        (
            "It names 4 causes. It deserves 8 out of 10 because of that.",
            "It names 4 causes. It deserves 4 out of 5 because of that.",
        ),
        ("**Assistant 1:** 8/10\nScore: 3", "**Assistant 1:** 4/5\nScore: 2"),
        ("On a scale of 1 to 10, I rate it 8.", "On a scale of 1 to 5, I rate it 4."),
        ("An 4-bit adder is named. It scores 8.", "An 4-bit adder is named. It scores 4."),
    ],
)
def test_the_judges_own_scores_are_halved(before, after):
    assert halved(before, (8, 3)) == (after, (4, 2))


@pytest.mark.parametrize(
    "text",
    [
        "It cites that 8 out of 10 dentists agree.",
        "It gets 8 out of 10 questions right.",
        "Assistant 2 gets 3 facts wrong.",
        "Assistant 2 adds the numbers and gets 3.",
        "The poem counts from 1 to 10.",
        "It explains a pain scale of 1 to 10.",
        "The home team scored 3.",
        "Assistant 1 says that the film is rated 8/10.",
        "It gives a date of 3/10.",
        "I would rate it 7 for style.",
        "It scores 8,000.",
    ],
)
def test_a_number_that_may_be_something_else_keeps_the_scale_of_10(text):
    assert halved(f"{text} I give it a score of 8.", (8, 3)) is None
