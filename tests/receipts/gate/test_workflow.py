"""The GitHub Actions workflow in docs/gate.md."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from tests.receipts.gate.builders import draw, noul, rows_of

DOCS = Path(__file__).parents[3] / "docs/gate.md"
(WORKFLOW,) = re.findall(r"```yaml\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)
CONFIG = """data = "rows.jsonl"
judge.backend = "recorded"
questions.spam = { type = "noul", instructions = "Is this spam?" }
"""

pytestmark = pytest.mark.heavy


def test_actionlint_accepts_it():
    def lint(text):
        return subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)

    accepted = lint(WORKFLOW)
    assert accepted.returncode == 0, accepted.stdout
    assert lint(WORKFLOW.replace("github.sha", "github.shah")).returncode == 1


def test_its_steps_fail_a_regression_and_write_the_summary():
    gold, yes = draw(100)
    noul(gold, yes).save("receipts/baseline.json")
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows_of(gold, 1 - yes))))
    Path("typevet.toml").write_text(CONFIG)
    steps = {step.get("name"): step for step in yaml.safe_load(WORKFLOW)["jobs"]["gate"]["steps"]}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    codes = [
        subprocess.call(["bash", "-ec", steps[name]["run"]], env=variables)
        for name in ("Judge", "Gate")
    ]
    assert codes == [0, 1]
    assert Path("summary.md").read_text().startswith("## typevet gate: regressed")
    assert "<failure" in Path("gate.xml").read_text()
