"""The outermost layer: it admits a request or refuses it, before anything costs memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from typevet.server.access import require_key, require_local_program
from typevet.server.asgi import Refusal, split_mount, with_body
from typevet.server.bodies import read_body
from typevet.server.relay import RELAYED_ROUTES
from typevet.server.settings import MEGABYTE, ServeSettings

_NEED_NO_KEY = ("/health", "/openapi.json")
_LARGEST_BODIES_AT_ONCE = 4


class _Queue:
    """Counts the requests that are held, and the bytes of their bodies."""

    def __init__(self, settings: ServeSettings) -> None:
        self._free_places = settings.max_queue
        self._free_bytes = max(
            settings.max_queue * MEGABYTE, _LARGEST_BODIES_AT_ONCE * settings.max_body_bytes
        )

    @contextmanager
    def place(self) -> Iterator[Callable[[int], None]]:
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if size - held > self._free_bytes:
                raise _full()
            self._free_bytes, held = self._free_bytes + held - size, size

        if not self._free_places:
            raise _full()
        self._free_places -= 1
        try:
            yield hold
        finally:
            self._free_places += 1
            self._free_bytes += held


def _full() -> Refusal:
    return Refusal(
        429, "queue_full", "This server's queue is full. Try again.", {"retry-after": "1"}
    )


class Gateway:
    def __init__(self, app: ASGIApp, settings: ServeSettings) -> None:
        self.app = app
        self._settings = settings
        # Generations last long, so they are counted apart and cannot crowd judgments out.
        self._judgments, self._generations = _Queue(settings), _Queue(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["x-typesafe-request-id"] = uuid4().hex
            await send(message)

        try:
            with suppress(ClientDisconnect):
                await self._admit(Request(scope, receive), send_with_id)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send_with_id)
        return None

    async def _admit(self, request: Request, send: Send) -> None:
        scope, path = request.scope, split_mount(request.scope)[1]
        if self._settings.key is None:
            require_local_program(scope, request.headers)
        elif request.method not in ("GET", "HEAD") or path not in _NEED_NO_KEY:
            require_key(request.headers, self._settings.key)
        if request.method != "POST":
            return await self.app(scope, request.receive, send)
        queue = self._generations if path.rstrip("/").endswith(RELAYED_ROUTES) else self._judgments
        with queue.place() as hold:
            body = await read_body(request, self._settings.max_body_bytes, hold)
            return await self.app(*with_body(scope, request.receive, body), send)
