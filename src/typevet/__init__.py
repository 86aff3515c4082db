"""Measure, improve and gate a language model that judges or classifies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typevet._api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The public names load on first use, so that `typevet --help` starts quickly."""
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    api = import_module("typevet._api")
    if name != "__all__" and name not in api.__all__:
        raise AttributeError(f"module 'typevet' has no attribute {name!r}")
    return getattr(api, name)
