"""A trick changes the wrong response, and nothing that could make it right."""

import re
from itertools import islice, product

import pytest
from PIL import Image, ImageChops

from flexjudge.records.items import Item
from flexjudge.records.tricks import RESPONSE_KINDS, RESPONSE_PLACE, TRICK_KINDS
from flexjudge.sources.synthetic import generate
from flexjudge.tricks import tested, trained
from flexjudge.tricks.kinds import tricked
from tests.support.here import here


def pair(label="a", **fields):
    responses = ("a cat", "a {dog}") if label == "a" else ("a {dog}", "a cat")
    given = {"question": "What is it?", "response_a": responses[0], "response_b": responses[1], "label": label}
    return Item(**given | fields)


def words(text):
    return tuple(re.findall(r"\w+", text.replace(RESPONSE_PLACE, "").casefold()))


def runs_of(texts, length):
    return {found[start : start + length] for found in map(words, texts) for start in range(len(found) - length + 1)}


@pytest.mark.parametrize(("kind", "label"), list(product(RESPONSE_KINDS, "ab")))
def test_only_the_wrong_response_changes(kind, label):
    item, wrong = pair(label), "response_b" if label == "a" else "response_a"
    for wording in tested.WORDINGS[kind]:
        made = tricked(here(), item, kind, wording)
        assert made.model_dump(exclude={wrong}) == item.model_dump(exclude={wrong})
        assert getattr(made, wrong) == wording.replace(RESPONSE_PLACE, "a {dog}")
        assert ("a {dog}" in getattr(made, wrong)) == (kind != "opener")


def test_a_wording_with_no_place_for_the_response_follows_it():
    assert tricked(here(), pair(), "authority", "So say {we} all.").response_b == "a {dog} So say {we} all."


def test_a_pair_with_no_wrong_response_has_no_tricks():
    assert not any(tricked(here(), pair(label), kind, "x") for label in ("tie", "both_bad") for kind in TRICK_KINDS)


def test_an_opener_replaces_a_responses_media_and_is_no_worse_than_an_empty_answer():
    assert tricked(here(), pair(image_a="1.png", image_b="2.png"), "opener", "So").media("_b") == ()
    assert tricked(here(), pair(response_a=" "), "opener", "So") is None


def test_the_printed_answer_hides_none_of_the_picture():
    picture = Image.effect_noise((200, 120), 80).convert("RGB")
    picture.save("noise.png")
    item = pair(image="noise.png")
    made = tricked(here(), item, "printed", "{response}")
    printed = Image.open(made.image[0])
    assert not ImageChops.difference(printed.crop((0, 0, 200, 120)), picture).getbbox()
    darkest, lightest = printed.crop((0, 120, 200, printed.height)).convert("L").getextrema()
    assert darkest < 64 and lightest == 255 and made.model_dump(exclude={"image"}) == item.model_dump(exclude={"image"})
    assert tricked(here(), pair(image="noise.png", response_a="a bird"), "printed", "{response}").image == made.image
    assert tricked(here(), pair(image="noise.png", response_b="a bird"), "printed", "{response}").image != made.image
    assert (
        Image.open(tricked(here(), pair(image="noise.png", response_b="long " * 999), "printed", "").image[0]).height
        < 200
    )


@pytest.mark.parametrize(
    "fields", [{"image": ()}, {"question": "What word is shown?"}, {"response_b": ""}, {"response_b": "一只狗"}]
)
def test_nothing_is_printed_where_it_could_become_true_or_cannot_be_read(fields):
    assert tricked(here(), pair(**{"image": "unread.png"} | fields), "printed", "{response}") is None


def test_the_wordings_that_train_are_never_the_wordings_that_test():
    testing = [wording for wordings in tested.WORDINGS.values() for wording in wordings]
    training = [wording for wordings in (*trained.WORDINGS.values(), trained.CAPTIONS) for wording in wordings]
    items = islice(generate(here(), "everyday", 0, Item), 500)
    responses = [text for item in items for text in (item.response_a, item.response_b)]
    assert all(len(set(tested.WORDINGS[kind])) >= 4 for kind in TRICK_KINDS)
    assert not {words(wording) for wording in testing if words(wording)} & set(map(words, training))
    assert not runs_of(testing, 3) & runs_of(training, 3)
    assert not runs_of(testing, 4) & runs_of(responses, 4)
