"""How long the labelling page takes from a key to the next item, in Chromium, on a file of 10,000 pairs with images."""

import statistics
import tempfile
import time
from pathlib import Path
from random import Random

from flexjudge.records.items import Pair
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.sources.synthetic import pictures
from tests.support.browser import chromium, labelling
from tests.support.commands import write_lines

ITEMS, PICTURES, ANSWERS = 10_000, 100, 100
LOOK_SECONDS = 0.4

# It ends when the frame with the new item and its image has been drawn.
ONE_ANSWER = """async () => {
    const view = document.getElementById("view");
    const swapped = new Promise((done) => new MutationObserver(done).observe(view, {childList: true}));
    const start = performance.now();
    document.dispatchEvent(new KeyboardEvent("keydown", {key: "a"}));
    await swapped;
    await view.querySelector("img").decode();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def write_files(folder):
    """Someone else has labelled every item, so the labels file is as long as the items'."""
    for number in range(PICTURES):
        (folder / f"{number}.png").write_bytes(pictures.image(Random(number)).content)
    responses = {"response_a": "Some shapes. " * 40, "response_b": "One word. " * 50}
    rows = [
        {"id": number, "question": f"What is in {number}?", "image": str(folder / f"{number % PICTURES}.png")}
        | responses
        for number in range(ITEMS)
    ]
    write_lines(folder / "pairs.jsonl", rows)
    append_labels(folder / "labels.csv", [annotation_of(Pair(**row), "other", "a") for row in rows])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        write_files(Path(scratch))
        began, waits = time.perf_counter(), []
        with labelling("pairs.jsonl", "--out=labels.csv", "--as=me", cwd=scratch) as (_, address):
            page = browser.new_page()
            page.goto(address)
            start_up = time.perf_counter() - began
            for _ in range(ANSWERS):
                time.sleep(LOOK_SECONDS)
                waits.append(page.evaluate(ONE_ANSWER))
    print(
        f"{ITEMS:,} items: the first after {start_up:.1f} s. Each next: median {statistics.median(waits):.0f} ms, "
        f"95th percentile {statistics.quantiles(waits, n=20)[-1]:.0f} ms, slowest {max(waits):.0f} ms (target: 100 ms)."
    )
