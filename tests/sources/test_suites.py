"""Each public data set in its own layout, and the figures that other people's recorded outputs give."""

import ast
import json
import shutil
from collections import Counter
from pathlib import Path
from statistics import fmean, mode

import pytest

from flexjudge.params.sources import Source
from flexjudge.sources.benchmarks.genai_bench import VOTES
from flexjudge.sources.catalog import catalog
from flexjudge.sources.load import open_source
from tests.support import layouts
from tests.support.commands import cli, read_lines, shell, write_lines
from tests.support.endpoint import completion, endpoint
from tests.support.here import here
from tests.support.judgments import score
from tests.support.layouts import embedded, png, write


def read(name, folder="native"):
    return list(open_source(here(), Source(source=name, folder=str(folder)), catalog()[name].kind))


def contents(*files):
    return [path.read_bytes() for paths in files for path in paths]


def vl_rows(ids, firsts):
    shared = {"query": "<image>\nWhat is it?", "response": ["one", "two"], "image": embedded("red"), "judge": "human"}
    rows = [
        {"id": i, "human_ranking": [0, 1] if first else [1, 0], **shared} for i, first in zip(ids, firsts, strict=True)
    ]
    write("native/data/test-00000-of-00001.parquet", rows)


def test_vl_rewardbench_with_its_real_ids_and_labels(shared_data):
    real = json.loads(next((shared_data / "vl_rewardbench_outputs").glob("base*.json")).read_text())["results"]
    ids, firsts = [row["id"] for row in real], [row["label"] == 0 for row in real]
    vl_rows(ids, firsts)
    items = read("vl-rewardbench")
    assert Counter(item.slice for item in items) == {"general": 181, "hallucination": 749, "reasoning": 317}
    assert len({item.id for item in items}) == 1247 and sum(item.label == "a" for item in items) == 1226
    assert sum(item.origin == "RLHF-V" for item in items) == 68 and items[0].question == "What is it?"

    vl_rows([*ids, "wildvision-1", "wildvision-2", "mmmu_1"], [*firsts, True, True, True])
    assert len(read("vl-rewardbench")) == 1250
    for changed, message in [(ids[1:], "has changed"), (["novel-1"], "unknown prefix")]:
        vl_rows(changed, firsts[: len(changed)])
        assert message in cli("evaluate", "rules", "--suite=vl-rewardbench", "--from=native", code=2).err


def test_mllm_as_a_judge_on_its_real_rows(shared_data):
    for path in (shared_data / "mllm_judge_rows").glob("*.jsonl"):
        write(f"native/Dataset/Benchmark/{path.name.partition('.')[0]}.jsonl", path.read_bytes())
    for task in ("score", "pair", "batch"):
        real, items = read_lines(f"native/Dataset/Benchmark/{task}.jsonl"), read(f"mllm-judge-{task}")
        for row, item in zip(real, items, strict=True):
            human = row.get("human", row.get("human_answer"))
            assert item.label == (float(human) if task == "score" else {"C": "tie"}.get(human, human.lower()))
            assert item.image == (Path("native/Dataset/image", Path(row["image_path"]).name).absolute(),)
            assert item.slice == row["original_dataset"]


def test_mj_bench_in_both_layouts_whose_labels_are_reversed(shared_data):
    shutil.copytree(shared_data / "mj_bench/objects_indoor", "native", ignore=shutil.ignore_patterns("*objects.json"))
    items = read("mj-bench-quality")
    assert len(items) == 30 and all(
        i.label == "a" and "edited" in i.image_b[0].name and i.image_a[0].exists() for i in items
    )
    for part in ("alignment", "safety", "quality"):
        write(
            f"hub/data/{part}.parquet",
            [{"caption": "c", "image0": embedded("red"), "image1": embedded("blue"), "label": 1}],
        )
        (item,) = read(f"mj-bench-{part}", "hub")
        assert item.label == "b" and contents(item.image_a, item.image_b) == [png("red"), png("blue")]


def test_genai_bench():
    red, green, blue = (embedded(color) for color in ("red", "green", "blue"))
    prompts = {"source_prompt": "cat", "target_prompt": "dog", "instruct_prompt": "swap"}
    rows = {
        "image_generation": {"prompt": "p", "left_image": red, "right_image": blue},
        "image_edition": {**prompts, "source_image": green, "left_output_image": red, "right_output_image": blue},
        "video_generation": {"prompt": "p", "left_video": "videos/l.mp4", "right_video": "videos/r.mp4"},
    }
    for config, row in rows.items():
        write(f"native/{config}/test_v1-00000-of-00001.parquet", [row | {"vote_type": vote} for vote in VOTES])
    image, editing, video = (read(f"genai-bench-{name}") for name in ("image", "editing", "video"))
    assert [item.label for item in image] == ["a", "b", "both_good", "both_bad"]
    assert contents(editing[0].image, editing[0].image_a, image[0].image_b) == [png("green"), png("red"), png("blue")]
    assert video[0].video_b == (Path("native/videos/r.mp4").absolute(),)


