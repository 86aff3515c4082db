import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import typevet
from tests.cli_reference import PAGE, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_in(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def run(*command):
    """With the small model, which takes the same paths in a third of the time."""
    variables = {
        "CHECKOUT": str(ROOT),
        "TYPEVET_MODEL": "google/flan-t5-small",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run python -m tests.cli_reference"


def test_every_public_name_loads_and_is_documented():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [
        name for name in typevet.__all__ if getattr(typevet, name) and f"`{name}" not in page
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.heavy
def test_the_tutorial_runs():
    run("bash", "-ec", code_in("tutorial.md", "sh"))
    assert "pass" in Path("summary.md").read_text().lower()
    assert Path("report.html").stat().st_size


@pytest.mark.heavy
def test_the_python_page_runs():
    Path("rows.jsonl").write_bytes((ROOT / "evals/demo/refunds.jsonl").read_bytes())
    run(sys.executable, "-c", code_in("python.md", "python"))
    assert typevet.load_config("typevet.toml").tuning("refund").fitted


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_shell_completion_offers_commands(shell):
    variables = {
        "_TYPEVET_COMPLETE": f"complete_{shell}",
        "COMP_WORDS": "typevet receipt d",
        "COMP_CWORD": "2",
        "_TYPER_COMPLETE_ARGS": "typevet receipt d",
    }
    command = [sys.executable, "-m", "typevet"]
    assert "diff" in subprocess.check_output(command, env=os.environ | variables, text=True)
