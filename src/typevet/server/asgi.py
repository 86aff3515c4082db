"""What the middlewares share: refusing a request, reading its body and replacing it."""

import asyncio
from collections.abc import Awaitable, Mapping

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope

from typevet.errors import TypevetError


class Refusal(TypevetError):
    """A request that gets no answer, in the error shape of the System One API."""

    def __init__(
        self, status: int, error_type: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.error_type = error_type
        self.headers = headers

    def response(self) -> JSONResponse:
        detail = {"error_type": self.error_type, "message": str(self)}
        return JSONResponse({"detail": detail}, self.status, self.headers)


def invalid(message: str) -> Refusal:
    return Refusal(422, "invalid_request", message)


def too_large(message: str) -> Refusal:
    return Refusal(413, "request_too_large", message)


def model_failed() -> Refusal:
    """An upstream's message may name its address or quote another client, so it is only logged."""
    return Refusal(502, "server_error", "The model behind this server failed. Its log says why.")


def split_mount(scope: Scope) -> tuple[str, str]:
    """The path under which the app is mounted, and the path that it routes."""
    path: str = scope["path"]
    mount: str = scope.get("root_path", "").rstrip("/")
    return (mount, path[len(mount) :]) if path.startswith(f"{mount}/") else ("", path)


def with_body(scope: Scope, receive: Receive, body: bytes) -> tuple[Scope, Receive]:
    """The same request with this plain body in place of the one that was read."""
    scope = dict(scope, headers=list(scope["headers"]))
    headers = MutableHeaders(raw=scope["headers"])
    headers["content-length"] = str(len(body))
    del headers["transfer-encoding"], headers["content-encoding"]
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return scope, replay


async def unless_abandoned[Result](request: Request, work: Awaitable[Result]) -> Result:
    """Cancel `work` if the client hangs up first. The body must have been read."""

    async def hung_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.ensure_future(hung_up())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        watching.cancel()
