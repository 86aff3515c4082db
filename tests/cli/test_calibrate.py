import json
from pathlib import Path

import pytest

from tests.judged import recorded_rows, write_rows

TYPED = """\
# Our spam filter.
data = "rows.jsonl"  # exported weekly

[questions.spam]
type = "noul"
# Keep this short.
instructions = "Is it spam?"

[judge]
backend = "recorded"  # from production
"""


@pytest.fixture
def config():
    write_rows(recorded_rows(900, stated=lambda truth: truth**4))
    Path("typevet.toml").write_text(TYPED)
    return Path("typevet.toml")


def test_nothing_is_written_unless_asked(cli, config):
    run = cli("calibrate")
    assert (run.code, config.read_text()) == (0, TYPED)
    assert "Platt calibration helps." in run.out
    assert "--write typevet.toml" in run.err
    assert max(map(len, run.out.splitlines())) <= 80


@pytest.mark.parametrize("method", ["temperature", "platt", "isotonic"])
def test_write_keeps_what_was_typed_and_judge_applies_it(cli, config, method):
    flags = "--method", method, "--min-precision", 0.8, "--max-error", 0.2, "--write", config
    fitted = json.loads(cli("calibrate", *flags, "--json").out)["questions"]["spam"]
    written = config.read_text()
    assert [line for line in written.splitlines() if line and line in TYPED.splitlines()] == [
        line for line in TYPED.splitlines() if line
    ]
    receipt = json.loads(cli("judge", "--json").out)
    assert receipt["questions"]["spam"]["calibrator"] == fitted["calibrator"]
    assert receipt["metrics"]["spam"]["brier"] == pytest.approx(fitted["after"]["brier"])
    assert cli("calibrate", *flags).code == 0
    assert config.read_text() == written


def test_the_refit_that_a_refusal_suggests_works(cli, config):
    cli("calibrate", "--min-recall", 0.9, "--write", config)
    config.write_text(config.read_text().replace("Is it spam?", "Is it an advert?"))
    refused = cli("judge")
    assert refused.code == 2
    refit = cli(*refused.err.split("`")[1].split()[1:])
    assert "for a recall of at least 0.9" in refit.out
    assert cli("judge").code == 0


def test_an_unprovable_target_exits_3_and_writes_nothing(cli, config):
    run = cli("calibrate", "--max-error", 0.0001, "--write", config)
    assert (run.code, config.read_text()) == (3, TYPED)
    assert "cannot prove --max-error 0.0001" in run.out


def test_a_judge_from_flags_is_pointed_out(cli, config):
    assert "[judge]" not in cli("calibrate", "--write", "own.toml").err
    assert "[judge]" in cli("calibrate", "--model", "other", "--write", "other.toml").err


def test_the_rows_are_never_overwritten(cli, config):
    before = Path("rows.jsonl").read_text()
    assert cli("calibrate", "--write", "rows.jsonl").code == 2
    assert Path("rows.jsonl").read_text() == before
