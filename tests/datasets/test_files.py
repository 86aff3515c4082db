"""A file as people save it gives the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
import json
import unicodedata
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet import InputError, Noul, WordingRow
from typevet.datasets.loading import load_rows
from typevet.datasets.options import Columns

HEADER = ["id", "text", "label", "split"]
CELLS = [
    ["007", "Win £500, now", "1", "train"],
    ["b2", "See you at the café; bring cash", "0", "dev"],
    ["c3", "NA", "0", "test"],
    ["d4", 'He said "null"\nand left', "1", "test"],
]
RECORDS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]
CLEAN = [
    ("007", "Win £500, now", 1, "train"),
    ("b2", "See you at the café; bring cash", 0, "validation"),
    ("c3", "NA", 0, "held_out"),
    ("d4", 'He said "null"\nand left', 1, "held_out"),
]


def table(rows=(HEADER, *CELLS), **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


CSV = table()
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def read(source, **columns):
    rows = load_rows(source, {"spam": Noul()}, Columns(**columns))
    return [(row.record_id, row.state, row.gold.get("spam"), row.split) for row in rows]


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("rows.xlsx")
    return "rows.xlsx"


SAVED = {
    "as it is": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Latin-1": lambda text: text.encode("latin-1"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank lines": lambda text: f"\n  \n{text}\n\n",
    "gzip": lambda text: gzip.compress(text.encode()),
    "separate accents": lambda text: unicodedata.normalize("NFD", text),
    "no-break space": lambda text: text.replace("See you", "See\xa0you"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    ("name", "text"), [("a.CSV", CSV), ("a.jsonl", JSONL)], ids=["csv", "json"]
)
def test_how_a_file_was_saved_changes_nothing(save, name, text):
    assert read(saved(name, save(text))) == CLEAN
    assert read(saved("no_suffix", save(text))) == CLEAN


TABLES = {
    "title": [["Spam report"], [], HEADER, *CELLS],
    "export details": [["Exported", "today"], ["Query", "all"], HEADER, *CELLS],
    "two headers": [["Message", "", "Verdict", ""], HEADER, *CELLS],
    "empty rows": [HEADER, CELLS[0], ["", "", "", ""], *CELLS[1:], ["", " ", "", ""]],
    "header in capitals": [[f" {name.upper()} " for name in HEADER], *CELLS],
    "padded cells": [HEADER, *[[f" {cell} " for cell in cells] for cells in CELLS]],
    "other order": [cells[::-1] for cells in (HEADER, *CELLS)],
    "margins": [[], *[["", *cells, ""] for cells in (HEADER, *CELLS)]],
    "pandas index": [["", *HEADER], *[[str(at), *cells] for at, cells in enumerate(CELLS)]],
    "two files joined": [HEADER, *CELLS[:2], HEADER, *CELLS[2:]],
}


@pytest.mark.parametrize("rows", TABLES.values(), ids=TABLES)
def test_how_a_table_is_laid_out_changes_nothing(rows):
    for delimiter in ",;\t|":
        assert read(saved("rows.csv", table(rows, delimiter=delimiter))) == CLEAN
    assert read(workbook(data=rows)) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n" + table(delimiter=";"),
        f"```csv\n{CSV}```\n",
        table(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    ],
)
def test_typed_and_pasted_tables(text):
    assert read(saved("rows.csv", text)) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"version": 2, "rows": RECORDS}, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
        pd.DataFrame(RECORDS).to_json(),
    ],
    ids=["list", "indented", "wrapped", "one after another", "by column", "pandas"],
)
def test_shapes_of_json(text):
    assert read(saved("rows.json", text)) == CLEAN


def test_python_sources_and_parquet():
    frame = pd.DataFrame(RECORDS).astype({"label": float})
    frame.to_parquet("rows.parquet")
    wording_rows = [WordingRow(text, gold, id_, split) for id_, text, gold, split in CELLS]
    for source in (frame, frame.set_index("id"), "rows.parquet", iter(RECORDS), wording_rows):
        assert read(source) == CLEAN


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_standard_input(monkeypatch, kind):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    content = CSV.encode() if kind == "csv" else Path(workbook(a=[HEADER, *CELLS])).read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(Pipe(content)))
    assert read("-") == CLEAN


@pytest.mark.parametrize("text", ["€5", "½ ± ©", "“q”", "ÅÄÖ"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_short_texts_of_signs_keep_their_characters(text, encoding):
    assert read(saved("rows.csv", f"text,label\n {text},1\n".encode(encoding)))[0][1] == text


def test_another_encoding_is_asked_for():
    text = "Привет как дела у тебя сегодня"
    saved("rows.csv", f"text,label\n{text},1\n".encode("cp1251"))
    with pytest.raises(InputError, match="--encoding"):
        read("rows.csv")
    assert read("rows.csv", encoding="cp1251")[0][1] == text


def test_a_line_separator_inside_a_text_is_one_row():
    assert [row[1] for row in read(saved("a.jsonl", '{"text": "a\u2028b"}\n'))] == ["a\u2028b"]
    assert [row[1] for row in read(saved("a.csv", "text\na\u2028b\x0cc\n"))] == ["a\u2028b\x0cc"]


@given(
    st.lists(st.text('ab ,;|\t"\né£', min_size=1).filter(str.strip), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_any_text_that_was_quoted_properly_comes_back(texts, delimiter):
    rows = [["label", "text"], *[["1", text] for text in texts]]
    name = saved("rows.csv", table(rows, delimiter=delimiter, quoting=csv.QUOTE_ALL))
    assert [row[1] for row in read(name, quotes=True)] == [text.strip() for text in texts]


@given(st.binary(max_size=8), st.integers(0, len(CSV)), st.sampled_from([CSV, JSONL]))
def test_damage_is_never_a_crash(noise, at, text):
    content = text.encode()
    try:
        assert read(saved("rows", content[:at] + noise + content[at + 3 :]))
    except InputError as error:
        assert "rows" in str(error)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv: there are no rows"),
        ("a.csv", "text,label\n", "there are no rows"),
        ("a.csv", 'text,label\n"a\nb",1\nc,maybe\n', "a.csv, line 4: 'maybe' is not a label"),
        ("a.csv", "label,text\n1,a\n0,b, c\n1,d\n", "line 3: there are cells to the right"),
        ("a.csv", "id,text,label\n1,a\nb,1\n2,c,0\n", "lines 2, 3: the row has fewer cells"),
        ("a.csv", 'text,label\n"a,1\nb,0\n', "line 2: a quotation mark opens a cell"),
        ("a.tsv", 'label\ttext\n1\t"a\n0\tb"\n', "line 2: a quotation mark opens a cell"),
        ("a.csv", "text,label,label\na,1,0\n", "more than one column is called 'label'"),
        ("a.csv", "text,label\na,1\nb,0\nTotal,1\n", "line 4: the last row holds totals"),
        ("a.jsonl", '{"text": "a"}\n{"text": “b”}\n', "line 2: not valid JSON.*straight quotes"),
        ("a.jsonl", '{"text": "a", "gold": 1, "gold": 0}\n', "line 1: .*duplicate"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b', "line 2: not valid JSON"),
        ("a.json", '// mine\n[\n{"text": "a"}\n]', "^a.json, line 1: .* no // or"),
        ("a.json", '[\n{"text": "a"},\n', "the list is not closed"),
        ("a.csv", CSV.replace("£", "").replace("é", "").encode("utf-16-le"), "--encoding"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-9], "damaged or cut short"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as .xlsx"),
        ("a.xlsx", b"PK\x03\x04" + bytes(99), "damaged"),
        ("a.parquet", b"PAR1\x15" + bytes(99), "damaged"),
    ],
)
def test_what_cannot_be_read_is_named(name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(name, content))


def test_keys_for_untidy_tables():
    saved("a.csv", "label,text,,\n1,a, b,c\n0,d,,\n")
    assert [row[1] for row in read("a.csv", overflow="join")] == ["a, b,c", "d"]
    assert [row[1] for row in read("a.csv", overflow="ignore")] == ["a", "d"]
    saved("a.tsv", '1\t"a\n0\tb"\n')
    rows = read("a.tsv", header=False, quotes=False, state="column 2", gold="column 1")
    assert [row[1:3] for row in rows] == [('"a', 1), ('b"', 0)]


def test_the_sheet_with_the_rows_is_found_or_asked_for():
    rows = [HEADER, *CELLS]
    assert read(workbook(notes=[["Read me"], ["Comment", "none"]], data=rows, empty=[])) == CLEAN
    with pytest.raises(InputError, match=r"'old', 'new' could each hold the rows.*--sheet"):
        read(workbook(old=rows[:2], new=rows))
    assert read("rows.xlsx", sheet="New") == CLEAN
    with pytest.raises(InputError, match="no sheet 'x', only 'old', 'new'"):
        read("rows.xlsx", sheet="x")


def test_cells_that_excel_typed_read_as_they_look():
    rows = [["id", "text", "label"], [12.0, 2024, True], [13, "a_x000D_\nb", 0.0], [14, "c"]]
    assert [row[:3] for row in read(workbook(data=rows))] == [
        ("12", "2024", 1),
        ("13", "a\nb", 0),
        ("14", "c", None),
    ]
