"""`typevet serve`."""

import os
from typing import Annotated

from typer import Option

from typevet.cli.options import ConfigOption, JudgeFlags, flag_groups
from typevet.server.settings import KEY_VARIABLE, MEGABYTE, ServeSettings


@flag_groups
def command(
    flags: JudgeFlags,
    config: ConfigOption = None,
    host: Annotated[str, Option(help=f"Any but loopback needs {KEY_VARIABLE}.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    max_body: Annotated[
        int, Option(min=1, metavar="MIB", help="The largest request, uncompressed.")
    ] = ServeSettings.max_body_bytes // MEGABYTE,
    max_queue: Annotated[
        int, Option(min=1, help="The most requests held at once.")
    ] = ServeSettings.max_queue,
    relay: Annotated[
        bool, Option("--relay", help="Pass generation calls on to the server at --url.")
    ] = False,
    require_sampling: Annotated[
        bool, Option("--require-sampling", help="Refuse those without a sampling segment.")
    ] = False,
) -> None:
    """Answer judgments over HTTP, with the config's wording and calibration."""
    from typevet.cli.output import note
    from typevet.runtime.judge import Judge
    from typevet.server.listening import serve

    with Judge(config, **flags.settings()) as judge:
        if judge.config.path:
            note(f"Using {judge.config.path}")
        asked = ", ".join(judge.config.questions) or "each request's own questions"
        serve(
            judge,
            host,
            port,
            on_ready=lambda url: note(f"Serving {asked} with {judge.identity['model']} at {url}"),
            key=os.environ.get(KEY_VARIABLE, "").strip() or None,
            max_body_bytes=max_body * MEGABYTE,
            max_queue=max_queue,
            relay=relay,
            require_sampling=require_sampling,
        )
