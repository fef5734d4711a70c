"""Judgments in other people's spellings and formats."""

import csv
import gzip
import json
from pathlib import Path
from random import Random

import openpyxl
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

from flexjudge.scoring.formats.inspect_logs import zipfile
from flexjudge.scoring.read import read_judgments
from tests.support.commands import cli, write_lines


def scored(path, *words):
    return cli("score", path, *words, "--json").json["suites"]


def write_csv(path, rows, **dialect):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def replied(suite, *replies, **fields):
    return [{"suite": suite, "item": n, "label": "b", "reply": reply, **fields} for n, reply in enumerate(replies)]


def test_arena_names_are_sides_and_columns_can_be_renamed():
    votes = [("model_a", "model_a"), ("model_b", "Model_A"), ("tie (bothbad)", "tie"), ("model_b", "b")]
    rows = [{"suite": "s", "qid": n, "human": label, "verdict": vote} for n, (label, vote) in enumerate(votes)]
    assert scored(write_csv("j.csv", rows), "--column=item=qid", "--column=label=human")["s"]["accuracy"] == 0.75


def test_each_suite_is_read_in_the_spelling_that_fits_it_which_is_named():
    rows = [
        *replied("one", "No idea.", "Not [[A]]. Verdict: [[B]]"),
        *replied("two", "Overall Judgment: Answer 1 is better.", order="ba"),
        *replied("three", '{"winner": "B"}'),
        *replied("none", "Either [[A]] or [[B]], I cannot see.", "<think>Perhaps [[B]]"),
    ]
    found = scored(write_lines("j.jsonl", rows))
    assert {name: (suite["spelling"], suite["accuracy"]) for name, suite in found.items()} == {
        "one": ("brackets", 0.5),
        "two": ("sentence", 1),
        "three": ("json", 1),
        "none": ("tags", 0),
    }
    assert "spelling brackets" in cli("score", "j.jsonl").out


def test_our_own_judges_stay_under_the_strict_parser():
    path = write_lines("j.jsonl", replied("s", "[[B]]", "<answer>B</answer>"))
    assert scored(path)["s"]["accuracy"] == 0.5
    stored = [*replied("ours", "[[B]]", verdict="b"), *replied("theirs", "[[B]]", verdict="a", spelling="brackets")]
    assert [row.verdict for row in read_judgments(write_lines("j.jsonl", stored), reparse=True)] == [None, "b"]


def test_two_spellings_in_one_suite_are_an_error_that_names_both():
    path = write_lines("j.jsonl", replied("s", "[[B]]", '{"winner": "A"}'))
    assert "both as brackets and as json" in cli("score", path, code=2).err


def test_an_empty_verdict_is_unreadable_in_every_format():
    rows = replied("s", *["<answer>B</answer>"] * 4)
    rows = [row | {"verdict": None if row["item"] % 2 else "b"} for row in rows]
    for path in (write_lines("j.jsonl", rows), write_csv("j.csv", rows)):
        done = cli("score", path, "--json")
        assert done.json["suites"]["s"]["accuracy"] == 0.5 and "remove the column verdict" in done.err


def test_numbered_sides_are_not_taken_for_scores():
    rows = [{"suite": "s", "item": n, "label": 1 + n % 2, "verdict": 1 + n % 3 % 2} for n in range(12)]
    assert "only 1 and 2 as labels" in cli("score", write_csv("j.csv", rows), code=2).err
    assert scored(write_csv("j.csv", [row | {"scale": "[1, 2]"} for row in rows]))["s"]["task"] == "score"


def test_rows_that_carry_one_question_are_one_cluster():
    questions = [{"question": "Why?"}, {"question": "why? "}, {"question": "Why?", "image": "a.png"}, {}]
    rows = [{"suite": "s", "item": n, "label": "a", "verdict": "a", **more} for n, more in enumerate(questions)]
    first, second, pictured, bare = (row.cluster for row in read_judgments(write_lines("j.jsonl", rows)))
    assert first == second != pictured and bare is None


def test_one_question_on_two_molecules_is_two_clusters_as_in_a_suite():
    row = {"suite": "s", "label": "a", "verdict": "a", "question": "Is it toxic?"}
    rows = [row | {"item": n, "smiles": smiles} for n, smiles in enumerate(["CCO", "CCO", "CO"])]
    first, second, other = (row.cluster for row in read_judgments(write_lines("j.jsonl", rows)))
    assert first == second != other


