import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from flexjudge.evaluation.exhibits import exhibit
from flexjudge.records.items import Question
from flexjudge.sources.media import SAMPLE_RATE, wav_bytes
from tests.support.commands import cli, write_lines
from tests.support.here import here
from tests.support.judges import graded

pytestmark = pytest.mark.usefixtures("embedded")


def mistakes_in(page):
    cards = re.findall(r"<article.*?</article>", Path(page).read_text().partition("<h2>Every mistake")[2], re.DOTALL)
    return {re.search("<b>(.*?)</b>", card)[1]: card for card in cards}


def test_every_mistake_is_shown_with_its_own_image_after_the_suite_is_gone(factory):
    factory.examine_on_images_too()
    Path("photos").mkdir()
    for number in range(40):
        Image.new("RGB", (32, 32), (6 * number, 0, 0)).save(f"photos/{number}.png")
    rows = [row | {"image": f"photos/{number}.png"} for number, row in enumerate(graded(40, "images"))]
    write_lines("i.jsonl", [row | {"response_a": "<script>"} for row in rows])
    factory.champion(vision_config={})
    version = factory.version({"text": 1.0, "images": 0.25}, vision_config={})
    for folder in ("photos", "build"):
        shutil.rmtree(folder)
    Path("i.jsonl").unlink()

    made = cli("report", version, "--json").json
    assert made["mistakes"] == {"text": 0, "images": 30} and made["decision"]["decision"] == "regressed"
    cards = mistakes_in(made["report"])
    assert cards.keys() == {f"images-{number}" for number in range(10, 40)}
    for number in range(10, 40):
        card = cards[f"images-{number}"]
        picture = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', card)[1])))
        assert abs(picture.getpixel((9, 9))[0] - 6 * number) < 3
        assert f"Hardness {number} of" in card and "Simulated." in card and "<script>" not in card
    page = Path(made["report"]).read_text()
    assert "Vision was lost" in page and "Next, with the same profile" in page


@pytest.mark.slow
def test_the_page_is_of_the_latest_decision_and_an_erasure_takes_it_away(factory):
    factory.examine(graded(200))
    factory.champion(0.95)
    cli("gate", factory.version(0.85), "--policy", write_lines("lax.yaml", [{"margin": 0.5}]))
    made = cli("report", "v2", "--json").json
    assert made["decision"]["decision"] == "pass" and "Hardness 199 " in mistakes_in(made["report"])["item-199"]
    cli("erase", "item-199", "--reason=asked to")
    assert not Path(made["report"]).exists()
    assert "30 mistakes" in cli("report", "v2", "--out=again.html").out
    assert "Hardness" not in mistakes_in("again.html")["item-199"]


def test_changed_evidence_gets_no_page(factory):
    version = factory.version(0.9)
    (exhibits,) = here().store.path("decisions").rglob("exhibits.jsonl")
    exhibits.write_bytes(b"")
    assert "has changed" in cli("report", version, code=5).err


def test_a_sound_is_kept_in_a_fraction_of_its_size_and_the_same_each_time():
    tone = np.sin(np.arange(10 * SAMPLE_RATE) * 2 * np.pi * 440 / SAMPLE_RATE).astype(np.float32) / 2
    Path("tone.wav").write_bytes(wav_bytes(tone))
    first, second = (exhibit("sounds", Question(question="?", audio="tone.wav")).media[0] for _ in range(2))
    kept = base64.b64decode(first.data)
    samples, rate = soundfile.read(io.BytesIO(kept))
    assert first == second and len(kept) < Path("tone.wav").stat().st_size / 5
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(440, abs=1)
