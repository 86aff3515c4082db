import json
import random
from importlib.resources import files
from math import exp

import httpx
import jsonschema
import pytest

from tests.backends.servers.samples import SPAM, judged
from tests.evolving import evolve, reader
from tests.stub_server import LlamaCpp, OpenAI, SystemOne, Vllm, next_token
from typevet import InputError, Judge
from typevet.backends.servers import address
from typevet.receipts.evolution import evolution_receipt
from typevet.receipts.gate.diffing import diff_receipts
from typevet.runtime import open_vllm_judgment
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows

CONFIG = """
data = "rows.jsonl"
[questions.spam]
type = "noul"
instructions = "Is this spam?"
"""
WORDS = ["dinner tonight", "cash prize"]
ROWS = [{"state": f"row {n}: {WORDS[n % 2]}", "gold": str(n % 2)} for n in range(120)]
KINDS = [LlamaCpp, Vllm, OpenAI, SystemOne]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    (tmp_path / "typevet.toml").write_text(CONFIG)
    return tmp_path


def receipt_of(server):
    return judge_rows(ROWS[:8], SPAM, url=server.url, cache=False)


def jittery(seed):
    draw = random.Random(seed)

    def shares(text):
        odds = {token: p * exp(draw.uniform(-0.05, 0.05)) for token, p in next_token(text).items()}
        return {token: odd / sum(odds.values()) for token, odd in odds.items()}

    return shares


@pytest.mark.parametrize("kind", KINDS)
def test_receipts_tell_apart_weights_that_share_a_name(cli, project, kind):
    with kind() as server:
        for name, weights in [("old", ""), ("again", ""), ("new", "tuned")]:
            server.weights = weights
            assert cli("judge", "--url", server.url, "--limit", 8, "-o", f"{name}.json").code == 0
    assert "Nothing in the data" in cli("receipt", "diff", "old.json", "again.json").out
    assert "Judge: other weights" in cli("receipt", "diff", "old.json", "new.json").out
    legend = cli("receipt", "show", "old.json", "again.json", "new.json").out.splitlines()
    assert [line.split()[1] for line in legend if "judge-1" in line] == ["A", "A", "B"]

    old, new = (json.loads((project / f"{name}.json").read_text()) for name in ("old", "new"))
    schema = files("typevet.receipts") / "receipt.schema.json"
    jsonschema.validate(new, json.loads(schema.read_text()))
    for fingerprint, code in [(new["fingerprint"], 0), (old["fingerprint"], 1), (["x"], 2)]:
        (project / "new.json").write_text(json.dumps(new | {"fingerprint": fingerprint}))
        assert cli("receipt", "verify", "new.json").code == code


@pytest.mark.parametrize("kind", KINDS)
def test_a_calibration_holds_for_its_own_weights_only(cli, project, kind):
    refit = ("calibrate", "--method", "platt", "--write", "typevet.toml", "--url")
    with kind() as server, kind(shares=jittery(0)) as elsewhere, kind(weights="tuned") as tuned:
        assert cli(*refit, server.url).code == 0
        assert cli("judge", "--url", elsewhere.url, "--limit", 4, "--no-cache").code == 0
        refused = cli("judge", "--url", tuned.url)
        assert refused.code == 2
        assert "other weights" in " ".join(refused.err.split())
        with pytest.raises(InputError, match="other weights"):
            judged(tuned, ["row 1"], project / "typevet.toml")
        assert not tuned.asked("row ")
        assert cli(*refit, tuned.url).code == 0
        assert judged(tuned, ["row 1"], project / "typevet.toml")


def test_an_evolution_is_bound_to_one_set_of_weights():
    with OpenAI() as old, OpenAI(weights="tuned") as new:
        seed, other = receipt_of(old), receipt_of(new)
    with pytest.raises(InputError, match="same rows and judge"):
        evolution_receipt(seed, other, {})
    port = FakeScoringPort(reader())
    port.fingerprint = seed.fingerprint
    result = evolve(port=port)
    assert result.receipt.fingerprint == seed.fingerprint
    assert result.config.tuning("urgent").fitted.fingerprint == seed.fingerprint


def test_jitter_changes_neither_the_digests_nor_the_judge():
    with OpenAI() as server:
        base = receipt_of(server)
        for seed in range(5):
            server.shares = jittery(seed)
            new = receipt_of(server)
            assert new.fingerprint != base.fingerprint
            assert new.digests == base.digests
            diff = diff_receipts(base, new)
            assert (diff.changes, diff.notes) == ([], [])


def test_a_diff_notes_a_near_checkpoint():
    receipts = []
    for tail in (0.2, 0.26):
        with OpenAI(shares=lambda text, p=tail: {"0": 1 - 2 * p, "1": p, "x": p}) as server:
            receipts.append(receipt_of(server))
    assert "near checkpoint" in diff_receipts(*receipts).notes[0]


def test_a_session_tells_weights_apart_too():
    receipts = []
    for weights in ("", "tuned"):
        with (
            Vllm(weights=weights) as server,
            httpx.Client(base_url=server.url) as client,
            open_vllm_judgment(client=client, model="judge-1") as session,
        ):
            receipts.append(judge_rows(ROWS[:4], judge=Judge(SPAM, port=session.port)))
    assert not receipts[0].has_judge_of(receipts[1])


@pytest.fixture(params=[(OpenAI, address.OPENAI), (SystemOne, address.TYPESAFE)])
def hosted(request, monkeypatch):
    """A stub on loopback that is taken for its provider."""
    kind, provider = request.param
    monkeypatch.setattr(address.Address, "provider", provider)
    monkeypatch.setenv(provider.key_variable, "made-up")
    with kind() as server:
        yield server


@pytest.mark.parametrize("alias", ["jev-latest", "gpt-4.1"])
def test_an_upgrade_behind_a_hosted_alias_misses_the_cache(hosted, alias):
    hosted.model = alias
    for weights, calls in [("", 1), ("", 1), ("tuned", 2)]:
        hosted.weights = weights
        judged(hosted, ["row 1"], model=alias)
        assert len(hosted.asked("row 1")) == calls


def test_a_hosted_snapshot_is_known_by_name(hosted):
    hosted.model = "judge-2026-01-31"
    assert judge_rows(ROWS[:4], SPAM, url=hosted.url, model=hosted.model).fingerprint is None


def test_a_date_in_a_self_hosted_name_vouches_for_nothing():
    with Vllm("run-20260131") as old, Vllm("run-20260131", weights="tuned") as new:
        assert not receipt_of(old).has_judge_of(receipt_of(new))


def test_rounding_to_two_decimals_is_not_an_upgrade():
    with SystemOne() as server:
        usual = server.judgment
        for small in (0.01, 0.02):
            shares = {"key": 1 - 2 * small, "spoon": small, "letter": small, "ring": 0, "phone": 0}
            server.judgment = lambda state, question, shares=shares: (
                usual(state, question) | {"probabilities": shares}
            )
            judged(server, ["row 1"])
        assert len(server.asked("row 1")) == 1
