"""The page as a person uses it, in Chromium."""

import signal
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

import pytest
from PIL import Image
from playwright.sync_api import expect

from flexjudge.sources.synthetic import pictures, sounds
from tests.labelling.items import write_pairs
from tests.support.browser import chromium, labelling
from tests.support.commands import cli, read_lines, write_lines

PAIRS = "pairs.jsonl", "--out=labels.jsonl"
MARKUP = (
    "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\"></p></main>"
    "<style>*{display:none}</style> {{ 7 * 7 }} **bold** &amp; <a href='/'>link</a>\n  <button data-key=a>"
)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    def opened(address, **options):
        page = browser.new_context(**options).new_page()
        page.goto(address)
        return page

    yield opened
    for context in browser.contexts:
        context.close()


def press(page, key, then):
    page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text(then)


def side_of(page, text):
    return "a" if page.inner_text("#response-a .text") == text else "b"


def saved():
    return [row["label"] for row in read_lines("labels.jsonl")]


def test_a_file_is_labelled_by_keyboard_and_the_last_page_says_what_to_run(visit):
    write_pairs(10)
    with labelling(*PAIRS, "--as=first") as (process, address):
        page, sides = visit(address), set()
        for done in range(1, 9):
            sides.add(side := side_of(page, "good"))
            press(page, side, f"{done} of 10")
            assert saved() == ["a"] * done
        press(page, "T", "9 of 10")
        press(page, "s", "10 of 10")
        assert sides == {"a", "b"} and saved()[8:] == ["tie", "skip"]
        expect(page.locator("#ending")).to_contain_text("9 of 10 items labelled, 1 skipped")
        page.click("#skipped")
        expect(page.locator("#count")).to_have_text("9 of 10")
        press(page, side_of(page, "bad"), "10 of 10")
        command = page.inner_text("pre")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0] == f"10 of 10 items labelled.\nNext: {command}\n"
        assert process.returncode == 0
    cli(*command.split()[1:])
    assert sorted(row["label"] for row in read_lines("labels.suite.jsonl")) == [*"aaaaaaaab", "tie"]


def test_undo_goes_back_item_by_item_and_a_held_key_answers_once(visit):
    write_pairs(5)
    with labelling(*PAIRS, "--as=first") as (_, address):
        page = visit(address)
        first = page.inner_text("main")
        press(page, "t", "1 of 5")
        page.keyboard.down("s")
        expect(page.locator("#count")).to_have_text("2 of 5")
        page.keyboard.down("s")
        page.keyboard.up("s")
        page.keyboard.press("Control+a")
        press(page, "u", "1 of 5")
        press(page, "u", "0 of 5")
        assert page.inner_text("main") == first
        page.keyboard.press("u")
        press(page, side_of(page, "bad"), "1 of 5")
    assert saved() == ["tie", "skip", "undo", "undo", "b"]


def test_a_killed_server_loses_no_answer_and_resumes_at_the_same_item(visit):
    write_pairs(5)
    with labelling(*PAIRS, "--as=first") as (process, address):
        page = visit(address)
        press(page, "t", "1 of 5")
        press(page, "t", "2 of 5")
        third = page.inner_text("main")
        process.kill()
        process.wait()
        page.keyboard.press("a")
        expect(page.locator("#problem")).to_contain_text("Not saved")
    with Path("labels.jsonl").open("a") as file:
        file.write('{"id": "3", "annota')
    with labelling(*PAIRS, "--as=First", f"--port={urlsplit(address).port}") as (_, address):
        page.goto(address)
        assert (page.inner_text("#count"), page.inner_text("main")) == ("2 of 5", third)
        press(page, "u", "1 of 5")
    assert saved() == ["tie", "tie", "undo"]


def test_two_people_label_one_file_at_once_and_see_what_they_dispute(visit):
    write_pairs(4)
    words = "pairs.jsonl", "--out=labels.csv"
    with labelling(*words, "--as=first") as (_, one), labelling(*words, "--as=second") as (_, other):
        pages = visit(one), visit(other)
        for done, choices in enumerate([("good", "good"), ("bad", "bad"), ("good", "good"), ("good", "bad")], 1):
            question = pages[0].inner_text("#question .text")
            keys = [side_of(page, choice) for page, choice in zip(pages, choices, strict=True)]
            for page, key in zip(pages, keys, strict=True):
                page.keyboard.press(key)
            for page in pages:
                expect(page.locator("#count")).to_have_text(f"{done} of 4")
        pages[0].reload()
        expect(pages[0].locator("#ending")).to_contain_text("first and second: the same answer on 3 of 4, kappa 0.50")
        expect(pages[0].locator("td")).to_contain_text([question, "first: a, second: b", "no majority"])


