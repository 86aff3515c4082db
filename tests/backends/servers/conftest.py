import os

import pytest


@pytest.fixture(autouse=True)
def no_provider(monkeypatch):
    """No test can reach a provider, or see the user's keys and proxies."""
    for name in list(os.environ):
        if name.upper().startswith(("OPENAI_", "TYPESAFE_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("typevet.backends.retries._backoff", lambda state: 0.002)
