"""`typevet receipt report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from typevet.cli.options import ColumnFlags, ConfigOption, config_and_rows, flag_groups
from typevet.errors import InputError


@flag_groups
def command(
    paths: Annotated[
        list[Path], Argument(metavar="RECEIPT...", help="One, or several to compare.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The HTML file. Default: named after the first receipt."),
    ] = None,
    data: Annotated[
        Path | None,
        Option(
            metavar="ROWS",
            help="The judged rows, for the worst rows, likely wrong labels and a baseline.",
        ),
    ] = None,
    config_path: ConfigOption = None,
    *,
    columns: ColumnFlags,
) -> None:
    """Write receipts as one HTML page that works offline. Exits 1 if one was edited."""
    from typevet.cli.output import note
    from typevet.cli.screens.comparison import short_names
    from typevet.receipts.files import load_receipt, require_writable
    from typevet.receipts.report.page import report_html
    from typevet.storage import write_atomically

    receipts = {path: load_receipt(path) for path in paths}
    config = None
    if data:  # never the config's own `data`: row text goes into a page only when asked for
        config, data = config_and_rows(config_path, data, columns)
    elif config_path or columns.chosen():
        raise InputError("A config and column flags say how to read the rows. Add --data ROWS.")
    output = output or paths[0].with_suffix(".html")
    if output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} exists and is not an HTML file. Name another with -o.")
    require_writable(output, keep=(*paths, data))
    titled = dict(zip(short_names(list(receipts)), receipts.values(), strict=True))
    write_atomically(output, report_html(titled, data, config).encode())
    note(f"Report: {output}")
