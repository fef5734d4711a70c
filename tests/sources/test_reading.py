import csv
import datetime
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flexjudge.errors import InputError
from flexjudge.records.items import Item, Probe, Rated
from flexjudge.sources import tables
from flexjudge.sources.files import read_items
from tests.support.commands import write_lines
from tests.support.here import here

ROWS = [
    {"id": "1", "question": 'Why, "so"?\nSay; briefly', "response_a": "café", "response_b": "", "label": "a"},
    {"id": "2", "question": "2+2", "response_a": "5", "response_b": "4", "label": "b"},
]


def as_csv(rows=ROWS, separator=",", ending="\n"):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, lineterminator=ending)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read(name, text, kind=Item):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return [item.model_dump() for item in read_items(here(), Path(name), kind)]


EVERYDAY = {
    "plain.csv": as_csv(),
    "bom.csv": "\ufeff" + as_csv(),
    "crlf.csv": as_csv(ending="\r\n"),
    "semicolons.csv": as_csv(separator=";"),
    "tabs.TSV": as_csv(separator="\t"),
    "empty rows.csv": "\n" + as_csv() + ",,,,\n\n",
    "titre é.csv": "Our pairs, March;;\n\n" + as_csv(separator=";"),
    "case.csv": as_csv(
        [{k.replace("_", " ").title(): v.upper() if k == "label" else v for k, v in r.items()} for r in ROWS]
    ),
    "spaces.csv": "id, question, response_a, response_b, label\n"
    '1.0, "Why, ""so""?\nSay; briefly", café, , a\n2, 2+2, 5, 4, b',
    "extra column.csv": as_csv([{**row, "notes": "x"} for row in ROWS]),
    "packed.csv.gz": gzip.compress(as_csv().encode()),
    "packed.JSON.GZ": gzip.compress(json.dumps(ROWS).encode()),
    "one-word title.csv": "Question\n" + as_csv(),
    "list.json": "\ufeff" + json.dumps(ROWS, indent=2),
    "numbers.jsonl": "\ufeff"
    + json.dumps({**ROWS[0], "id": 1.0})
    + "\r\n\r\n"
    + json.dumps({**ROWS[1], "id": 2, "response_b": 4}),
}


@pytest.mark.parametrize("name", EVERYDAY)
def test_an_everyday_file_reads_like_a_clean_one(name):
    assert read(name, EVERYDAY[name]) == [Item(**row).model_dump() for row in ROWS]


def test_parquet_reads_like_a_clean_file():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "pairs.parquet")
    assert list(read_items(here(), Path("pairs.parquet"), Item)) == [Item(**row) for row in ROWS]


def test_an_excel_sheet_reads_like_a_clean_file():
    book = openpyxl.Workbook()
    for cells in (["Our pairs"], [], list(ROWS[0]), list(ROWS[0].values()), [], [2, "2+2", 5, 4, "B"]):
        book.active.append(cells)
    book.save("pairs.xlsx")
    assert list(read_items(here(), Path("pairs.xlsx"), Item)) == [Item(**row) for row in ROWS]


def test_a_table_behind_a_cover_sheet_is_found_and_its_dates_are_text():
    book = openpyxl.Workbook()
    book.active.append(["About these preferences"])
    sheet = book.create_sheet("Pairs")
    sheet.append(["prompt", "chosen", "rejected"])
    sheet.append(["When?", datetime.date(2024, 3, 5), datetime.time(12, 30)])
    book.save("pairs.xlsx")
    (item,) = read_items(here(), Path("pairs.xlsx"), Item)
    assert (item.response_a, item.response_b) == ("2024-03-05", "12:30:00")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("last", ['3|How long?|5"|6|b', '3|How long?|6|5"|b', '3|Is it 5"|no|yes|b'])