def test_agreement_is_computed_on_the_order_shown():
    rows = [
        {"suite": "s", "item": n, "label": "a", "order": order, "verdict": "a" if n % 10 else "b"}
        for n in range(50)
        for order in ("ab", "ba")
    ]
    figures = scored(write_lines("j.jsonl", rows))["s"]["figures"]
    assert (figures["kappa"]["value"], figures["precision"]["value"]) == approx((0.8, 0.9))
    assert not {"kappa", "majority_class"} & scored(write_lines("j.jsonl", rows[::2]))["s"]["figures"].keys()


def test_the_table_leads_with_a_few_figures_and_names_why_verdicts_are_missing():
    causes = [{"verdict": "a"}, {"verdict": "b"}, {"cut_off": True}, {"failure": "filtered"}, {"failure": "filtered"}]
    rows = [{"suite": "s", "item": n, "label": "ab"[n % 2], "verdict": None, **more} for n, more in enumerate(causes)]
    lines = cli("score", write_lines("j.jsonl", rows)).out.strip().splitlines()
    assert [line.split("  ")[0] for line in lines[1:-1]] == ["accuracy", "a constant answer", "tied", "unreadable"]
    assert "3 of 5 replies gave no verdict: 1 cut off, 2 filtered." in lines[-1]
    assert "kappa" in scored("j.jsonl")["s"]["figures"]


def rewards(name, right):
    rows = (
        {"id": n, "subset": "sums", "score_chosen": -30.5 + n, "score_rejected": -30.5 + n - (1 if n < right else -1)}
        for n in range(200)
    )
    return write_lines(name, rows)


def test_a_reward_models_scores_are_gated_with_no_position():
    new, old = rewards("new.jsonl", 120), rewards("old.jsonl", 160)
    assert "60.0%" in cli("gate", "--candidate", new, "--reference", old, code=3).out
    cli("gate", "--candidate", old, "--reference", new)


def test_bare_scores_are_read_and_a_missing_one_is_wrong():
    rows = [{"chosen": 2.5, "rejected": -1}, {"chosen": [40], "rejected": [39]}, {"chosen": None, "rejected": 0}]
    Path("j.jsonl.gz").write_bytes(gzip.compress(write_lines("j.jsonl", rows).read_bytes()))
    found = scored("j.jsonl.gz")["rewards"]
    assert (found["accuracy"], found["unreadable"], found["order_consistency"]) == (approx(2 / 3), approx(1 / 3), None)
    assert "evaluate --suite" in cli("score", write_lines("j.jsonl", [{"chosen": "x", "rejected": "y"}]), code=2).err


def reward_sheet(*lines):
    Path("r.csv").write_text("\n".join(["id;score_chosen;score_rejected", *lines]))
    return Path("r.csv")


def test_scores_as_a_european_spreadsheet_saves_them_read_alike():
    lines = "1;1,250;2", "2;\N{MINUS SIGN}0,5;-3,125", "3;#N/A;1"
    assert [row.verdict for row in read_judgments(reward_sheet(*lines))] == ["b", "a", None]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1;1,250;2"], 'row 2: score_chosen "1,250" is not a score'),
        (["1;0,5;1.250"], "where other scores have a decimal comma"),
        (["1;2;1", "Exported on Monday"], 'row 3 holds only "Exported on Monday"'),
    ],
)
def test_a_score_that_could_be_two_numbers_and_a_note_under_the_table_are_refused(lines, message):
    assert message in cli("score", reward_sheet(*lines), code=2).err


# The responses, their ranks, and the answer that the judge names. The first two have an odd length, so are swapped.
LOGGED = [(["cat", "bird"], [0, 1], 2), (["ox", "it's\n\nhot!\n"], [1, 0], 1), (["owl", "hen"], [1, 0], 2)]
LOGGED += [(["ant", "bee"], [0, 1], 2)]


def lmms_eval(with_doc):
    for number, (responses, ranks, named) in enumerate(LOGGED):
        first, second = responses[::-1] if number < 2 else responses
        yield {
            "doc_id": number,
            "target": str(ranks),
            "input": f"Question: q\n\nAnswer 1: {first}\n\nAnswer 2: {second}\n\nPlease evaluate both answers well.",
            "filtered_resps": [f"Overall Judgment: Answer {named} is better."],
            "vlreward_score": {"category": "general"},
            **({"doc": {"response": responses}} if with_doc else {}),
        }


