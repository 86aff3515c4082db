from pathlib import Path

import pandas as pd
import pytest

from typevet import InputError, load_config
from typevet.config.drafting import draft_config
from typevet.datasets.loading import load_rows

TEXTS = [f"This is text number {number}" for number in range(12)]


def drafted(cli, content, *flags, name="mail.csv"):
    Path(name).write_bytes(content.encode("latin-1"))
    result = cli("init", name, *flags)
    assert result.code == 0, result.err
    config = load_config(rows=Path(name))
    return config, list(load_rows(config.data, config.questions, config.columns))


def test_an_untidy_export_becomes_a_working_config(cli):
    lines = ["v1,v2,,,", *[f"ham,{text},,," for text in TEXTS], "spam,Win £5, now, or never,"]
    config, rows = drafted(cli, "\r\n".join([*lines, "spam,Call now,,,", lines[1]]))
    assert list(config.questions) == ["is_spam"]
    assert [row.state for row in rows] == [*TEXTS, "Win £5, now, or never", "Call now", TEXTS[0]]
    assert [row.gold["is_spam"] for row in rows] == [0] * 12 + [1, 1, 0]


@pytest.mark.parametrize("labels", [("ham", "spam"), ("0", "1")])
def test_a_table_without_a_header_loses_no_row(cli, labels):
    texts = [*TEXTS, '"Well" she said', '"Open quote']
    content = "".join(f"{labels[at % 3 == 0]}\t{text}\n" for at, text in enumerate(texts))
    _, rows = drafted(cli, content, name="collection")
    assert [row.state for row in rows] == texts


def test_an_unnamed_column_of_labels_is_not_joined_to_the_text(cli):
    lines = [
        f"{at % 2},{text},{['ham', 'spam'][at % 2] * (at < 4)}" for at, text in enumerate(TEXTS)
    ]
    _, rows = drafted(cli, "\n".join(["label,text,", *lines]))
    assert [row.state for row in rows] == TEXTS


@pytest.mark.parametrize(
    ("labels", "chosen", "kind", "gold"),
    [
        (["Yes", "no", "NO"], {}, "noul", [1, 0, 0]),
        (["spam", "not spam", "spam"], {}, "noul", [1, 0, 1]),
        (["spam", "ham", "advert"], {"positive": "spam"}, "noul", [1, 0, 0]),
        (["b", "a", "c", "B"], {}, "choice", [1, 0, 2, 1]),
        ([1, -1, 1], {}, "noul", [1, 0, 1]),
        ([1.0, 5.0, 2.0], {}, "score", [0, 4, 1]),
    ],
)
def test_the_labels_choose_the_type(labels, chosen, kind, gold):
    frame = pd.DataFrame({"a": TEXTS, "b": (labels * 4)[:12]})
    config = draft_config(frame, **chosen).config
    [(name, question)] = config.questions.items()
    rows = load_rows(frame, config.questions, config.columns)
    assert (question.type, [row.gold[name] for row in rows][: len(gold)]) == (kind, gold)


def test_columns_that_tell_the_gold_stay_out_of_the_state():
    rows = [
        {
            "prompt": f"Say {text}",
            "response": text,
            "label": at % 2,
            "output": ["it is bad", "it is good"][at % 2],
            "Annotator notes": f"I chose {at % 2} for {text}",
        }
        for at, text in enumerate(TEXTS)
    ]
    assert draft_config(iter(rows)).config.columns.state == ("prompt", "response")


def test_the_names_of_labels_beat_their_numbers():
    rows = [
        {"text": t, "label": n % 3, "label_text": "xyz"[n % 3] * 2} for n, t in enumerate(TEXTS)
    ]
    assert draft_config(rows).config.columns.gold == "label_text"


def test_a_gold_for_each_question():
    rows = [{"text": t, "gold": {"spam": n % 2, "team": "abc"[n % 3]}} for n, t in enumerate(TEXTS)]
    questions = draft_config(rows).config.questions
    assert {name: q.type for name, q in questions.items()} == {"spam": "noul", "team": "choice"}


def test_what_cannot_be_guessed_is_asked_for():
    rows = [{"a": t, "b": "xy"[n % 2], "c": "xyz"[n % 3], "d": t} for n, t in enumerate(TEXTS)]
    with pytest.raises(InputError, match="'b', 'c' could each be the gold"):
        draft_config(rows)
    with pytest.raises(InputError, match="'a', 'd' could each be the text"):
        draft_config(rows, gold="b")
    assert draft_config(rows, gold="b", state="d").config.columns.state == ("d",)


def test_nothing_is_overwritten_unasked(cli):
    drafted(cli, "text,label\na b,1\nc d,0\n")
    Path("mail.toml").write_text("# mine")
    assert (
        cli("init", "mail.csv").code
        == cli("init", "mail.csv", "-o", "mail.csv", "--force").code
        == 2
    )
    assert "[questions." in cli("init", "mail.csv", "-o", "-").out
    assert Path("mail.toml").read_text() == "# mine"
    assert cli("init", "mail.csv", "--force").code == 0
    assert load_config("mail.toml").questions


def test_rows_that_judge_would_refuse_are_reported_now(cli):
    Path("mail.csv").write_text("text,label\na b,1\n,0\n")
    result = cli("init", "mail.csv")
    assert result.code == 2
    assert "mail.csv, line 3: the state ('text') is empty" in result.err


@pytest.mark.parametrize("title", ["", "Report\n", "Made by,me\nOn,Monday\n\n"])
def test_no_row_is_taken_for_a_title(cli, title):
    lines = [f'{n},{["praise", "comment"][n % 2]},"{text}\nagain"' for n, text in enumerate(TEXTS)]
    _, rows = drafted(cli, title + "\n".join(["n,kind,words", *lines]))
    assert len(rows) == len(TEXTS)
