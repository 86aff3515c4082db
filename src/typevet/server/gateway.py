"""The outermost layer: it admits a request or refuses it, before anything costs memory."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from typevet.server.access import require_key, require_local_program
from typevet.server.asgi import Refusal, split_mount, with_body
from typevet.server.bodies import read_body
from typevet.server.relay import RELAYED_ROUTES
from typevet.server.settings import ServeSettings

_NEED_NO_KEY = ("/health", "/openapi.json")


class Gateway:
    def __init__(self, app: ASGIApp, settings: ServeSettings) -> None:
        self.app = app
        self._settings = settings
        self._admitted: Counter[bool] = Counter()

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
        elif path not in _NEED_NO_KEY:
            require_key(request.headers, self._settings.key)
        if request.method != "POST":
            return await self.app(scope, request.receive, send)
        with self._place_in_queue(relayed=path.rstrip("/").endswith(RELAYED_ROUTES)):
            body = await read_body(request, self._settings.max_body_bytes)
            return await self.app(*with_body(scope, request.receive, body), send)

    @contextmanager
    def _place_in_queue(self, relayed: bool) -> Iterator[None]:
        """Generations last long, so they are counted apart and cannot crowd judgments out."""
        if self._admitted[relayed] >= self._settings.max_queue:
            message = f"This server already holds {self._settings.max_queue} requests. Try again."
            raise Refusal(429, "queue_full", message, {"retry-after": "1"})
        self._admitted[relayed] += 1
        try:
            yield
        finally:
            self._admitted[relayed] -= 1
