"""Files that would give a wrong figure with no error: each reads rightly, or is refused."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pytest

from typevet import Columns, InputError, Noul, draft_config, judge_rows, load_rows

SPAM = {"spam": Noul()}


def read(source, questions=SPAM, **columns):
    rows = load_rows(source, questions, Columns(**columns))
    return [(row.state, row.gold.get("spam")) for row in rows]


def saved(lines, end="\n"):
    Path("rows.csv").write_bytes(end.join(lines).encode())
    return "rows.csv"


def drafted(source, **chosen):
    config = draft_config(source, **chosen).config
    return config, list(load_rows(source, config.questions, config.columns))


def sheet(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("rows.xlsx")
    return "rows.xlsx"


def with_saved_value(path, value, *, calculated):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, xml in parts.items():
            xml = re.sub(r"</f><v ?(/>|></v>)", f"</f><v>{value}</v>", xml)
            book.writestr(name, xml.replace('fullCalcOnLoad="1"', "") if calculated else xml)
    return path


def test_a_merged_label_counts_in_each_of_its_rows():
    rows = [["Export"], ["text", "label"], ["a", 1], ["b"], [], ["c"], ["d"], ["e", 0]]
    found = read(sheet(rows, "A1:B1", "B3:B6"))
    assert found == [("a", 1), ("b", 1), ("c", 1), ("d", None), ("e", 0)]


def test_a_row_that_is_merged_across_its_width_is_one_row():
    rows = [["text", "label"], ["a", 1], [], ["b", 0]]
    assert read(sheet(rows, "A2:A3", "B2:B3")) == [("a", 1), ("b", 0)]


def test_a_formula_without_a_value_is_refused_only_where_it_is_read():
    rows = [["text", "label", "size"], ["a", 1, "=LEN(A2)"], ["b", "=1-B2", "=LEN(A3)"]]
    with pytest.raises(InputError, match="row 3: 'label' holds a formula with no saved value"):
        read(sheet(rows))
    assert read(sheet(rows[:2])) == [("a", 1)]
    with pytest.raises(InputError, match="'label' holds a formula"):
        drafted(sheet([rows[0], ["a b", "=1"], ["c d", "=0"]]))


def test_a_zero_that_stands_in_for_a_formulas_value_is_no_label():
    rows = [["text", "label"], ["a", "=1-0"]]
    with pytest.raises(InputError, match="no saved value"):
        read(with_saved_value(sheet(rows), 0, calculated=False))
    assert read(with_saved_value(sheet(rows), 0, calculated=True)) == [("a", 0)]
    assert read(with_saved_value(sheet(rows), 1, calculated=False)) == [("a", 1)]


def test_rows_that_were_sorted_above_the_header_are_not_a_title():
    rows = [f"message {n},{n % 2}" for n in range(20)]
    with pytest.raises(InputError, match=r"lines 1, 2, 3: .* header comes later, on line 4"):
        read(saved([*rows[:3], "text,label", *rows[3:]]))


@pytest.mark.parametrize("end", ["\n", "\r\r\n"])
@pytest.mark.parametrize("header", [["Said,Intent,Via"], []])
def test_a_label_that_is_also_a_column_name_is_no_header(header, end):
    kinds = ["review", "praise", "question"]
    rows = [f"hello there {n},{kinds[n % 3]},{['mail', 'sms'][n % 2]}" for n in range(30)]
    rows = [row if header else row.rpartition(",")[0] for row in rows]
    _, found = drafted(saved([*header, *rows], end))
    assert [row.state for row in found] == [f"hello there {n}" for n in range(30)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le"])
def test_a_large_file_is_read_like_a_small_one(encoding):
    text = "é\u2019 " * 3000 + "end"
    Path("rows.csv").write_bytes(("\ufefftext,label\n" + f"{text},1\n" * 260).encode(encoding))
    assert read("rows.csv") == [(text, 1)] * 260


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"text": "a", "label": 1, "true_label": 0}], "could each be the gold"),
        ([{"text": "a", "label": 1, "target": 0}, {"text": "b", "target": 0}], "'target' would"),
        ([{"text": "a", "comment": "x"}, {"comment": "clearly spam"}], "'comment' would"),
        ([{"text": "a", "label": 1}, {"text": "b", "lable": 0}], "'lable' in place of the gold"),
        ([{"text": "a", "gold": {"spam": 1}}, {"text": "b", "gold": {"Spam": 0}}], "is called"),
    ],
)
def test_a_gold_or_state_in_doubt_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read(rows)


def test_joined_files_may_name_their_columns_differently():
    rows = [{"text": "a", "label": 1}, {"message": "b", "gold": 0}, {"text": "c"}]
    assert read(rows) == [("a", 1), ("b", 0), ("c", None)]


@pytest.mark.parametrize(
    "field",
    [
        lambda n: {"folder": ["inbox", "junk"][n % 2]},
        lambda n: ["inbox", "junk"][n % 2 if n else 1],
        lambda n: ["inbox", "junk"][n % 2] if n % 5 else "",
        lambda n: f"scam number {n}" if n % 2 else None,
        lambda n: [["inbox"], ["junk"]][n % 2],
    ],
    ids=["nested", "one label corrected", "with gaps", "filled for one gold", "a list"],
)
def test_a_field_that_tells_the_gold_is_refused(field):
    rows = [{"state": {"text": f"m {n}", "extra": field(n)}, "gold": n % 2} for n in range(100)]
    with pytest.raises(InputError, match=r"'extra.*' in the state tells the gold"):
        read(rows)
    assert len(read(rows, trusted="extra")) == 100


def test_a_field_that_only_hints_at_the_gold_stays():
    states = [{"text": f"m {n}", "known": n % 2 if n % 9 else 1 - n % 2} for n in range(100)]
    assert len(read([{"state": state, "gold": n % 2} for n, state in enumerate(states)])) == 100


def test_init_does_not_prefer_a_models_answers_for_the_gold():
    rows = [{"text": f"a {n}", "predicted_label": n % 2, "human": n // 2 % 2} for n in range(20)]
    with pytest.raises(InputError, match="could each be the gold"):
        drafted(rows)


@pytest.mark.parametrize("labels", ["spam ham N/A", "spam ham spma", "yes no 1"])
def test_init_does_not_decide_that_a_doubtful_label_means_no(labels):
    rows = [{"text": f"a {n}", "label": label} for n, label in enumerate(labels.split() * 4)]
    with pytest.raises(InputError, match="if they all mean no"):
        drafted(rows, positive=labels.split()[0])


def test_init_drafts_a_config_for_rows_without_labels():
    config, found = drafted(saved(["id,text", *(f"{n},hello there {n}" for n in range(9))]))
    assert len(config.questions) == 1
    assert [(row.state, row.gold) for row in found] == [(f"hello there {n}", {}) for n in range(9)]


@pytest.mark.parametrize("delimiter", ",;|")
def test_two_stray_quotation_marks_swallow_no_rows(delimiter):
    lines = ["text,label", "a,spam", "b,ham", '"best ever,spam', "c,ham", 'it is 5",ham']
    path = saved([line.replace(",", delimiter) for line in lines])
    with pytest.raises(InputError, match="line 4: a quotation mark"):
        read(path, positive="spam")
    assert len(read(path, positive="spam", quotes=False)) == 5
    assert len(read(path, positive="spam", quotes=True)) == 3


def test_a_quoted_letter_is_one_row():
    assert read(saved(["text,label", '"Hi,', "Thanks, Bob", 'bye",1'])) == [
        ("Hi,\nThanks, Bob\nbye", 1)
    ]


def test_an_invisible_character_does_not_turn_a_label_into_no():
    rows = [{"text": "a", "label": "spam"}, {"text": "b", "label": "spam\u200b"}]
    assert read(rows, positive="spam") == [("a", 1), ("b", 1)]


def test_a_repeated_header_in_another_case_is_no_row():
    assert read(saved(["id,text", "1,a", "ID, Text ", "2,b"])) == [("a", None), ("b", None)]


def test_a_comment_beside_another_text_is_not_taken_for_the_state():
    rows = [{"comment": f"so {n}", "Customer message": f"a {n}", "label": n % 2} for n in range(9)]
    for reader in (read, drafted):
        with pytest.raises(InputError, match="could each be"):
            reader(rows)


def test_a_slice_has_the_same_values_in_any_file_type():
    rows = [{"id": n, "label": 1, "prob": 0.5, "tier": v} for n, v in enumerate([1, 1.0, "1"])]
    receipt = judge_rows(rows, {"questions": SPAM}, backend="recorded", slices=["tier"])
    assert list(receipt.metrics["spam"]["slices"]["tier"]) == ["1"]
