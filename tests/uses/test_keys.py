"""An answer key is matched as a person would match it."""

import pytest

from flexjudge.uses.best_of.keys import concludes


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        ("2.0", ["2", "The answer is 2.", "So 2.00 m", r"\boxed{4/2}"], ["20", "2.5", "-2", "1/2", "not 2, but 3"]),
        ("1200", ["1,200", "$1,200.00", r"\boxed{1{,}200}"], ["1,200,000", "11,200", "1.200", "1, 200"]),
        ("1,200", ["Answer: 1200"], ["200"]),
        ("0.5", [".5", "1/2", r"\boxed{\frac{1}{2}}"], ["5", "1/0", "9" * 5000]),
        ("-3", ["x = \u22123"], ["3", "5-3"]),
        (
            "Lima",
            ["not Cusco, but Lima", "Not Cusco but Lima.", "It is Lima, not Cusco.", "I'm not sure. Lima?"],
            ["not Lima, but Cusco", "Cusco rather than Lima", "It isn't **Lima**.", "Lima is not it; Cusco is."],
        ),
        ("not enough information", ["There is not enough  information."], ["There is enough information."]),
    ],
)
def test_a_key_counts_in_any_spelling_of_its_number_and_not_where_it_is_denied(key, right, wrong):
    assert [response for response in right + wrong if concludes(response, key)] == right
