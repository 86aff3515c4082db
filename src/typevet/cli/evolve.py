"""`typevet evolve`"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from typevet.cli.options import (
    ColumnFlags,
    ConfigOption,
    JsonOption,
    JudgeFlags,
    QuestionOption,
    ReceiptOption,
    RowsArgument,
    config_and_rows,
    flag_groups,
)
from typevet.errors import RowError


@flag_groups
def command(
    rows: RowsArgument = None,
    config_path: ConfigOption = None,
    components: Annotated[
        str,
        Option(
            help="The parts that may change, with commas: instructions, criteria (or one, such as "
            "criteria_true), option_block, context_template, framing_preamble."
        ),
    ] = "instructions",
    question: QuestionOption = None,
    budget: Annotated[
        int | None, Option(metavar="N", help="The most rows that the search may judge.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="End the search after this long.")
    ] = None,
    objective: Annotated[
        str | None, Option(help="raw, or calibrated (the default if the config has a calibrator).")
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same search.")] = 0,
    reflector: Annotated[
        str | None, Option(metavar="MODEL", help="A chat model that proposes wording too.")
    ] = None,
    reflector_url: Annotated[
        str | None, Option(metavar="URL", help="Its server. Without one it runs in this process.")
    ] = None,
    reflector_key_env: Annotated[
        str | None, Option(metavar="NAME", help="The variable that holds that server's key.")
    ] = None,
    output: ReceiptOption = None,
    write: Annotated[
        Path | None,
        Option(metavar="CONFIG", help="Write the config, reworded if a gain is proven."),
    ] = None,
    as_json: JsonOption = False,
    *,
    flags: JudgeFlags,
    columns: ColumnFlags,
) -> None:
    """Search for better wording, and prove the gain on held-out rows."""
    from typevet.cli.evolve_watcher import TerminalWatcher
    from typevet.cli.output import console, note, print_bytes
    from typevet.cli.screens.evolution import evolution_screen
    from typevet.cli.screens.judgment import failure_notes
    from typevet.config.reading import resolve_settings
    from typevet.config.writing import save_config
    from typevet.evolution.run import evolve_wording
    from typevet.receipts.files import require_writable

    config, rows = config_and_rows(config_path, rows, columns)
    require_writable(output, keep=(rows, config.data, config.path, write))
    if write:
        require_writable(write, keep=(rows, config.data))
    settings = resolve_settings(config, flags.settings())
    try:
        evolution = evolve_wording(
            rows,
            config,
            components=components,
            question=question,
            reflector=reflector,
            reflector_url=reflector_url,
            reflector_key_env=reflector_key_env,
            budget=budget,
            time_limit=time_limit,
            objective=objective,
            seed=seed,
            watcher=TerminalWatcher(),
            **flags.settings(),
        )
    except KeyboardInterrupt:
        if settings.cache:
            note("Stopped. Run the same command to resume.")
        raise
    receipt = evolution.receipt
    saved = receipt.save(output)
    chosen_by_flags = receipt["run"]["settings"] != receipt["run"]["config_settings"]
    if evolution.improved and not write and not output:
        write = saved.with_suffix(".toml")  # a new name, so the result is never only on screen
    if write:  # before any printing, which a closed pipe may end
        save_config(evolution.config, write)
    if as_json:
        print_bytes(receipt.chunks())
    else:
        console().print(evolution_screen(receipt))
    for line in failure_notes(receipt):
        note(line, style="red")
    note(f"Receipt: {saved}")
    if write:
        note(f"Config: {write}" + ("" if evolution.improved else ", with the seed wording"))
        if evolution.improved and chosen_by_flags:
            note("The gain holds for this judge only: repeat its flags, or put it under [judge].")
    elif evolution.improved:
        note("To keep the wording, add --write CONFIG and run this again: the answers are cached.")
    if any(block["errors"] for block in receipt["held_out"].values()):
        raise Exit(RowError.exit_code)
