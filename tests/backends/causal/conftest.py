from contextlib import ExitStack, closing
from importlib import import_module

import pytest

from typevet.backends.registry import open_backend
from typevet.backends.settings import JudgeSettings


@pytest.fixture(scope="session")
def tiny():
    """Imported late, so that the plain tests are collected without torch."""
    return import_module("tests.backends.causal.tiny_models")


@pytest.fixture
def opened():
    with ExitStack() as stack:

        def open_model(model, **settings):
            chosen = JudgeSettings(backend="transformers", model=str(model), **settings)
            return stack.enter_context(closing(open_backend(chosen)))

        yield open_model
