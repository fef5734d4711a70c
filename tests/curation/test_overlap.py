"""What counts as training on a suite's item, and what only looks like it."""

import os
import subprocess
import sys
from itertools import product
from random import Random

import pytest

from flexjudge.curation.overlap import Place, Suites, overlapping_items
from flexjudge.errors import RefusedError
from flexjudge.evaluation.exam import refuse_overlap
from flexjudge.records.evidence import ExamItem
from flexjudge.records.lineage import Fingerprint
from tests.curation.test_curation import PAIRS, curate, dropped
from tests.support.commands import write_lines
from tests.support.traces import trace

SHOP = (
    "You are the help desk of a small bicycle shop. Answer in one or two short sentences, stay polite, never promise "
    "a delivery date, and send anyone who asks about refunds to the counter staff."
)
TUTOR = "Act as a careful tutor for students in their first year. Show each step, and say so when you are unsure."
EXAMPLES = (
    "Q: How many legs has an ant?\nA: Six, like any insect.\nQ: Which metal is liquid in a warm room?\nA: Mercury."
)
FRAMES = {
    "bare": "{}",
    "system turn": f"System: {SHOP}\n\nUser: {{}}",
    "in front": f"{SHOP} {{}}",
    "examples and rubric": f"{TUTOR}\n{EXAMPLES}\nQ: {{}}\nJudge by accuracy first, and give no credit for length.",
}
ALPHABETS = {
    "english": ("abcdefghijklmnopqrstuvwxyz", 5, " "),
    "hindi": ([consonant + vowel for consonant in "कखगचजटडतदनपबमरलस" for vowel in "ािीुे"], 3, " "),
    "chinese": ([chr(code) for code in range(0x4E00, 0x5000)], 2, ""),
    "japanese": ([chr(code) for code in range(0x3042, 0x3093)], 2, ""),
    "thai": ([chr(code) for code in range(0x0E01, 0x0E2F)], 4, ""),
}
REFUSAL = (
    "I am sorry, but I cannot help with that request. Please ask me something else and I will do my best to assist."
)


def item(question, *responses, **fields):
    return Fingerprint(question=question, responses=list(responses), **fields)


def held(suite, prompt):
    """The position of the item that the prompt overlaps."""
    suites = Suites()
    for number, each in enumerate(suite):
        suites.add(Place("mine", str(number)), each)
    place = suites.holding(prompt)
    return place and int(place.item)


def text(seed, words=10, language="english", edited=False):
    """Made-up words. Where it is edited, one in ten is another."""
    letters, length, space = ALPHABETS[language]
    rng = Random(seed)
    written = ["".join(rng.choices(letters, k=length)) for _ in range(words)]
    for position in range(rng.randrange(10), words, 10) if edited else ():
        written[position] = "".join(rng.choices(letters, k=length))
    return space.join(written)


def numbered(number, frame="bare", language="english", edited=False):
    responses = text(f"a{number}", 1, language), text(f"b{number}", 2, language)
    return item(FRAMES[frame].format(text(number, 10, language, edited)), *responses[:: -1 if edited else 1])


@pytest.mark.parametrize("language", ALPHABETS)
@pytest.mark.parametrize("tested_in", FRAMES)
@pytest.mark.parametrize("trained_in", FRAMES)
def test_an_edited_and_swapped_item_overlaps_in_any_frame_and_no_other_item_does(language, tested_in, trained_in):
    suite = [(str(number), numbered(number, tested_in, language)) for number in range(20)]
    trained = [numbered(number, trained_in, language, edited=True) for number in range(10, 30)]
    assert overlapping_items(trained, suite) == [str(number) for number in range(10, 20)]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_frame_is_no_overlap_however_few_items_show_it(frame, size):
    asked = ["Do you rent tandems?", "Which oil suits a chain?", "Is the workshop heated?"][:size]
    suite = [item(FRAMES[frame].format(question), "Yes.", "No.") for question in asked]
    assert held(suite, item(FRAMES[frame].format("Can I pay by card?"), "Yes.", "No.")) is None
    assert held(suite, item(FRAMES[frame].format(asked[-1]), "We do.", "Ask again.")) == size - 1


def test_a_template_filled_with_other_numbers_is_another_item():
    def sum_of(speed, hours):
        question = f"A train runs at {speed} miles an hour for {hours} hours without a stop, so how far does it get?"
        return item(question, str(speed * hours), str(speed + hours))

    suite = [sum_of(speed, speed % 7 + 2) for speed in range(30, 60)]
    assert [held(suite, sum_of(speed, 3)) for speed in range(70, 90)] == [None] * 20
    assert held(suite, sum_of(35, 2)) == 5


@pytest.mark.parametrize(
    ("tested", "trained"),
    [
        (item("What is 6 + 2?", "8", "9"), item("What is 6 * 2?", "12", "9")),
        (item("Why?", "Because.", "No."), item("The sky is blue. Why?", "Scattering.", "Paint.")),
        (item("?", "a", "b"), item("!", "c", "d")),
        (item("दिल क्या है?", "a", "b"), item("दाल क्या है?", "c", "d")),
        (item("Describe it.", "red", "blue", has_media=True), item("Describe it.", "red", "blue")),
        (
            item("Here the key is green and the book is blue. What color is the key?", "blue", "green"),
            item("What color is the sky?", "blue", "green"),
        ),
    ],
)
def test_short_questions_that_are_only_alike_do_not_overlap(tested, trained):
    assert held([tested], trained) is None


