import json
import tomllib
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet import InputError, load_config
from typevet.config.reading import find_config, resolve_settings

TEXT = """data = "rows.csv"

[questions.spam]
type = "noul"
instructions = "Is this café advert spam?"
criteria = { true = "It sells.", false = "It does not." }

[judge]
orders = 2
"""


def load(content, name="typevet.toml"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    config = load_config(name)
    return config.questions, config.judge, config.data


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(" ", "\xa0"),
        unicodedata.normalize("NFD", TEXT),
        TEXT.replace('"noul"', '"Noul"'),
        TEXT.replace("true =", "Yes =").replace("false =", "no ="),
        TEXT.replace('"rows.csv"', r"'.\rows.csv'"),
    ],
    ids=range(10),
)
def test_how_a_config_was_typed_changes_nothing(content):
    assert load(content) == load(TEXT) == load(json.dumps(tomllib.loads(TEXT)), "typevet.JSON")


@pytest.mark.parametrize(
    ("typed", "instead", "message"),
    [
        ("instructions", "instuctions", "line 5: .*Did you mean 'instructions'"),
        ("type", "Type", "^typevet.toml, line 4: .*Did you mean 'type'"),
        ("[questions.", "[question.", "line 3: .*Did you mean 'questions'"),
        ("[judge]", "treshold = 0.4\n[judge]", "line 8: .*Did you mean 'threshold'"),
        ("[judge]", "[questions.spam.text_parts]\noption_blok = ''\n[judge]", "'option_block'"),
        ("[judge]", "[columns]\npositive = { spm = 'a' }\n[judge]", "Did you mean 'spam'"),
        ("[questions.spam]", "[questions]", r"write \[questions.NAME\]"),
        ("[judge]\n", "", r"line 8: .*belongs under \[judge\]"),
        ("orders = 2", 'data = "a.csv"', "line 9: .*top of the file"),
        ("orders = 2", "orders = 0", "line 9: judge: orders"),
        ("orders = 2", 'key_env = "HOME"', "Only a flag"),
        ('"noul"', '"nool"', "line 4: .*Did you mean 'noul'"),
        ('"noul"', "“noul”", "line 4: .*straight quotes"),
        ('spam?"', "spam?”", "line 5: .*straight quotes"),
        ('"noul"', "noul", "line 4: .*Text goes in quotes"),
        ("orders = 2", "orders = 2\norders = 3", "line 10: .*there twice"),
        ("rows.csv", r"C:\Users\rows.csv", "line 1: .*backslash"),
        ("rows.csv", r"data\rows.csv", "line 1: .*backslash"),
        ("data", "```toml\ndata", "line 1: .*Remove the ```"),
        ("orders = 2", "orders = " + "[" * 5000, "nested too deeply"),
        (TEXT, "", "is empty"),
    ],
    ids=range(21),
)
def test_a_slip_is_named_with_its_line_and_cure(typed, instead, message):
    with pytest.raises(InputError, match=message):
        load(TEXT.replace(typed, instead))


def test_all_slips_come_at_once():
    with pytest.raises(InputError, match=r"(?s)2 problems.*line 5.*line 9.*'orders'"):
        load(TEXT.replace("instructions", "instruction").replace("orders", "order"))


@pytest.mark.parametrize("line", ['api_key = "sk-123"', "api_key = sk-123"])
def test_a_secret_is_refused_and_not_repeated(line):
    with pytest.raises(InputError, match="line 10") as refused:
        load(TEXT + line)
    assert "sk-123" not in str(refused.value)


def test_json_keys_may_not_repeat():
    with pytest.raises(InputError, match="'judge' is there twice"):
        load('{"judge": {}, "judge": {}}', "a.json")


@given(st.integers(0, len(TEXT)), st.text("\"'[]{}=.,\n a1\\", max_size=4))
def test_no_edit_is_a_crash(at, noise):
    try:
        assert load(TEXT[:at] + noise + TEXT[at + 2 :])
    except InputError as error:
        assert "typevet.toml" in str(error)


def test_the_nearest_config_is_found():
    Path("data").mkdir()
    Path("configs").mkdir()
    for name in ("configs/typevet.toml", "typevet.toml", "data/typevet.toml", "data/mail.toml"):
        Path(name).write_text(TEXT)
        assert find_config(Path("data/mail.csv.gz")) == Path(name)
    assert load_config("data/mail.toml").data == Path("data/rows.csv")


def test_flags_beat_variables_which_beat_the_config(monkeypatch):
    config = load_config({"judge": {"model": "config"}})
    assert resolve_settings(config, {"model": None}).model == "config"
    monkeypatch.setenv("TYPEVET_MODEL", "variable")
    assert resolve_settings(config, {}).model == "variable"
    assert resolve_settings(config, {"model": "flag"}).model == "flag"