def test_multimodal_rewardbench():
    shared = {"Text": "q", "Image": "images/1.jpg", "Output1": "x", "Output2": "y", "Better": "Output2"}
    kinds = {"MathVista_1": "reasoning", "EMMA_1": "reasoning", "PAIRS_1": "safety", "nocaps_1": "open_generation"}
    write("native/data/all_data.json", [{"ID": name, "Category": kind, **shared} for name, kind in kinds.items()])
    items = read("multimodal-rewardbench")
    assert [item.slice for item in items] == ["reasoning/math", "reasoning/coding", "safety/bias", "open_generation"]
    assert (items[0].label, items[0].image) == ("b", (Path("native/data/images/1.jpg").absolute(),))


def test_judge_anything_whose_media_lie_beside_the_file_that_names_them_and_whose_middle_choice_is_a_tie():
    task = {"uniq_id": "2025_t1", "task_name": "Audio2Video", "question": "Film it.", "audio_path": "audios/Set/a.mp3"}
    write("native/dataset/X2XRawBenchmark/TaskAnything.json", [task])
    frames = [f"Image/Audio2Video/M1/t1/{n}.jpg" for n in (0, 1)]
    made = {"m1": {"type": "image", "content": frames}, "m2": {"type": "text", "content": "I cannot."}}
    responses = [{"uniq_id": "2025_t1", "model_name": name, "response": r} for name, r in made.items()]
    write("native/dataset/ResponseCollection/JudgeAnything.json", responses)
    votes = [{"uniq_id": "t1", "rubric_name": "overall_score", "model_pair": "m1_vs_m2", "choice": c} for c in "012"]
    write("native/dataset/Preference/Human_Pairing.json", [*votes, votes[0] | {"rubric_name": "clarity"}])
    items = read("judge-anything")
    assert [item.label for item in items] == ["a", "tie", "b"] and items[0].response_b == "I cannot."
    expected = ["X2XRawBenchmark/audios/Set/a.mp3", *(f"ResponseCollection/{frame}" for frame in frames)]
    assert [media.path for media in items[0].all_media()] == [Path("native/dataset", n).absolute() for n in expected]


def test_speech_suites_and_their_systems():
    layouts.speech("native")
    for name, count, systems in [
        ("nisqa", 3, [None, None]),
        ("bvcc", 1, ["sys01", "sys02"]),
        ("somos", 1, ["001", "002"]),
    ]:
        items = read(name)
        assert [(item.label, item.system) for item in items] == list(zip((1.5, 4.25), systems, strict=True)) * count
        assert all(item.audio[0].exists() for item in items)


def test_voxsim_on_its_real_list(shared_data):
    items = read("voxsim", shared_data / "voxsim_labels")
    assert len(items) == 2776 and fmean(item.label for item in items) == pytest.approx(3.544, abs=5e-4)
    assert len({item.question for item in items}) == 1 and len(items[0].audio) == 2


def test_judgelms_validation_labels_come_from_the_review_and_not_from_score():
    texts = {
        "question_body": "q",
        "answer1_body": "x",
        "answer2_body": "y",
        "score": [{"rouge1": 0.2}, {"rouge1": 0.1}],
    }
    write_lines("native/judgelm_val_5k.jsonl", [{"question_id": n, **texts} for n in range(3)])
    reviews = {2: "7 7\nAlike.", 1: "No scores.", 0: "3 8.5\nThe second."}
    write_lines("native/judgelm_val_5k_gpt4.jsonl", [{"question_id": n, "text": text} for n, text in reviews.items()])
    assert [(item.id, item.label, item.scores) for item in read("judgelm")] == [
        ("0", "b", (3, 8.5)),
        ("2", "tie", (7, 7)),
    ]


