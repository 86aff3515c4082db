"""Running the app on a port."""

import socket
from collections.abc import Callable
from typing import Any

import uvicorn

from typevet.errors import InputError
from typevet.runtime.judge import Judge
from typevet.server.access import is_loopback
from typevet.server.app import create_app
from typevet.server.settings import KEY_VARIABLE

_BACKLOG = 4096
_SECONDS_TO_FINISH = 30


def serve(
    judge: Judge,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    on_ready: Callable[[str], object] | None = None,
    **settings: Any,
) -> None:
    """Serve until interrupted. `on_ready` gets the URL; `settings` are as for `create_app`."""
    if not is_loopback(host) and not settings.get("key"):
        raise InputError(
            f"Other machines could reach {host!r}, so set {KEY_VARIABLE} to the key that "
            "clients must send, or leave out --host."
        )
    # A taken port is reported before the model loads, but no call is accepted until it has.
    with _bound(host, port) as listener:
        app = create_app(judge, **settings)
        config = uvicorn.Config(
            app,
            log_level="warning",
            backlog=_BACKLOG,
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        listener.listen(_BACKLOG)
        if on_ready:
            on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's delay off only on sockets that name their protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot listen on {host} port {port}: {reason}.") from None
    return listener
