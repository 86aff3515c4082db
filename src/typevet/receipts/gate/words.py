"""Counts, lists and users' text as they appear in the gate's sentences."""

from collections.abc import Collection
from itertools import islice

_NAMED = 3
_JOINERS = "\u200c\u200d"  # part of ordinary spelling in several scripts, and of emoji


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(shortened, islice(names, _NAMED))) + more


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]} … {text[2 - most // 2 :]}"


def one_line(text: str) -> str:
    """With line breaks, escapes and all that XML forbids spelt out, so that none can act."""
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)
