"""Writes docs/cli.md from the commands themselves: python -m tests.cli_reference"""

from pathlib import Path

import typer.main

from typevet.cli.main import app
from typevet.cli.options import ColumnFlags, JudgeFlags

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"

_GROUPS = {"Judge flags": JudgeFlags, "Column flags": ColumnFlags}
_INTRODUCTION = """# Command line

`python -m tests.cli_reference` writes this page from the commands.

Results go to standard output, progress and notes to standard error. Flags beat `TYPEVET_*`
variables, which beat the [config](config.md). `typevet --install-completion` sets up your shell.

| Exit | Meaning |
|---|---|
| 0 | Done; the gate passed |
| 1 | The gate or `verify` failed |
| 2 | Bad usage or input; receipts that cannot be compared |
| 3 | No verdict: rows could not be judged, or the evidence is inconclusive |
| 70 | A bug in typevet, with its traceback |
| 130 | Interrupted; finished work is kept |
"""


def _commands(group, words):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{words} {name}")
        else:
            yield f"{words} {name}", command


def _table(parameters):
    lines = ["| Argument | Meaning |", "|---|---|"]
    for one in parameters:
        is_flag = one.opts[0].startswith("-")
        name = ", ".join(one.opts) if is_flag else one.metavar or one.name.upper()
        default = (
            f" Default: `{one.default}`."
            if isinstance(one.default, str | int) and one.default
            else ""
        )
        meaning = f"{one.help or ''}{default}".replace("|", "\\|")
        lines.append(f"| `{name}` | {meaning} |")
    return "\n".join(lines) + "\n" if parameters else ""


def reference():
    sections, shared = [_INTRODUCTION], {}
    for words, command in _commands(typer.main.get_command(app), "typevet"):
        own, links = {one.name: one for one in command.params}, []
        for title, group in _GROUPS.items():
            if own.keys() >= group.__dataclass_fields__.keys():
                shared[title] = [own.pop(name) for name in group.__dataclass_fields__]
                links.append(f"the [{title.lower()}](#{title.lower().replace(' ', '-')})")
        also = f" It also takes {' and '.join(links)}." if links else ""
        sections += [f"## {words}\n", f"{command.help}{also}\n", _table(list(own.values()))]
    sections += [f"## {title}\n\n{_table(flags)}" for title, flags in shared.items()]
    return "\n".join(filter(None, sections))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
