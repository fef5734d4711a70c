"""A suite and a probe from photos sorted by class."""

from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.suites import load_suites
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import Source
from flexjudge.records.items import Item, Probe
from flexjudge.sources.load import local_path, open_source
from tests.support.commands import cli, read_lines
from tests.support.endpoint import completion, endpoint
from tests.support.here import here


def touch(**sizes):
    """Empty files, for tests that decode nothing."""
    for name, count in sizes.items():
        Path("photos", name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Path("photos", name, f"{number}.jpg").touch()


def paint(*paths):
    for number, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 20), (number * 20, 0, 0)).save(path, "PNG")


def items(kind=Item, **options):
    return list(open_source(here(), Source(source="imagefolder:photos", **options), kind))


def right_and_wrong(item):
    return [response.text for response in item.shown_responses("ab" if item.label == "a" else "ba")]


def test_a_folder_as_people_keep_it_is_a_suite_with_each_photo_a_cluster():
    paint("photos/sea_lion/1.JPG", "photos/Sea Lion/2.jpeg", "photos/arctic fox/winter/3.png", "photos/owl/4 b.PNG")
    paint("photos/.cache/5.png", "photos/owl/._4.png", "photos/__MACOSX/owl/6.png", "photos/cover.png")
    Path("photos/owl/Thumbs.db").touch()
    Path("photos/empty").mkdir()
    with endpoint(lambda _: completion("<answer>A</answer>")) as url:
        found = cli("evaluate", url, "--suite=imagefolder:photos/", "--out=out.jsonl", "--json").json
    assert {name: part["items"] for name, part in found["suites"]["photos"]["slices"].items()} == {
        "sentence": 4,
        "word": 4,
    }
    assert list(Counter(row["cluster"] for row in read_lines("out.jsonl")).values()) == [4] * 4
    assert {right_and_wrong(item)[0] for item in items() if item.slice == "word"} == {"Sea Lion", "arctic fox", "owl"}


def test_the_probe_completes_a_stem_with_the_right_class():
    paint("photos/a/1.png", "photos/b/2.png")
    params = EvaluateParams(probes={"sight": {"source": "imagefolder:photos"}})
    (suite,) = load_suites(here(), params)
    for probe in suite:
        assert probe.stem and probe.options["ab".index(probe.label)] == probe.image[0].parent.name
    assert suite.size == 2 and local_path(params.probes["sight"]) == Path("photos")


@pytest.mark.parametrize(
    "sizes", [{"cat": 900, "dog": 300}, {"cat": 540, "dog": 420, "eel": 180, "fly": 60}, {"a": 900, "b": 200, "c": 90}]
)
def test_the_words_alone_do_not_tell_the_right_answer(sizes, caplog):
    progress.listen(caplog.handler)
    touch(**sizes)
    pairs = items()
    meetings = Counter(tuple(right_and_wrong(item)) for item in pairs if item.slice == "word")
    best_blind = sum(max(count, meetings[wrong, right]) for (right, wrong), count in meetings.items()) / 2
    assert best_blind / meetings.total() < 0.54
    assert Counter(item.label for item in pairs)["a"] == len(pairs) / 2
    assert ("so that always naming it" in caplog.text) == (len(pairs) < 2 * sum(sizes.values()))


def test_a_limit_takes_from_every_class():
    touch(ant=30, bee=20, cow=20)
    assert Counter(item.image[0].parent.name for item in items(limit=12)) == {"ant": 4, "bee": 4, "cow": 4}
    assert len({probe.image[0].parent.name for probe in items(Probe, limit=3)}) == 3
    assert len(items(limit=1)) == 1


def test_items_follow_the_seed_and_mostly_outlast_a_new_photo():
    touch(ant=30, bee=25, cow=20, doe=25)
    before = set(items())
    assert before == set(items()) != set(items(seed=1))
    Path("photos/cow/new.jpg").touch()
    assert len(before - set(items())) <= 6


@pytest.mark.parametrize(
    ("sizes", "message"),
    [({"cat": 2, "dog": 0}, "only the class cat"), ({}, "no folder photos"), ({"train": 1, "val": 1}, "one split")],
)
def test_a_folder_without_two_classes_is_refused(sizes, message):
    touch(**sizes)
    with pytest.raises(InputError, match=message):
        items()
