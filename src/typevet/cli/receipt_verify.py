"""`typevet receipt verify`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from typevet.cli.options import ColumnFlags, JsonOption, config_and_rows, flag_groups

_MOST_PROBLEMS_SHOWN = 12


@flag_groups
def command(
    path: Annotated[Path, Argument(metavar="RECEIPT")],
    config_path: Annotated[
        Path | None, Option("--config", "-c", help="Also check against this config and its rows.")
    ] = None,
    rows: Annotated[
        Path | None, Option(help="Today's rows. Default: the config's, or the file last judged.")
    ] = None,
    as_json: JsonOption = False,
    *,
    columns: ColumnFlags,
) -> None:
    """Recompute a receipt's digests and figures. Exits 1 if it was edited, or is stale."""
    import json

    from typevet.cli.output import note, printable
    from typevet.receipts.files import load_receipt
    from typevet.receipts.verify import verify

    receipt = load_receipt(path)
    problems = verify(receipt)
    stale = None
    if (config_path or rows) and not problems:
        from typevet.workflows.staleness import staleness

        config, _ = config_and_rows(config_path, rows or Path(), columns)  # rows may be found later
        stale = staleness(receipt, config, rows)

    if as_json:
        moved = None if stale is None else [vars(change) for change in stale]
        found = {"digest": receipt.digest, "intact": not problems, "problems": problems}
        print(json.dumps(found | {"stale": moved}, indent=2))
    else:
        if problems:
            headline = f"{path} does not verify."
        elif stale:
            headline = f"{path} is intact but stale. Since it was written:"
        else:
            headline = f"{path} is intact: its digests and figures follow from its rows."
            headline += "\nIt is up to date with the config and the rows." * (stale is not None)
        details = problems or [str(change) for change in stale or ()]
        if (more := len(details) - _MOST_PROBLEMS_SHOWN) > 0:
            details = [*details[:_MOST_PROBLEMS_SHOWN], f"And {more:,} more; --json lists all."]
        print(printable("\n  ".join([headline, *details])), flush=True)
    if receipt.errors and not problems:
        note(f"Answers missing from this receipt: {receipt.errors:,}.")
    if problems or stale:
        raise Exit(1)
