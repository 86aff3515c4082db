import json
from pathlib import Path

import jsonschema
import pytest

from tests.judged import (
    CONFIG,
    SCHEMA,
    SPAM,
    eventful_receipt,
    evolved_receipt,
    recorded_receipt,
    recorded_rows,
    seeded_reply,
    write_config,
    write_rows,
)
from typevet.testing import FakeScoringPort


@pytest.fixture
def judged(cli):
    write_config()
    write_rows(recorded_rows())
    return cli("judge", "rows.jsonl", "--backend", "recorded", "-o", "r.json")


def shown(cli, *paths):
    result = cli("receipt", "show", *paths)
    assert result.code == 0
    assert all(len(line) <= 80 and "…" not in line for line in result.out.splitlines())
    return " ".join(result.out.split())


def test_show_repeats_the_screen_of_the_run(cli, judged):
    assert cli("receipt", "show", "r.json").out == judged.out
    header = json.loads(cli("receipt", "show", "r.json", "--json").out)
    assert header["metrics"] == json.loads(Path("r.json").read_text())["metrics"]


def test_show_says_what_was_left_out_and_applied(cli):
    out = shown(cli, eventful_receipt().save())
    for remark in (
        "1 row could not be judged",
        "Left out for want of a gold label: 1 row.",
        "Without the calibrator and the threshold of 0.4",
        "Abstaining below 0.4",
        "The option order changed the answer",
        "Rows' own choice questions",
        "By lang",
    ):
        assert remark in out


def test_show_gives_an_evolutions_verdict_and_its_edit(cli):
    out = shown(cli, evolved_receipt().save())
    assert "Improved." in out
    assert "[-spam-]{+an advert+}" in out
    assert "Brier 0.250" in out
    assert "No proven gain." in shown(cli, evolved_receipt(stated=lambda truth: truth).save())


@pytest.mark.parametrize("count", [2, 7])
def test_show_puts_receipts_side_by_side(cli, count):
    receipts = [
        recorded_receipt(recorded_rows(stated=lambda p, n=n: p / n), model=f"model-{n}")
        for n in range(1, count + 1)
    ]
    out = shown(cli, *(receipt.save(f"{n}/r.json") for n, receipt in enumerate(receipts)))
    for receipt in receipts:
        assert receipt.judge["model"] in out
        assert f"{receipt.metrics['spam']['brier']:.3f}" in out
    assert "0/r.json 1/r.json" in out
    assert "not of the same rows" not in out


def test_show_says_when_the_rows_differ(cli):
    receipts = recorded_receipt(limit=30), evolved_receipt(), eventful_receipt()
    assert "not of the same rows" in shown(cli, *(receipt.save() for receipt in receipts))


def test_an_edited_receipt_fails_verify_and_is_not_shown(cli, judged):
    assert cli("receipt", "verify", "r.json").code == 0
    edited = json.loads(Path("r.json").read_text())
    edited["metrics"]["spam"]["accuracy"] = 0.999
    Path("r.json").write_text(json.dumps(edited))
    result = cli("receipt", "verify", "r.json")
    assert result.code == 1
    assert "`metrics.spam.accuracy` is 0.999" in result.out
    assert json.loads(cli("receipt", "verify", "r.json", "--json").out)["intact"] is False
    result = cli("receipt", "show", "r.json")
    assert (result.code, result.out) == (1, "")


def test_verify_with_a_config_says_stale_and_names_the_part(cli, judged):
    command = ("receipt", "verify", "r.json", "-c", "typevet.toml")
    assert cli(*command).code == 0
    write_config({"questions": {"spam": SPAM | {"instructions": "Is it junk?"}}})
    result = cli(*command)
    assert result.code == 1
    assert "stale" in result.out
    assert "wording: `instructions` of 'spam' changed." in result.out
    assert [change["part"] for change in json.loads(cli(*command, "--json").out)["stale"]] == [
        "wording"
    ]
    assert cli("receipt", "verify", "r.json").code == 0


@pytest.mark.parametrize("verb", ["show", "verify"])
@pytest.mark.parametrize("path", ["absent.json", "rows.jsonl", "."])
def test_what_is_no_receipt_exits_2(cli, judged, verb, path):
    result = cli("receipt", verb, path)
    assert (result.code, result.out) == (2, "")
    assert path in result.err


def test_what_evolve_writes_follows_the_schema_and_verifies(cli, monkeypatch):
    port = FakeScoringPort(seeded_reply)
    monkeypatch.setattr("typevet.runtime.judge.open_backend", lambda settings: port)
    write_config(CONFIG | {"data": "rows.jsonl"})
    write_rows({"text": row["text"], "label": row["label"]} for row in recorded_rows(200))
    assert cli("evolve", "rows.jsonl", "--budget", 400, "-o", "e.json").code == 0
    jsonschema.validate(json.loads(Path("e.json").read_text()), SCHEMA)
    assert cli("receipt", "verify", "e.json", "-c", "typevet.toml").code == 0
    assert "No proven gain." in shown(cli, "e.json")
