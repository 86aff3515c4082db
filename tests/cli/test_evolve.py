import json
import tomllib
from pathlib import Path

import pytest

from tests.evolving import make_rows, reader
from tests.judged import write_rows
from typevet.testing import FakeScoringPort

CONFIG = """# Our triage question.
data = "rows.jsonl"

[judge]
format = "letters-v1"

[questions.urgent]
type = "noul"  # keep it binary
instructions = "Is this message urgent?"
"""


@pytest.fixture
def judged_by(monkeypatch):
    write_rows(make_rows())
    Path("typevet.toml").write_text(CONFIG)

    def use(reply):
        port = FakeScoringPort(reply, model="m")
        monkeypatch.setattr("typevet.runtime.judge.open_backend", lambda settings: port)

    use(reader())
    return use


def test_from_evolve_to_a_gate_that_passes(cli, judged_by):
    cli("judge", "--split", "held_out", "-o", "before.json")
    run = cli("evolve", "--components", "criteria_true", "--write", "typevet.toml", "-o", "e.json")
    assert run.code == 0
    assert all(text in run.out for text in ("Improved.", "{+", "Calibrated", "proposals"))
    assert max(map(len, run.out.splitlines())) <= 80
    written = Path("typevet.toml").read_text()
    assert "# Our triage question." in written
    assert "# keep it binary" in written
    assert "true" in tomllib.loads(written)["questions"]["urgent"]["criteria"]
    assert cli("judge", "--split", "held_out", "-o", "after.json").code == 0
    assert cli("receipt", "verify", "e.json", "-c", "typevet.toml").code == 0
    assert cli("receipt", "diff", "before.json", "after.json").code == 0
    assert cli("receipt", "diff", "e.json", "before.json").code == 1
    assert cli("receipt", "report", "e.json", "-o", "e.html").code == 0


def test_without_a_proven_gain_write_keeps_the_seed(cli, judged_by):
    judged_by(reader(lambda wording: False))
    run = cli("evolve", "--write", "typevet.toml", "--json")
    assert (run.code, json.loads(run.out)["verdict"]) == (0, "no_proven_gain")
    assert Path("typevet.toml").read_text() == CONFIG


def test_by_default_the_new_config_lies_beside_the_receipt(cli, judged_by):
    assert cli("evolve").code == 0
    (config,) = Path("typevet-receipts").glob("*.toml")
    assert Path("typevet.toml").read_text() == CONFIG
    assert json.loads(cli("judge", "-c", config, "--json").out)["metrics"]["urgent"]["brier"] < 0.05


@pytest.mark.parametrize("flag", ["--write", "-o"])
def test_the_rows_are_never_written_over(cli, judged_by, flag):
    before = Path("rows.jsonl").read_bytes()
    assert cli("evolve", flag, "rows.jsonl").code == 2
    assert Path("rows.jsonl").read_bytes() == before


def test_a_judge_that_only_flags_chose_is_pointed_out(cli, judged_by):
    assert "this judge only" not in cli("evolve", "--write", "new.toml").err
    assert "this judge only" in cli("evolve", "--write", "new.toml", "--model", "m").err


def test_ctrl_c_says_how_to_resume(cli, judged_by):
    def interrupted(prompt):
        raise KeyboardInterrupt

    judged_by(interrupted)
    run = cli("evolve")
    assert run.code == 130
    assert "same command to resume" in run.err
