"""The middlewares that handle a sampling segment on a model, an agent and a resources server."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from typevet.errors import InputError
from typevet.server.asgi import split_mount, with_body
from typevet.server.segments import NULL, SAMPLING, GymPath, parse_gym_path

_segment = ContextVar("sampling_segment", default="")


def current_sampling_segment() -> str:
    """What a model call made now puts ahead of `/v1`: `/ng-sampling/...`, or nothing."""
    return _segment.get()


@contextmanager
def _using(segment: str) -> Iterator[None]:
    token = _segment.set(segment)
    try:
        yield
    finally:
        _segment.reset(token)


class CallerSamplingMiddleware:
    """For a resources server: its model calls get `null`, and so keep their own sampling."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with _using(f"/{SAMPLING}/{NULL}"):
            await self.app(scope, receive, send)


class ModelSamplingContextMiddleware:
    """For an agent server: an inbound segment leaves the path and becomes the current one."""

    def __init__(self, app: ASGIApp, required: bool = False) -> None:
        """`required` turns away generation calls that bring no segment."""
        self.app = app
        self.required = required

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            path = self._checked_path(scope)
            scope, receive = await self._prepare(path, _without_segment(scope, path), receive)
        except InputError as error:
            return await JSONResponse({"detail": str(error)}, 422)(scope, receive, send)
        except ClientDisconnect:
            return None
        with _using(path.segment):
            return await self.app(scope, receive, send)

    def _checked_path(self, scope: Scope) -> GymPath:
        try:
            path = parse_gym_path(split_mount(scope)[1])
        except InputError as error:
            raise InputError(f"Invalid model sampling URL: {error}") from None
        if self.required and not path.segment and _generates(scope, path):
            raise InputError(
                f"This server takes a generation call only under /{SAMPLING}/<values>, or under "
                f"/{SAMPLING}/{NULL} to keep the call's own sampling."
            )
        return path

    async def _prepare(
        self, path: GymPath, scope: Scope, receive: Receive
    ) -> tuple[Scope, Receive]:
        return scope, receive


class ModelSamplingMiddleware(ModelSamplingContextMiddleware):
    """For a model server: the segment's values are also written into a generation call."""

    async def _prepare(
        self, path: GymPath, scope: Scope, receive: Receive
    ) -> tuple[Scope, Receive]:
        if path.sampling is None or not _generates(scope, path):
            return scope, receive
        body = json_object(await Request(scope, receive).body())
        rewritten = json.dumps(path.sampling.applied_to(body, path.limit_fields))
        return with_body(scope, receive, rewritten.encode())


def json_object(body: bytes) -> dict[str, object]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise InputError("The body of a generation call must be a JSON object.")
    return parsed


def _generates(scope: Scope, path: GymPath) -> bool:
    return scope["method"] == "POST" and bool(path.limit_fields)


def _without_segment(scope: Scope, path: GymPath) -> Scope:
    if not path.segment:
        return scope
    routed = split_mount(scope)[0] + path.rollout + path.trace + path.api_path
    # Cutting the raw path keeps the client's own escapes, unless the segment itself has some.
    raw, segment = scope.get("raw_path") or b"", path.segment.encode()
    raw = raw.replace(segment, b"") if raw.count(segment) == 1 else quote(routed).encode()
    return dict(scope, path=routed, raw_path=raw)
