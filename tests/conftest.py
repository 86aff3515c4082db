import os

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test gets its own folder and answer cache, and none of the user's settings."""
    for name in os.environ:
        if name.startswith("TYPEVET_") and not name.startswith("TYPEVET_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TYPEVET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `typevet ARGS` in this process, and returns its `code`, `out` and `err`."""
    from types import SimpleNamespace

    from typevet.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["typevet", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code or 0, out=out, err=err)

    return run