def test_two_stray_quotation_marks_do_not_merge_rows(separator, last):
    lines = ["id|question|response_a|response_b|label", '1|Which color?|"red|blue|a', "2|2+2|4|5|a", last]
    with pytest.raises(InputError, match="row 2 has a cell that starts with a quotation mark"):
        read("pairs.csv", "\n".join(lines).replace("|", separator))


@pytest.mark.parametrize(
    ("separator", "text"),
    [(",", "Red, green, blue\nand, last, white"), ("\t", "if x:\n\tone\n\t\ttwo"), (",", "1,2\n3,4")],
)
def test_a_cell_that_really_spans_lines_reads(separator, text):
    assert read("p.csv", as_csv([{**ROWS[1], "response_a": text}], separator))[0]["response_a"] == text


@given(
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")).filter(str.strip),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_table(text, separator):
    assert read("any.csv", as_csv([{**ROWS[1], "question": text}], separator, "\r\n"))[0]["question"] == text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "p.csv",
            as_csv([ROWS[1], {**ROWS[0], "label": "frist"}]),
            'p.csv, row 3: label "frist" is not one of a, b, tie, both_good, both_bad.',
        ),
        ("p.csv", as_csv().replace("response_b", "answer_b"), "row 2: response_b is missing"),
        ("p.csv", as_csv().replace("question", "query"), "no header with the column question"),
        ("p.csv", as_csv() + "3,a, b,c,d,a\n", "row 4 has more cells"),
        ("p.csv", as_csv() + '3,"open,c,d,a\n', "row 4: unexpected end of data"),
        ("p.csv", as_csv().encode("latin-1"), "is not UTF-8"),
        ("p.csv", as_csv([ROWS[1], ROWS[1]]), 'id "2" is used twice'),
        ("p.csv", as_csv([{**ROWS[1], "scores": "9 2"}]), "contradict label b"),
        ("p.csv", as_csv([{**ROWS[1], "smiles": "C1CC"}]), 'p.csv, row 2: smiles "C1CC" is not a valid molecule.'),
        ("p.jsonl", "\n\n", "has no rows"),
        ("p.jsonl", '{"question": ', "line 1 is not valid JSON"),
        ("p.jsonl", "[" * 100_000, "line 1 is not valid JSON"),
        ("p.jsonl", "[1]", "expected an object"),
        ("p.json", json.dumps(ROWS[0]), "expected a JSON list"),
        ("p.parquet", "text", "not a readable Parquet file"),
        ("p.xlsx", "text", "not a readable Excel file"),
        ("p.docx", "", "ends in .jsonl"),
        ("p.csv.gz", gzip.compress(as_csv().encode())[:-12], "not a whole gzip file"),
        ("p.csv.gz", "text", "Not a gzipped file"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_bad_input_names_the_place_and_the_cause(name, text, message):
    with pytest.raises(InputError) as error:
        read(name, text)
    assert message in str(error.value)


def test_a_decimal_comma_is_named():
    with pytest.raises(InputError, match='row 2: label: "3,5" has a comma'):
        read("rated.csv", "question;response;label\nq;r;3,5", Rated)


def test_a_row_past_the_limit_is_refused():
    with pytest.raises(InputError, match="line 1 is longer than the limit"):
        read("long.jsonl", "x" * (tables.MAX_ROW_CHARACTERS + 1))


def test_media_is_found_beside_the_file():
    path = write_lines("suite/pairs.jsonl", [{**ROWS[0], "image": "a b.png"}])
    Path("suite/a b.png").touch()
    assert next(read_items(here(), path, Item)).image == (Path("suite/a b.png").absolute(),)


def test_a_probe_names_its_answer_by_letter_or_text():
    text = 'question;options;answer\nq;red | blue;B\nr;"[""red"", ""blue""]";Blue\n'
    Path("probe.csv").write_text(text)
    assert [probe.label for probe in read_items(here(), Path("probe.csv"), Probe)] == ["b", "b"]
    with pytest.raises(InputError, match="exactly one option"):
        read("probe.csv", "question,options,answer\nq,b|a,a\n", Probe)
