from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet import Choice, load_config, save_config
from typevet.config.model import Tuning, fitted_on
from typevet.metrics.calibrators import Calibrator

TEXT = """# Our judge.
data = "rows.csv"  # from the desk

[questions.spam]
type = "noul"
instructions = "Is it spam?"  # keep it short
criteria = { yes = "It sells.", no = "It does not." }

# Routing.
[questions.team]
type = "choice"

[questions.team.criteria]
billing = "Money."  # and invoices
tech = ""

[questions.mood]
type = "score"
criteria = [
    "Bad",  # lowest
    "Good",
]
"""
PATH = Path("typevet.toml")


def loaded(text=TEXT):
    PATH.write_bytes(text.encode())
    return load_config(PATH)


def reworded(config, name, **parts):
    question = config.questions[name]
    changed = type(question)(**question.model_dump() | parts)
    return replace(config, questions={**config.questions, name: changed})


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n")], ids=["unix", "windows"])
def test_only_what_changed_is_rewritten(text):
    config = reworded(loaded(text), "spam", instructions="Is it junk?")
    config = reworded(config, "team", criteria={"billing": "Fees.", "tech": None})
    save_config(reworded(config, "mood", criteria=["Awful", "Good"]), PATH)
    wanted = text.replace("it spam", "it junk").replace("Money", "Fees").replace("Bad", "Awful")
    assert PATH.read_bytes().decode() == wanted


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        '# Our judge.\nquestions.spam.type = "noul"  # dotted\n[judge]\norders = 2\n',
        '# Our judge.\n[questions]\nspam = { type = "noul" }  # inline\n',
        '[questions.spam]\ntype = "noul"\n# Our judge.\n[judge]\n[questions.spam.criteria]',
    ],
    ids=["tables", "dotted", "inline", "scattered"],
)
def test_fitted_numbers_come_back_from_any_layout(text):
    marks = [(str(number), None) for number in range(50)]
    fitted = fitted_on(marks, judge="j", wording="w", earlier=None)
    calibrator = Calibrator(method="temperature", temperature=1 / 3)
    config = loaded(text)
    for threshold in (0.1 + 0.2, 0.7):
        tuning = Tuning(calibrator=calibrator, threshold=threshold, fitted=fitted)
        save_config(replace(config, tunings={"spam": tuning}), PATH)
        config = load_config(PATH)
        back = config.tuning("spam")
        assert (back.calibrator, back.threshold) == (calibrator, threshold)
        assert back.fitted.marks == fitted.marks
        assert PATH.read_text().count("#") == text.count("#")


@given(st.text("a \"'\\\n\r\t\x1b\x7f\xa0e\u0301é😀#", min_size=1).filter(str.strip), st.booleans())
def test_any_wording_comes_back_exactly(wording, as_json):
    config = reworded(loaded(), "spam", instructions=wording, criteria={"true": wording})
    path = "saved.json" if as_json else "saved.toml"
    save_config(config, path)
    assert load_config(path).questions == config.questions


def test_the_order_of_labels_is_saved():
    config = loaded()
    team = Choice(criteria={"tech": None, "billing": "Money."})
    save_config(replace(config, questions={**config.questions, "team": team}), PATH)
    assert load_config(PATH).questions["team"].labels == ("tech", "billing")


def test_a_copy_elsewhere_still_finds_the_rows():
    save_config(loaded(), "new/copy.toml")
    assert load_config("new/copy.toml").data == Path("rows.csv")
    assert PATH.read_text() == TEXT


def test_edits_made_during_a_run_stay():
    config = reworded(loaded(), "spam", instructions="Is it junk?")
    PATH.write_text(TEXT.replace("Money", "Fees"))
    save_config(config, PATH)
    assert PATH.read_text() == TEXT.replace("Money", "Fees").replace("it spam", "it junk")
