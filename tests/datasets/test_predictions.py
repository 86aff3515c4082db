import csv
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from typevet import InputError, Judge
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows

CONFIG = {"questions": {"spam": {"type": "noul", "instructions": "Is it spam?"}}}
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1+1", "\t=1+1"]
ROWS = [
    {"Note": "007", "Text": "Win a £5 prize", "Label": "yes"},
    {"Note": "NA", "Text": 'Lunch, "soon"\nat one?', "Label": "yes"},
    {"Note": "-1.5", "Text": "Another prize", "Label": ""},
]


def predict(rows, name):
    port = FakeScoringPort(lambda prompt: [0.1, 0.9] if "prize" in prompt.text else [0.8, 0.2])
    return judge_rows(rows, judge=Judge(CONFIG, port=port, cache=False), predictions=name)


def test_the_users_columns_and_order_come_first():
    predict(ROWS, "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file))
    assert [dict(list(row.items())[:3]) for row in written] == ROWS
    assert [(row["spam_prediction"], row["spam_correct"]) for row in written] == [
        ("true", "True"),
        ("false", "False"),
        ("true", ""),
    ]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "json", "xlsx", "parquet"])
def test_predictions_read_back_as_recorded_rows(suffix):
    judged = predict(ROWS, f"out.{suffix}")
    recorded = judge_rows(f"out.{suffix}", CONFIG, backend="recorded")
    assert recorded.digests["data"] == judged.digests["data"]
    assert recorded.metrics["spam"]["brier"] == pytest.approx((0.1**2 + 0.8**2) / 2)


def test_no_cell_becomes_a_formula():
    rows = [{"text": text, "=HYPERLINK()": text} for text in FORMULAS]
    predict(rows, "out.csv")
    table = pd.read_csv("out.csv")
    assert list(table["'=HYPERLINK()"]) == list(table["text"]) == [f"'{text}" for text in FORMULAS]
    predict(rows, "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["B"]] == ["=HYPERLINK()", *FORMULAS]
    assert {cell.data_type for row in sheet for cell in row[:2]} == {"s"}


def test_a_users_column_is_never_overwritten():
    predict([{"text": "a prize", "spam_prediction": "mine"}], "out.jsonl")
    [row] = pd.read_json("out.jsonl", lines=True, dtype=False).to_dict("records")
    assert (row["spam_prediction"], row["typevet_spam_prediction"]) == ("mine", "true")


def test_an_unknown_type_is_refused():
    with pytest.raises(InputError, match=r"end its name with one of \.csv"):
        predict(ROWS, "out.docx")