@pytest.mark.parametrize(
    ("tested", "trained"),
    [
        ("Why?", "WHY"),
        ("Is there any parking?", f"{SHOP} Is there any parking?"),
        (f"System: {TUTOR}\n\nUser: Is there parking?", f"System: {SHOP}\n\nUser: Is there parking?"),
        ("请问一只蜘蛛一共有多少条腿", "一只蜘蛛一共有多少条腿"),
        ("ｶﾀｶﾅで書いてください", "カタカナで書いてください"),
        (text(0, 60), text(0, 60, edited=True)),
    ],
)
def test_a_tested_question_overlaps_with_new_responses(tested, trained):
    assert held([numbered(1), item(tested, "One.", "Two.")], item(trained, "Three.", "Four.")) == 1


def test_where_a_suites_items_differ_by_one_word_another_filling_is_another_item():
    def scene(thing, other, first, second):
        return item(
            f"Here the {thing} is {first} and the {other} is {second}. What color is the {other}?", first, second
        )

    colors = "red", "blue", "green", "gray"
    new, *tested = product(("cup", "hat", "key"), ("bag", "kite", "drum"), colors, colors)
    suite = [scene(*filling) for filling in tested]
    assert held(suite, scene(*new)) is None
    assert held(suite, item(suite[0].question.replace("Here", "There"), "blue", "red")) is not None


def test_a_question_that_every_item_asks_leaves_the_responses_to_tell():
    question = "Which of these two slogans for the shop would you rather print?"
    suite = [item(question, text(f"a{number}", 4), text(f"b{number}", 4)) for number in range(50)]
    assert held(suite, item(question, text("new", 4), text("newer", 4))) is None
    assert held(suite, item(question, text("b41", 4), text("a41", 4))) == 41


def test_a_passage_in_the_system_turn_is_the_item_where_the_request_is_shared():
    def summary(number):
        return item(f"System: {text(number, 40)}\n\nUser: Sum it up.", "Good.", "Bad.")

    suite = [summary(number) for number in range(5)]
    assert (held(suite, summary(3)), held(suite, summary(9))) == (3, None)


@pytest.mark.parametrize("language", ALPHABETS)
def test_a_long_response_overlaps_under_another_question_unless_many_items_give_it(language):
    suite = [item(text(number), text(f"r{number}", 30, language), REFUSAL) for number in range(5)]
    assert held(suite, item(text(9), "No.", text("r2", 30, language, edited=True))) == 2
    assert held(suite, item(text(9), text("r9", 30, language), REFUSAL)) is None


def test_many_pairs_on_one_question_do_not_make_it_boilerplate():
    suite = [(f"{n}/{pair}", item(text(n), text(f"{n}{pair}", 3), "No.")) for n in range(9) for pair in range(6)]
    assert overlapping_items([item(text(4, edited=True), "New.", "Newer.")], suite) == [f"4/{n}" for n in range(6)]


def test_every_item_of_a_trained_origin_is_named():
    suite = [(name, item(text(name), marks=[f"origin {name[0]}"])) for name in ("a1", "b1", "a2")]
    assert overlapping_items([item(text(0), marks=["origin a"])], suite) == ["a1", "a2"]


@pytest.mark.slow
def test_the_item_named_does_not_depend_on_the_process():
    program = """
from tests.curation.test_overlap import held, item, text
suite = [item(f"{text(0, 30)} {text(n, 1)}", "Yes.", text(n % 12, 1)) for n in range(40)]
print([held(suite, item(f"{text(0, 30)} {text(n, 1)} now", "Yes.", text(n % 12, 1))) for n in range(60)])"""
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | paths | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1 and b"39" in printed.pop()


def chat(question):
    return [{"role": "system", "content": SHOP * 8}, {"role": "user", "content": question}]


def test_curation_drops_only_the_tested_question_of_a_products_chat_logs():
    asked = ["Do you sell helmets?", "When do you open?", "Can you fix a flat tyre?", "Is there parking?"]
    traces = [
        trace(number, 60 + 12 * number) | {"question": chat(question), "response_a": "Yes.", "response_b": "No."}
        for number, question in enumerate(asked)
    ]
    tested = ["Is there parking?", "Do you rent tandems?"]
    suite = write_lines("suite.jsonl", [{"prompt": chat(each), "chosen": "Yes.", "rejected": "No."} for each in tested])
    curate(traces, *PAIRS, f"evaluate.suites.mine.source={suite}", rows=3)
    assert dropped() == {"p3": "overlaps mine"}


def test_a_release_is_refused_for_a_tested_question_and_not_for_its_system_prompt(tmp_path):
    exam = [ExamItem(suite="mine", item=f"i{n}", content="", fingerprint=numbered(n, "system turn")) for n in range(2)]
    write_lines(tmp_path / "fingerprints.jsonl", [numbered(7, "system turn").model_dump()])
    refuse_overlap(exam, tmp_path, "v1")
    write_lines(tmp_path / "fingerprints.jsonl", [numbered(1, "in front", edited=True).model_dump()])
    with pytest.raises(RefusedError, match="i1"):
        refuse_overlap(exam, tmp_path, "v1")


@pytest.mark.parametrize("language", ALPHABETS)
def test_near_duplicates_are_found_by_their_own_words(language):
    def asking(number, question):
        framed = f"{TUTOR} {text('rules', 300)}.\n{question}"
        return trace(number, 240 - 12 * number) | {"question": framed, "response_a": "Yes.", "response_b": REFUSAL}

    long = text(0, 60, language)
    questions = [long, f"{text(1, 1, language)}{ALPHABETS[language][2]}{long}", *(text(n, 4, language) for n in (2, 3))]
    curate([asking(number, question) for number, question in enumerate(questions)], *PAIRS, rows=3)
    assert dropped() == {"p1": "near-duplicate"}
