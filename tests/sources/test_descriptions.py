"""Descriptions that are faithful or that hallucinate: the training text, and those of generated media."""

import re
from collections import Counter
from itertools import islice

import pytest

from flexjudge.params.load import load_params
from flexjudge.records.items import Item, Probe
from flexjudge.sources.synthetic import generate
from flexjudge.sources.synthetic.everyday.words import COLORS, NUMBERS
from tests.support.commands import ROOT, cli, read_lines
from tests.support.here import here
from tests.support.judges import write_tokenizer


def first(count, name, kind=Item):
    return list(islice(generate(here(), name, 0, kind), count))


def right_and_wrong(item):
    return (item.response_a, item.response_b)[:: 1 if item.label == "a" else -1]


@pytest.fixture(scope="module")
def items():
    return first(3000, "descriptions")


def test_length_and_position_do_not_tell_the_faithful_description(items):
    lengths = [tuple(map(len, right_and_wrong(item))) for item in items]
    assert abs(sum((right > wrong) - (right < wrong) for right, wrong in lengths)) < 0.05 * len(items)
    assert Counter(item.label for item in items) == {"a": 1500, "b": 1500}
    words = [len(item.response_a.split()) for item in items]
    assert min(words) == 1 and max(words) > 35


def test_a_response_with_more_errors_scores_lower(items):
    scores = {(len(item.errors[item.response_a]), item.scores[0]) for item in items}
    assert sorted(scores) == [(0, 10), (1, 4), (2, 2), (3, 1)]


def test_counts_and_colors_are_the_scenes_unless_the_key_calls_them_errors(items):
    checked = Counter()
    for item in items:
        scene = {name: (int(n), color) for n, name, color in re.findall(r"(\d) (\w+) \((\w+)", item.question)}
        for response, errors in item.errors.items():
            for claim in re.finditer(rf"({'|'.join(NUMBERS[1:])}) ({'|'.join(COLORS)}) (\w+)", response.lower()):
                is_true = scene.get(claim[3]) == (NUMBERS.index(claim[1]) + 1, claim[2])
                assert is_true or any(claim[0] in error for error in errors)
                assert not (is_true and claim[0] in errors)
                checked[is_true] += 1
    assert min(checked[True], checked[False]) > 50


@pytest.mark.parametrize("media", ["images", "videos"])
def test_only_the_faithful_description_has_all_the_facts_of_its_medium(media):
    probes = first(16, media, Probe)
    for item in first(12, f"described-{media}"):
        facts = [probe.answer.lower() for probe in probes if probe.media() == item.media()]
        right, wrong = (text.lower() for text in right_and_wrong(item))
        assert len(facts) == 4 and all(fact in right for fact in facts)
        assert sum(fact not in wrong for fact in facts) == 1


def test_the_laptop_profile_teaches_a_yes_or_no_and_then_its_reasons_from_text_alone():
    write_tokenizer("base")
    cli("distill")
    cli("curate", "--set=student.model=base")
    rows = read_lines("build/curate/rows.jsonl")
    replies = [row["completion"][0]["content"] for row in rows]
    yes = replies.count("Yes. The response matches the scene.")
    assert (
        0.4 < yes / len(rows) < 0.6
        and sum(reply.startswith("No. The response ") for reply in replies) == len(rows) - yes
    )
    assert all(row["prompt"][-1]["content"].endswith("Answer yes or no.") and "images" not in row for row in rows)


def test_the_caption_example_trains_the_laptop_judge():
    example, laptop = load_params(str(ROOT / "examples/photos/captions.yaml")), load_params("laptop")
    for section in ("student", "teacher", "prompt", "judge", "distill", "curate", "train"):
        assert getattr(example, section) == getattr(laptop, section)


def test_a_pair_row_has_scores_where_a_single_row_has_a_yes_or_no():
    write_tokenizer("base")
    cli("distill", "--set=distill.prompts.limit=20")
    sets = "student.model=base", "curate.rows=8", "curate.single_share=0.5", "curate.harden=0"
    assert "pair rows teach it little" in cli("curate", *(f"--set={each}" for each in sets)).err
    rows = read_lines("build/curate/rows.jsonl")
    forms = {(row["format"], row["completion"][0]["content"].count("<answer>")) for row in rows}
    assert forms == {("pair", 2), ("single", 0)}
