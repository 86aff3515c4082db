"""The `typevet` command. Each command's module imports the library only when it runs."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from typevet.errors import TypevetError

_CRASHED = 70
_COMMANDS = ("judge", "evolve", "calibrate", "init", "prompt", "serve", "cache")
_RECEIPT_COMMANDS = ("show", "verify", "diff", "report")

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
receipt = typer.Typer(no_args_is_help=True, help="Read, check, compare and draw receipts.")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"typevet {version('typevet')}")
        raise typer.Exit


@app.callback()
def _typevet(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure, improve and gate a language model that judges or classifies."""


for _group, _prefix, _names in ((app, "", _COMMANDS), (receipt, "receipt_", _RECEIPT_COMMANDS)):
    for _name in _names:
        _group.command(_name)(import_module(f"typevet.cli.{_prefix}{_name}").command)
app.add_typer(receipt, name="receipt")


def main() -> None:
    # The metrics' matrices are small: a thread pool for them only slows the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot hold every row's script
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="typevet")
    except TypevetError as error:
        from typevet.cli.output import note

        note(f"Error: {error}", style="red")
        sys.exit(error.exit_code)
    except Exception:
        # Python's own code for a crash is 1, which here means "the gate failed".
        sys.excepthook(*sys.exc_info())
        sys.exit(_CRASHED)