def test_an_item_full_of_markup_stays_text(visit):
    fields = ("id", "question", "rubric", "reference", "response_a", "response_b")
    write_lines("pairs.jsonl", [dict.fromkeys(fields, MARKUP), dict.fromkeys(fields, MARKUP) | {"id": "2"}])
    write_lines("labels.jsonl", [{"id": MARKUP, "annotator": MARKUP, "label": "tie"}])
    with labelling(*PAIRS, "--as=<i>first</i>") as (_, address):
        page = visit(address)
        # The first item comes with the page, and the second is swapped in.
        for done in (1, 2):
            assert page.locator(".text").all_inner_texts() == [MARKUP] * 5
            assert page.locator("#view :is(script, img, style, a, i)").count() == 0
            press(page, "a", f"{done} of 2")
        expect(page.locator("table")).to_contain_text("<script>document.title")
        assert page.locator("#view :is(script, img, style, a, i)").count() == 0 and page.title() != "ran"


def test_images_video_and_sound_play_and_fit_a_phone_with_nothing_from_elsewhere(visit):
    Image.new("RGB", (900, 30), "red").save("wide.tiff")
    Path("clip").write_bytes(pictures.video(Random(0)).content)
    Path("sound").write_bytes(sounds.sound(Random(0)).content)
    Path("spoilt.png").write_text("<script>")
    write_pairs(1, question="x" * 300, image=["wide.tiff", "spoilt.png"], video_a="clip", audio_b="sound", smiles="CCO")
    with labelling(*PAIRS, "--as=first", stderr=subprocess.PIPE) as (process, address):
        page = visit(address, viewport={"width": 360, "height": 700})
        expect(page.locator(".broken")).to_have_count(1)
        assert "spoilt.png cannot be read as an image" in process.stderr.readline()
        assert page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)") == [900, 512]
        for kind in ("video", "audio"):
            expect(page.locator(kind)).to_have_js_property("readyState", 4)
        assert page.eval_on_selector("video", "video => [video.videoWidth, video.seekable.end(0)]") == [512, 2]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        loaded = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
        assert loaded and all(name.startswith(address) for name in loaded)


@pytest.mark.parametrize(
    ("option", "keys", "label"),
    [
        ([], ["0"], 10),
        (["--pass-fail"], ["f"], "fail"),
        (["--scale", "0", "100"], ["2", "5", "0", "Enter", "Backspace", ".", "5", "Enter"], 25.5),
    ],
)
def test_a_single_response_is_scored_or_graded_by_keyboard(visit, option, keys, label):
    write_lines("single.jsonl", [{"question": "Why?", "response": "Because."}])
    with labelling("single.jsonl", "--out=labels.jsonl", "--as=first", *option) as (_, address):
        page = visit(address)
        for key in keys[:-1]:
            page.keyboard.press(key)
        press(page, keys[-1], "1 of 1")
    assert saved() == [label]


def test_another_site_can_neither_read_nor_label_even_with_the_address(visit):
    Image.new("RGB", (8, 8)).save("private.png")
    write_pairs(1, image="private.png")
    Path("site").mkdir()
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site"))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    attempt = """async ([address, item]) => {
        const body = JSON.stringify({item, answer: "tie"}), works = (tried) => tried.then(() => true, () => false);
        await works(fetch(address + "answers", {method: "POST", body: new Blob([body]), mode: "no-cors"}));
        const image = Object.assign(new Image(), {src: `${address}media/${item}/0`});
        const headers = {"Content-Type": "application/json"};
        return [
            await works(fetch(address)),
            await works(image.decode()),
            await works(fetch(address + "answers", {method: "POST", body, headers})),
        ];
    }"""
    with site, labelling(*PAIRS, "--as=first") as (_, address):
        own, other = visit(address), visit(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
        known = [address, own.get_attribute("main", "data-item")]
        assert other.evaluate(attempt, known) == [False] * 3 and saved() == []
        other.set_content(f'<iframe src="{address}"></iframe>')
        assert "Question" not in other.frames[1].content()
        assert own.evaluate(attempt, known) == [True] * 3 and "tie" in saved()