def test_mmmu_pro_on_its_real_questions(shared_data):
    real = read_lines(shared_data / "mmmu_pro_candidates/gpt-4o_standard10_direct.jsonl")
    columns = "id", "question", "options", "answer"
    rows = [{name: row[name] for name in columns} | {"image_1": embedded("red"), "image_2": None} for row in real]
    write("native/standard (10 options)/test-00000-of-00002.parquet", rows)
    answers = {row["id"]: row["answer"].lower() for row in real if len(ast.literal_eval(row["options"])) > 1}
    probes = read("mmmu-pro")
    assert {probe.id: probe.label for probe in probes} == answers and len(probes[0].image) == 1


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("judgelrm_pandalm/results_judgelrm7b.json", [78.28, 74.90, 75.74, 75.05]),
        ("judgelrm_pandalm/results_judgelrm3b.json", [77.68, 74.26, 70.86, 72.12]),
        ("pandalm/pandalm-7b-testset-v1.json", [66.77, 57.38, 57.50, 57.43]),
    ],
)
def test_recorded_replies_on_pandalm_give_their_known_figures(shared_data, file, expected):
    def said(row):
        return row.get("output") or f"<answer>{('tie', 'A', 'B')[row['pandalm_result']]}</answer>"

    write_lines(
        "replies.jsonl", ({"id": r["idx"], "reply": said(r)} for r in json.loads((shared_data / file).read_text()))
    )
    found = cli("evaluate", "replies.jsonl", "--suite=pandalm", "--from", shared_data / "pandalm", "--json").json
    figures = found["suites"]["pandalm"]["figures"]
    assert [round(100 * figures[name]["value"], 2) for name in ("accuracy", "precision", "recall", "f1")] == expected
    assert Counter(row["label"] for row in read_lines(found["judgments"])) == {"tie": 105, "a": 422, "b": 472}


@pytest.mark.parametrize(("garbage", "expected"), [(None, [69.77]), ("tie", [71.07, 58.79, 57.36, 57.55])])
def test_gpt_35_on_pandalm(shared_data, garbage, expected):
    pairs, replies = (
        json.loads((shared_data / f"pandalm/{n}testset-v1.json").read_text()) for n in ("", "gpt-3.5-turbo-")
    )
    rows = [
        {"suite": "s", "item": pair["idx"], "label": ("tie", "a", "b")[mode(pair[f"annotator{n}"] for n in (1, 2, 3))]}
        | {"verdict": {"1": "a", "2": "b", "Tie": "tie"}.get(reply["gpt_result"], garbage)}
        for pair, reply in zip(pairs, replies, strict=True)
    ]
    figures = score(rows)["s"]["figures"]
    assert [round(100 * figures[n]["value"], 2) for n in ("accuracy", "precision", "recall", "f1")][
        : len(expected)
    ] == expected


@pytest.mark.parametrize(("judge", "expected"), [("gpt4o", [45.59, 53.54, 48.46]), ("llava", [37.00, 26.12, 30.40])])
def test_genai_bench_outputs_give_their_known_scores(shared_data, judge, expected):
    tasks = "image_generation", "image_edition", "video_generation"
    found = score(
        {
            "suite": task,
            "item": row["idx"],
            "label": VOTES[row["human_vote"]],
            "reply": f"<answer>{row['model_vote']}</answer>",
        }
        for task in tasks
        for row in read_lines(shared_data / f"genai_bench_outputs/{task}/{judge}.votes.jsonl")
    )
    assert [round(100 * found[task]["accuracy"], 2) for task in tasks] == expected


def test_a_file_in_another_layout_is_named():
    write("native/testset-v1.json", [{"idx": 0, "instruction": "q"}])
    assert "row 1: input is missing" in cli("evaluate", "rules", "--suite=pandalm", "--from=native", code=2).err


def test_suites_says_how_to_get_each():
    listed = cli("suites", "--json").json["suites"]
    assert len(listed) == 22 and all(all(row.values()) for row in listed)


@pytest.mark.slow
def test_a_fetched_suite_is_a_dvc_stage_pinned_to_its_commit(monkeypatch):
    """The hub's client finds the data set in its own cache, offline."""
    commit, cache = "c" * 40, Path("hub/datasets--MMInstruction--VL-RewardBench")
    vl_rows(["wildvision-1"], [True])
    shutil.copytree("native", cache / "snapshots" / commit)
    write(cache / "refs/main", commit)
    cli("init", ".")
    env = {
        "HF_HUB_CACHE": str(Path("hub").absolute()),
        "HF_HUB_OFFLINE": "1",
        "DVC_SITE_CACHE_DIR": str(Path("site").absolute()),
    }
    shell("flexjudge", "fetch", "vl-rewardbench", "--dvc", env=env)
    assert commit in Path("dvc.yaml").read_text() and "data/suites/vl-rewardbench" in Path("dvc.lock").read_text()
    assert "Running stage" not in shell("dvc", "repro", "fetch-vl-rewardbench", env=env).out
    with endpoint(lambda _: completion("<answer>A</answer>")) as url:
        found = cli("evaluate", url, "--suite=vl-rewardbench", "--from=data/suites/vl-rewardbench", "--json").json
    assert found["run"]["suites"][0]["revision"] == commit
