"""A diff as GitHub-flavoured Markdown, for a pull request or a job summary."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from typevet.receipts.gate.outline import Block, Heading, Line, Table, outline
from typevet.receipts.gate.result import Diff
from typevet.receipts.gate.words import one_line

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.", re.IGNORECASE)
_LINKED_BY_GITHUB = re.compile(r"[@#]\w|:[\w/+-]|www\.|gh-\d", re.IGNORECASE)
_TAGS = {"kept": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}


def markdown(diff: Diff, flips: int) -> str:
    paragraphs = [f"## typevet gate: {diff.verdict}", _escaped(diff.summary)]
    for kind, blocks in groupby(outline(diff, flips), type):
        paragraphs.append(("\n" if kind is Line else "\n\n").join(map(_drawn, blocks)))
    return "\n\n".join(paragraphs) + "\n"


def _drawn(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_escaped(block.text)}"
    if isinstance(block, Line):
        edits = (_TAGS[edit.fate].format(_escaped(edit.text)) for edit in block.edits)
        return f"- {_escaped(block.text)}{''.join(edits)}"
    return "\n".join(f"| {' | '.join(cells)} |" for cells in _table_rows(block))


def _table_rows(table: Table) -> Iterator[list[str]]:
    yield list(table.columns)
    yield ["---", *["--:" if table.figures else "---"] * (len(table.columns) - 1)]
    yield from ([*map(_escaped, row)] for row in table.rows)


def _escaped(text: str) -> str:
    return " ".join(map(_escaped_word, one_line(text).split(" ")))


def _escaped_word(word: str) -> str:
    """GitHub makes mentions, links and emoji even of escaped text, though not inside code."""
    inert = _MARKUP.sub(lambda found: f"&#{ord(found[0])};", html.escape(word, quote=False))
    return f"<code>{inert}</code>" if _LINKED_BY_GITHUB.search(word) else inert
