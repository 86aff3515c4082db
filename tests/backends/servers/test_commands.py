import json

import pytest

from tests.stub_server import LlamaCpp, OpenAI, SystemOne, Vllm

CONFIG = """
data = "rows.jsonl"
[questions.spam]
type = "noul"
instructions = "Is this spam?"
criteria = { true = "An advert.", false = "A personal message." }
"""


@pytest.mark.parametrize("kind", [LlamaCpp, Vllm, OpenAI, SystemOne])
def test_each_command_works_with_only_a_url(cli, tmp_path, kind):
    words = ["dinner tonight", "cash prize"]
    rows = [{"state": f"row {n}: {words[n % 2]}", "gold": str(n % 2)} for n in range(150)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "typevet.toml").write_text(CONFIG)
    with kind() as server:
        judged = cli("judge", "--url", server.url, "--json")
        assert judged.code == 0, judged.err
        run = json.loads(judged.out)["run"]
        assert (run["calls"], run["retries"]) == (150, 0)
        assert run["input_tokens"] > 150
        assert "row 0: dinner" in cli("prompt", "--url", server.url).out
        calibrated = cli("calibrate", "--url", server.url)
        assert calibrated.code == 0, calibrated.err
        evolved = cli("evolve", "--url", server.url, "--budget", 300, "--json")
        assert json.loads(evolved.out)["kind"] == "evolution", evolved.err
