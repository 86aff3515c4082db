import csv
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.judged import MOOD, SPAM, TEAM, recorded_rows, seeded_reply, write_config, write_rows
from typevet.backends.embedded.backend import EmbeddedBackend
from typevet.backends.ports import Scored
from typevet.errors import BackendError
from typevet.receipts.files import load_receipt
from typevet.testing import FakeScoringPort

RECORDED = ("judge", "rows.jsonl", "--backend", "recorded")
HEAVY = {"pandas", "sklearn", "scipy", "gepa_adk", "ctranslate2", "tokenizers", "torch"}


@pytest.fixture(autouse=True)
def files(isolated):
    write_config()
    write_rows(recorded_rows(200))


@pytest.fixture
def port(monkeypatch):
    fake = FakeScoringPort(seeded_reply, model="fake")
    monkeypatch.setattr("typevet.runtime.judge.open_backend", lambda settings: fake)
    return fake


def words(text):
    return " ".join(text.split())


def test_with_no_flag_it_finds_the_config_and_writes_a_new_receipt(cli, port):
    first, second = cli("judge", "rows.jsonl"), cli("judge", "rows.jsonl")
    assert (first.code, first.out) == (0, second.out)
    assert "Using typevet.toml" in first.err
    assert "0 scored, 200 from the cache" in second.err
    receipts = list(Path("typevet-receipts").iterdir())
    assert len(receipts) == 2
    assert all(str(path) in first.err + second.err for path in receipts)


@pytest.mark.parametrize(("question", "gold"), [(SPAM, "01"), (TEAM, "abc"), (MOOD, "012")])
def test_the_result_is_one_clean_screen(cli, port, question, gold):
    write_config({"questions": {"q": question}})
    write_rows({"text": f"t{n}", "gold": gold[n % len(gold)]} for n in range(99))
    out = cli("judge", "rows.jsonl").out
    lines = out.splitlines()
    assert len(lines) <= 21
    assert all(len(line) <= 80 and line == line.rstrip() for line in lines)
    assert "\x1b" not in out
    assert any(line.startswith("Brier") and "│" in line for line in lines)


def test_the_screen_has_the_receipts_figures_and_says_what_they_mean(cli):
    out = words(cli(*RECORDED, "-o", "r.json").out)
    block = load_receipt("r.json").metrics["spam"]
    low, high = block["intervals"]["brier"]
    assert (
        f"Brier {block['brier']:.3f} {low:.3f} to {high:.3f} {block['base_rate_brier']:.3f}" in out
    )
    assert "The judge beats guessing." in out
    assert "within its noise floor" in out


def test_the_plot_puts_a_point_where_stated_meets_observed(cli):
    write_rows({"id": n, "label": n % 4 == 0, "probability": 0.92} for n in range(40))
    grid = [line.split("│")[1] for line in cli(*RECORDED).out.splitlines() if "│" in line]
    assert [(up, row.index("●")) for up, row in enumerate(grid[::-1]) if "●" in row] == [(2, 18)]


