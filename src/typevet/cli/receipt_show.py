"""`typevet receipt show`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from typevet.cli.options import JsonOption


def command(
    paths: Annotated[
        list[Path], Argument(metavar="RECEIPT...", help="One, or several to compare.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Show a receipt's result, or several side by side. Exits 1 if one was edited."""
    import json

    from typevet.cli.output import console, note
    from typevet.cli.screens.comparison import comparison_screen, short_names
    from typevet.cli.screens.evolution import evolution_screen
    from typevet.cli.screens.judgment import judgment_screen
    from typevet.receipts.files import load_receipt
    from typevet.receipts.model import EVOLUTION
    from typevet.receipts.verify import verify

    receipts = {path: load_receipt(path) for path in paths}
    edited = [path for path, receipt in receipts.items() if verify(receipt)]
    for path in edited:
        note(f"{path} was edited or damaged. `typevet receipt verify` says where.", style="red")
    if edited:
        raise Exit(1)
    first, *others = receipts.values()
    if as_json:
        headers = [receipts[path].header for path in paths]
        print(json.dumps(headers if paths[1:] else first.header, indent=2))
    elif others:
        named = dict(zip(short_names(list(receipts)), receipts.values(), strict=True))
        console().print(comparison_screen(named))
    else:
        console().print((evolution_screen if first.kind == EVOLUTION else judgment_screen)(first))
