"""Mining a hard benchmark, and its review by people."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from flexjudge.params.sources import FileOptions
from flexjudge.records.items import Candidates, Item, Rated
from flexjudge.sources.files import read_items
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.uses.labels.files import items_file, sample_of
from flexjudge.uses.mining.pairs import similar_pairs
from tests.labelling.items import write_pairs
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import endpoint, merit
from tests.support.here import here
from tests.support.judgments import judged, vl_rewardbench


def sheet_rows(path="sheet.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(rows, path="sheet.csv", title="", **dialect):
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        file.write(title)
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def test_mine_keeps_exactly_what_both_real_judges_got_wrong(shared_data):
    first, second = (vl_rewardbench(shared_data, name) for name in ("base_judge", "qwen2vl7b_lora"))
    wrong = [{row["item"] for row in rows if row["verdict"] != row["label"]} for rows in (first, second)]
    kept = cli("mine", write_lines("a.jsonl", first), write_lines("b.jsonl", second), "--json").json["kept"]
    assert sorted(kept) == sorted(wrong[0] & wrong[1]) and 0 < len(kept) < min(map(len, wrong))


def test_a_split_vote_is_not_wrong_by_majority_and_judges_must_share_their_items():
    rows = judged(3, wrong={0, 1})
    rows[2]["verdict"] = rows[2]["label"]
    assert cli("mine", write_lines("a.jsonl", rows), "--json").json == {"kept": ["i0"]}
    assert 'has the item "i3"' in cli("mine", "a.jsonl", write_lines("b.jsonl", judged(4)), code=2).err


def test_pandalms_annotators_give_their_known_kappas(shared_data):
    real = json.loads((shared_data / "pandalm/testset-v1.json").read_text())
    items = [
        {
            "id": f"{r['idx']:03}",
            "question": r["instruction"] + r["input"],
            "response_a": r["response1"],
            "response_b": r["response2"],
            "label": "a",
        }
        for r in real
    ]
    wrong = write_lines("wrong.jsonl", [{"suite": "s", "item": i["id"], "label": "a", "verdict": "b"} for i in items])
    cli("mine", wrong, "--items", write_lines("items.jsonl", items), "--sheet=sheet.csv")
    marks = [{f"verdict {n}": ("Tie", "A", "B")[row[f"annotator{n}"]] for n in (1, 2, 3)} for row in real]
    save([row | mark for row, mark in zip(sheet_rows(), marks, strict=True)])
    found = cli("review", "sheet.csv", "--out=suite.jsonl", "--json").json
    assert [round(pair["kappa"], 3) for pair in found["agreement"]] == [0.852, 0.879, 0.862] and found["kept"] == 999
    assert len(list(read_items(here(), Path("suite.jsonl"), Item))) == 999


@pytest.fixture
def drafted():
    answers = [
        {"id": "007", "question": "=1+1", "responses": ["-worth 2", "@worth 9", "a far longer one that is worth 5"]},
        {"id": "1E5", "question": 'Café; "why"\nnot?', "responses": ["worth 8", "worth 3"]},
        {"id": "3", "question": "+q", "responses": ["worth 4", "worth 6"]},
    ]
    with endpoint(merit) as url:
        cli("draft", write_lines("answers.jsonl", answers), f"--judge={url}", "--sheet=sheet.csv")
    return sheet_rows()


def test_drafts_pair_answers_of_like_length_and_hold_no_formula(drafted):
    assert [row["draft_label"] for row in drafted] == ["b", "a", "b"]
    assert all(row["labelled_by"].startswith("model-labelled") and not row["verdict"] for row in drafted)
    assert not any(cell.startswith(tuple("=+-@")) for row in drafted for cell in row.values())
    assert (
        "may hold people's verdicts" in cli("draft", "answers.jsonl", "--judge=rules", "--sheet=sheet.csv", code=2).err
    )


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_sheet_survives_a_spreadsheet_and_becomes_a_suite(drafted, separator):
    marks = [{"verdict": " A ", "error_tag": "Counting"}, {"verdict": "a"}, {}]
    edited = [
        {k.title(): v for k, v in (row | mark | {"question": "#NAME?"}).items()}
        for row, mark in zip(drafted, marks, strict=True)
    ]
    save([*edited[::-1], dict.fromkeys(edited[0], "")], title="Review, March\r\n\r\n", delimiter=separator)
    found = cli("review", "sheet.csv", "--out=suite.jsonl", "--json").json
    assert (found["left_out"], found["error_tags"]) == ({"not reviewed": 1}, {"counting": 1})
    first, second = read_lines("suite.jsonl")
    assert (first["id"], first["question"], first["label"], first["error_tag"]) == ("007/0-1", "=1+1", "a", "counting")
    assert second["question"] == 'Café; "why"\nnot?'
    with endpoint(merit) as url:
        assert cli("evaluate", url, "--suite=suite.jsonl", "--json").json["suites"]["suite"]["accuracy"] == 0.5


def test_draft_counts_the_questions_that_gave_no_pair_by_slice():
    answers = {"like": ["worth 1", "worth 2"], "same": ["worth 1"] * 2, "unlike": ["worth 1", "No, that is worth 2"]}
    kinds = [("chat", "like"), ("chat", "same"), ("safety", "unlike"), ("safety", "unlike"), ("safety", "like")]
    write_lines("a.jsonl", ({"question": "q", "slice": name, "responses": answers[kind]} for name, kind in kinds))
    with endpoint(merit) as url:
        found = cli("draft", "a.jsonl", f"--judge={url}", "--sheet=one.csv", "--json").json
        shown = " ".join(cli("draft", "a.jsonl", f"--judge={url}", "--sheet=two.csv").out.split())
    assert found["dropped"] == {"the answers are the same": 1, "the lengths differ by over 10%": 2}
    assert found["slices"]["safety"] == {"questions": 3, "kept": 1, "pairs": 1} and found["pairs"] == 2
    assert "3 of 5 questions gave no pair" in shown and "safety 3 2 1 60% 50%" in shown


def test_a_reviewer_is_found_wherever_the_heading_says_verdict(drafted):
    marks = {"verdict": "a", "Kim verdict": "b", "Verdict (Lee)": "b", "Kim error tag": "Maths", "Sam": "tie"}
    save([row | marks | {"Verdict notes": "Hard to say."} for row in drafted])
    done = cli("review", "sheet.csv", "--out=suite.jsonl")
    assert {(row["label"], row["error_tag"]) for row in read_lines("suite.jsonl")} == {("b", "maths")}
    assert done.err.count("ignoring the column") == 1 and "sam verdict" in done.err


def test_a_verdict_that_is_misspelt_names_its_row(drafted):
    save([drafted[0], drafted[1] | {"verdict": "frist"}])
    assert 'sheet.csv, row 3: verdict "frist"' in cli("review", "sheet.csv", "--out=suite.jsonl", code=2).err


def test_answers_without_spaces_are_paired_by_their_length_too():
    short, long, as_long = (
        "北京。",
        "中国的首都是北京、它位于华北平原的北部、是一座古城。",
        "中国的首都是上海、它位于长江入海口附近、是一座大城。",
    )
    pairs = similar_pairs([Candidates(id="q", question="首都", responses=[short, long, as_long])], gap=0.1)
    assert [pair.id for pair in pairs] == ["q/1-2"]


def label_sample(path, answers, annotator="first"):
    """As the page would, from the start of its sample."""
    items = sample_of(here(), items_file(Path(path)), FileOptions(), len(answers))
    append_labels(Path("labels.csv"), list(map(annotation_of, items, [annotator] * len(items), answers)))


def run_next(path, *options):
    return cli(*shlex.split(cli("label", path, "--out=labels.csv", "--report", "--json", *options).json["next"])[1:])


def test_drafts_are_reviewed_on_the_page_or_in_the_sheet_alike(drafted):
    label_sample("sheet.csv", ["tie", "tie", "skip"])
    assert run_next("sheet.csv").out == "Wrote 2 items to labels.suite.jsonl\n  left out, skipped: 1\n"
    save([row | {"verdict": "a"} for row in drafted])
    found = cli("review", "sheet.csv", "labels.csv", "--out=suite.jsonl", "--json").json
    assert (found["kept"], found["left_out"]) == (1, {"no majority": 2})
    assert found["agreement"][0]["reviewers"] == ["sheet.csv: verdict", "first"]


def test_scores_on_a_file_with_no_ids_become_a_suite_of_their_means():
    write_lines("single.jsonl", [{"question": f"q{n}", "response": "r", "label": "old"} for n in range(3)])
    label_sample("single.jsonl", [2.0, 9.0])
    label_sample("single.jsonl", [5.0, 9.0], "second")
    done = run_next("single.jsonl", "--rubric=Be kind.")
    assert "the same answer on 1 of 2, 1.50 apart on average" in done.out and not done.err
    suite = read_items(here(), Path("labels.suite.jsonl"), Rated)
    assert sorted((item.label, item.rubric) for item in suite) == [(3.5, "Be kind."), (9, "Be kind.")]


def test_review_refuses_a_label_of_the_wrong_kind():
    write_pairs(2)
    words = "review", "labels.jsonl", "--items=pairs.jsonl", "--out=suite.jsonl"
    write_lines("labels.jsonl", [{"id": 1, "label": "pass"}])
    assert 'Item "1" is a pair' in cli(*words, code=2).err
