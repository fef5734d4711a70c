"""The training text of laptop-pairs."""

import re
from collections import Counter
from itertools import islice

import pytest

from flexjudge.params.load import load_params
from flexjudge.records.items import Item
from flexjudge.sources import imagefolder
from flexjudge.sources.synthetic import generate
from tests.support.commands import ROOT, cli, read_lines
from tests.support.here import here
from tests.support.judges import write_tokenizer


@pytest.fixture(scope="module")
def items():
    return list(islice(generate(here(), "everyday", 0, Item), 5000))


def text_of(items):
    return " ".join(f"{item.question} {item.response_a} {item.response_b}" for item in items).lower()


def test_no_class_of_the_real_photos_is_in_it(items, shared_data):
    words = set(re.findall(r"[a-z]+", text_of(items)))
    classes = [folder.name for folder in (shared_data / "grocery_photos/photos").iterdir()]
    assert len(classes) == 21
    assert not [name for name in classes if words & {name, name.removesuffix("s"), name.removesuffix("es")}]


def test_no_wording_of_a_photo_folders_suite_is_in_it(items):
    text = text_of(items)
    wordings = [*imagefolder.QUESTIONS, *imagefolder.SENTENCES, imagefolder.PROBE_QUESTION, imagefolder.PROBE_STEM]
    assert not [wording for wording in wordings if wording.lower().removesuffix(" {}.") in text]


def test_labels_follow_from_the_claims_and_neither_side_nor_length_gives_them_away(items):
    for item in items:
        right = [item.claims[response] == item.truth for response in (item.response_a, item.response_b)]
        assert item.label == {(True, False): "a", (False, True): "b"}.get(tuple(right), "tie")
        assert all(claim in response for response, claim in item.claims.items())
    labels = Counter(item.label for item in items)
    assert abs(labels["a"] - labels["b"]) < 100 and {item.scores for item in items if item.label == "tie"} == {
        (9, 9),
        (2, 2),
    }
    uneven = [item for item in items if item.label != "tie" and len(item.response_a) != len(item.response_b)]
    longer_wins = sum((len(item.response_a) > len(item.response_b)) == (item.label == "a") for item in uneven)
    assert abs(longer_wins / len(uneven) - 0.5) < 0.03


def test_the_pairs_profile_teaches_pairs_single_scores_and_ties_from_text_alone():
    write_tokenizer("base")
    cli("distill", "--profile=laptop-pairs")
    cli("curate", "--profile=laptop-pairs", "--set=student.model=base", "--set=curate.harden=0")
    rows = read_lines("build/curate/rows.jsonl")
    verdicts = Counter(" ".join(re.findall(r"<answer>(\d)", row["completion"][0]["content"])) for row in rows)
    assert verdicts.keys() == {"9 2", "2 9", "9 9", "2 2", "9", "2"} and not any("images" in row for row in rows)
    singles = [row["completion"][0]["content"] for row in rows if row["format"] == "single"]
    assert all(
        re.fullmatch(r"<think>(It|The \w+) is [^.]+\. A says [^.]+: (yes|no)\.</think><answer>\d</answer>", s)
        for s in singles
    )


def test_the_photo_example_trains_the_judge_of_pairs():
    example, pairs = load_params(str(ROOT / "examples/photos/profile.yaml")), load_params("laptop-pairs")
    for section in ("student", "teacher", "prompt", "judge", "distill", "curate", "train"):
        assert getattr(example, section) == getattr(pairs, section)
