"""Passing generation calls on to the server that the judge uses."""

import logging
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import cycle
from urllib.parse import quote

import httpx
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from typevet.backends.servers.address import Address, addresses
from typevet.backends.settings import JudgeSettings
from typevet.errors import InputError
from typevet.server.access import is_loopback
from typevet.server.asgi import Refusal, model_failed, split_mount, unless_abandoned
from typevet.server.sampling import current_sampling_segment
from typevet.server.segments import (
    LIMIT_FIELDS,
    NULL,
    SAMPLING,
    GymPath,
    parse_gym_path,
    split_at_prefix,
)

RELAYED_ROUTES = (*LIMIT_FIELDS, "/v1/completions")

_log = logging.getLogger("typevet.server")
_TIMEOUT = httpx.Timeout(None, connect=5.0).as_dict()  # a generation lasts until its caller leaves
_OF_ONE_CONNECTION = {
    *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
    *(b"proxy-authenticate", b"proxy-authorization"),
}
_NOT_SENT_ON = _OF_ONE_CONNECTION | {
    *(b"host", b"content-length", b"expect", b"authorization", b"x-api-key", b"x-ng-sampling")
}
_NOT_SENT_BACK = _OF_ONE_CONNECTION | {b"date", b"server"}


@dataclass(frozen=True)
class _Replica:
    address: Address
    mount: str
    typed: GymPath
    """The prefix that its URL has, which stands in for what a call does not bring."""
    client: httpx.AsyncClient

    def url(self, path: GymPath, query: str) -> httpx.URL:
        prefix = (
            (quote(path.rollout) or self.typed.rollout)
            + (path.segment or self.typed.segment)
            + (quote(path.trace) or self.typed.trace)
        )
        return replace(
            self.address,
            api=self.mount + prefix + self.typed.api_path,
            query="&".join(filter(None, [self.address.query, query])),
        ).url(path.api_path)


class Upstream:
    """The judge's server, or its replicas in turn. A generation is never tried twice."""

    def __init__(self, settings: JudgeSettings) -> None:
        if not settings.url:
            raise InputError("--relay needs the --url of a server to pass generation calls to.")
        places = addresses(settings.model_copy(update={"gym": False}))  # without judging's `null`
        self._replicas = [_replica(address) for address in places]
        self._turns = cycle(self._replicas)
        self.is_gym = settings.gym or any(replica.typed.segment for replica in self._replicas)

    async def relay(self, request: Request, path: GymPath, send: Send) -> None:
        reply = await unless_abandoned(request, self._call(request, path, await request.body()))
        async with aclosing(reply):
            response = StreamingResponse(reply.aiter_raw(), reply.status_code)
            response.raw_headers = _without(_NOT_SENT_BACK, reply.headers.raw)
            try:
                await response(request.scope, request.receive, send)
            except httpx.TransportError as error:
                # Left unfinished, the reply breaks for the client as it did for this server.
                _log.error("A relayed reply broke off: %s", type(error).__name__)

    async def aclose(self) -> None:
        for replica in self._replicas:
            await replica.client.aclose()

    async def _call(self, request: Request, path: GymPath, body: bytes) -> httpx.Response:
        headers = _without(_NOT_SENT_ON, request.headers.raw)
        if not self.is_gym:
            if path.segment == f"/{SAMPLING}/{NULL}":
                headers.append((b"x-ng-sampling", NULL.encode()))
            path = GymPath("", "", "", path.api_path)
        query = quote(request.scope["query_string"], safe="%&=+")
        first = self._replicas.index(next(self._turns))
        for replica in self._replicas[first:] + self._replicas[:first]:
            address = replica.address
            call = httpx.Request(
                "POST",
                replica.url(path, query),
                content=body,
                headers=headers,
                extensions={"timeout": _TIMEOUT},
            )
            if address.authorization:
                call.headers["authorization"] = address.authorization
            try:
                return await _vetted(await replica.client.send(call, stream=True), address)
            except httpx.TransportError as error:
                _log.error("Cannot relay to %s: %s", address, type(error).__name__)
                if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                    break
        raise model_failed()


class Relay:
    """Relays a generation call, and routes any other by the path after its Gym prefix."""

    def __init__(self, app: ASGIApp, upstream: Upstream | None) -> None:
        self.app = app
        self._upstream = upstream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        mount, routed = split_mount(scope)
        path = parse_gym_path(routed)
        route = path.api_path.rstrip("/") or "/"
        if scope["method"] != "POST" or route not in RELAYED_ROUTES:
            return await self.app(dict(scope, path=mount + route), receive, send)
        if self._upstream is None:
            raise Refusal(404, "not_found", "This server only judges. It relays with --relay.")
        path = replace(path, segment=current_sampling_segment(), api_path=route)
        return await self._upstream.relay(Request(scope, receive), path, send)


def _replica(address: Address) -> _Replica:
    mount, prefixed = split_at_prefix(address.api)
    limits = httpx.Limits(max_connections=None)  # the queue limit is the one limit
    client = httpx.AsyncClient(limits=limits, trust_env=not is_loopback(address.origin.host))
    return _Replica(address, mount, parse_gym_path(prefixed), client)


async def _vetted(reply: httpx.Response, address: Address) -> httpx.Response:
    """A refused key or a redirect is the operator's business, and its text may show a secret."""
    if reply.status_code not in (401, 403) and not 300 <= reply.status_code < 400:
        return reply
    await reply.aclose()
    advice = address.key_advice if reply.is_client_error else "Give the final URL."
    _log.error("%s answered a relayed call with HTTP %d. %s", address, reply.status_code, advice)
    raise model_failed()


def _without(
    names: set[bytes], headers: Iterable[tuple[bytes, bytes]]
) -> list[tuple[bytes, bytes]]:
    return [(name.lower(), value) for name, value in headers if name.lower() not in names]