def vlmevalkit():
    for number, (responses, ranks, named) in enumerate(LOGGED):
        reply = f"I looked.\nOverall Judgment: Answer {named} is better."
        yield {
            "index": number,
            "response": str(responses),
            "answer": str(ranks),
            "category": "general",
            "prediction": reply,
        }


def workbook(rows):
    book = openpyxl.Workbook()
    for cells in (rows[0], *(row.values() for row in rows)):
        book.active.append(list(cells))
    book.save("log.xlsx")
    return "log.xlsx"


@pytest.mark.parametrize(
    "write",
    [
        lambda: write_lines("log.jsonl", lmms_eval(with_doc=True)),
        lambda: write_lines("log.jsonl", lmms_eval(with_doc=False)),
        lambda: write_csv("log.tsv", list(vlmevalkit()), delimiter="\t"),
        lambda: workbook(list(vlmevalkit())),
    ],
    ids=["lmms-eval", "lmms-eval without doc", "VLMEvalKit TSV", "VLMEvalKit Excel"],
)
def test_a_harness_log_is_read_in_the_order_that_was_shown(write):
    rows = list(read_judgments(Path(write())))
    assert [(row.order, row.label, row.verdict, row.slice) for row in rows] == [
        ("ba", "a", "a", "general"),
        ("ba", "b", "b", "general"),
        ("ab", "b", "b", "general"),
        ("ab", "a", "b", "general"),
    ]


def test_under_a_changed_prompt_the_harnesss_own_score_tells_the_order():
    rows = [
        row | {"input": "Q\nAnswer 1: x\nAnswer 2: y\nWhich one?", "vlreward_score": {"score": score}}
        for row, score in zip(lmms_eval(with_doc=False), (1.0, 1.0, 1.0, 0.0), strict=True)
    ]
    assert [row.order for row in read_judgments(write_lines("log.jsonl", rows))] == ["ba", "ba", "ab", "ab"]


def test_a_row_of_totals_is_no_item():
    rows = [{"id": name, "chosen_score": 2, "rejected_score": 1} for name in ("1", "Total")]
    assert "row 3 sums up" in cli("score", write_csv("j.csv", rows), code=2).err


def test_a_log_of_another_task_is_refused():
    path = write_lines("log.jsonl", [{"doc_id": 0, "target": "C", "filtered_resps": ["C"]}])
    assert "Only logs of VL-RewardBench" in cli("score", path, code=2).err


HEADER = {"version": 2, "status": "success", "eval": {"task": "tiles"}}
SAMPLES = [
    {"id": 1, "epoch": 1, "target": "B", "scores": {"choice": {"value": "C", "answer": "B"}}},
    {"id": 1, "epoch": 2, "target": "B", "scores": {"choice": {"value": "I", "answer": "A"}}},
    {"id": 2, "epoch": 1, "target": "A", "scores": {"choice": {"value": "C", "answer": "A"}}},
    {"id": 3, "epoch": 1, "target": "A", "scores": None, "error": {"message": "timed out"}},
]


@pytest.mark.parametrize("compression", [None, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_inspect_log_is_read_with_its_epochs_and_errors(compression):
    samples = [sample | {"choices": ["x", "y"]} for sample in SAMPLES]
    Path("log.json").write_text(json.dumps(HEADER | {"samples": samples}))
    with zipfile.ZipFile("log.eval", "w", compression or 0) as archive:
        for sample in samples:
            archive.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
        archive.writestr("header.json", json.dumps(HEADER))
    found = scored("log.eval" if compression else "log.json")["tiles"]
    assert (found["items"], found["accuracy"], found["unread"]["failures"]) == (3, 0.5, {"failed": 1})


@pytest.mark.parametrize("seed", range(3))
def test_precision_recall_f1_and_kappa_are_those_of_scikit_learn(seed):
    rng = Random(seed)
    labels, verdicts = rng.choices(["a", "b", "tie"], k=40), rng.choices(["a", "b", "tie", None][seed:], k=40)
    rows = (
        {"suite": "s", "item": str(n), "label": label, "verdict": verdict}
        for n, (label, verdict) in enumerate(zip(labels, verdicts, strict=True))
    )
    figures = scored(write_lines("j.jsonl", rows))["s"]["figures"]
    pair = labels, [verdict or "" for verdict in verdicts]
    *macro, _ = precision_recall_fscore_support(*pair, labels=["a", "b", "tie"], average="macro", zero_division=0)
    found = [figures[name]["value"] for name in ("precision", "recall", "f1", "kappa")]
    assert found == approx([*macro, cohen_kappa_score(*pair)], abs=1e-6)