def test_a_narrow_terminal_cuts_nothing(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    out = cli(*RECORDED, "--slice", "lang").out
    assert max(map(len, out.splitlines())) <= 50
    assert "…" not in out
    assert "P(true)" in out


@pytest.mark.parametrize("no_color", [False, True])
def test_colour_on_a_terminal_unless_no_color(cli, monkeypatch, no_color):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1" * no_color)
    assert ("32m" in cli(*RECORDED).out) != no_color


def test_json_prints_the_receipt_and_nothing_else(cli):
    result = cli(*RECORDED, "--json", "-o", "r.json", "--limit", 5)
    assert result.out == Path("r.json").read_text()
    assert json.loads(result.out)["metrics"]["spam"]["rows"] == 5


def test_failed_rows_exit_3_and_are_named(cli, port):
    write_rows([*recorded_rows(11), *({"id": n, "text": f"broken {n}"} for n in range(189))])
    result = cli("judge", "rows.jsonl", "-o", "r.json")
    assert result.code == 3
    assert "189 rows could not be judged (189 server_error)" in words(result.out)
    assert "cover only the other 11" in words(result.out)
    assert "server_error (0, 1, 2 and 186 more): The server choked" in result.err
    assert load_receipt("r.json").errors == 189


@pytest.mark.parametrize(("fault", "code"), [(BackendError("gone"), 3), (KeyboardInterrupt(), 130)])
def test_a_stopped_run_writes_nothing_and_resumes(cli, port, fault, code):
    score = port.score

    def stop_late(prompts, model):
        if len(port.prompts) >= 64:
            raise fault
        return score(prompts, model)

    port.score = stop_late
    command = ("judge", "rows.jsonl", "-o", "r.json", "--predictions", "p.csv")
    assert cli(*command).code == code
    assert not list(Path().glob("*[rp].[jc]s*"))
    port.score = score
    assert cli(*command).code == 0
    assert len(port.prompts) == 200


def test_unlabelled_rows_get_predictions_and_no_figures(cli, port):
    write_rows([{"text": "=1+1", "from": "a"}, {"text": "hello", "from": "b"}])
    result = cli("judge", "rows.jsonl", "--predictions", "p.csv")
    assert result.code == 0
    assert "No row has a gold label" in result.out
    assert "Accuracy" not in result.out
    rows = list(csv.DictReader(Path("p.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["text"], row["from"]) for row in rows] == [("'=1+1", "a"), ("hello", "b")]
    for row in rows:
        assert row["spam_prediction"] == str(float(row["spam_probability"]) >= 0.5).lower()


def test_users_text_cannot_act_on_the_terminal(cli):
    write_config({"questions": {"[red]q\x1b[2J": SPAM}})
    write_rows(row | {"lang": "[b]<script>\x1b[31m"} for row in recorded_rows())
    out = cli(*RECORDED, "--slice", "lang").out
    assert "\x1b" not in out
    assert r"[red]q\x1b[2J" in out
    assert r"[b]<script>\x1b[31m" in out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "rows.jsonl"], "would replace"),
        (["-o", "typevet.toml"], "would replace"),
        (["--predictions", "rows.jsonl"], "would replace"),
        (["-o", "p.json", "--predictions", "p.json"], "would replace"),
        (["-o", "."], "is a folder"),
        (["-o", "-"], "--json"),
        (["-o", "rows.jsonl/r.json"], "Cannot write"),
        (["--predictions", "p.docx"], ".csv"),
        (["--split", "tset"], "tset"),
        (["--limit", "0"], "at least 1"),
        (["--slice", "text"], "Cannot slice"),
        (["-c", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_usage_exits_2_before_any_scoring(cli, port, flags, cause):
    before = Path("rows.jsonl").read_bytes()
    result = cli("judge", "rows.jsonl", *flags)
    assert (result.code, result.out, port.prompts) == (2, "", [])
    assert cause in result.err
    assert Path("rows.jsonl").read_bytes() == before


def imported_by(*arguments):
    """In a process that has no model files, no hub, and an ASCII pipe for its output."""
    bare = {"HF_HUB_OFFLINE": "1", "HF_HOME": "none", "TYPEVET_MODEL_DIR": "none"}
    command = [sys.executable, "-X", "importtime", "-m", "typevet", *arguments]
    environment = os.environ | bare | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in modules
    return modules


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {*HEAVY, "numpy", "pydantic"}


def test_a_fully_cached_run_loads_no_model_and_nothing_heavy(cli, monkeypatch):
    answer = Scored((math.log(0.7), math.log(0.2)))
    monkeypatch.setattr(EmbeddedBackend, "prepare", lambda *_: None)
    monkeypatch.setattr(EmbeddedBackend, "score", lambda _, asked, model: [answer] * len(asked))
    assert cli("judge", "rows.jsonl", "-o", "first.json").code == 0
    assert not imported_by("judge", "rows.jsonl", "-o", "second.json") & HEAVY
    assert load_receipt("second.json").digest == load_receipt("first.json").digest


def test_prompt_prints_what_the_port_is_later_asked(cli, port):
    shown = cli("prompt", "rows.jsonl", "--id", "r2")
    assert (shown.code, port.prompts) == (0, [])
    assert shown.out == cli("prompt", "rows.jsonl", "--row", 3).out
    cli("judge", "rows.jsonl", "--limit", 3)
    assert shown.out == port.prompts[2].text + "\n"


def test_prompt_shows_each_question_and_order(cli, port):
    write_config({"questions": {"spam": SPAM, "team": TEAM}})
    write_rows([{"text": "hi"}])
    prompts = json.loads(cli("prompt", "rows.jsonl", "--json", "--orders", 2).out)
    assert [prompt["question"] for prompt in prompts] == ["spam", "spam", "team", "team"]
    assert len({prompt["text"] for prompt in prompts}) == 4
    assert "spam" not in cli("prompt", "rows.jsonl", "--question", "team").out


@pytest.mark.parametrize("flags", [["--row", 201], ["--id", "nobody"], ["--question", "spa"]])
def test_prompt_refuses_what_is_not_there(cli, port, flags):
    result = cli("prompt", "rows.jsonl", *flags)
    assert result.code == 2
    assert str(flags[1]) in result.err


def test_an_empty_column_flag_says_that_there_is_none(cli):
    Path("rows.csv").write_text("text,probability\nhello,0.2\n")
    Path("rows.toml").write_text('[columns]\ngold = "label"\n[questions.q]\ntype = "noul"\n')
    assert cli("judge", "rows.csv", "--backend", "recorded").code == 2
    assert cli("judge", "rows.csv", "--backend", "recorded", "--gold-column", "").code == 0
