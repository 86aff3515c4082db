"""JSON calls to one server, with httpx's errors translated."""

import json
import re
import ssl
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx

from typevet.backends.retries import CallTimedOut, persistently
from typevet.backends.servers.address import Address
from typevet.backends.servers.faults import MissingRoute, malformed_replies, refusal
from typevet.errors import BackendError, RowError, TransientError

_CONNECT_SECONDS = 5.0
_LOOKUPS = ("/tokenize", "/apply-template")
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
_SECRET_HEADER = re.compile(r"authorization|key|token|secret|cookie")


@cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Loading certificates takes 20 ms, so it happens once, and for https only."""
    return httpx.create_ssl_context(verify=scheme == "https")


class _BodyInTime(httpx.SyncByteStream):
    """httpx times each read, so a gateway that sends spaces while it waits would never time out."""

    def __init__(self, body: Any, deadline: float) -> None:
        self._body, self._deadline = body, deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._body:
            if time.monotonic() > self._deadline:
                raise httpx.ReadTimeout("")
            yield chunk

    def close(self) -> None:
        self._body.close()


def _secrets(client: httpx.Client) -> list[str]:
    values = [value for name, value in client.headers.items() if _SECRET_HEADER.search(name)]
    return [word for value in values for word in value.split() if word not in ("Bearer", "Basic")]


def _proxy(origin: httpx.URL) -> str | None:
    if _LOOPBACK.fullmatch(origin.host) or proxy_bypass(origin.netloc.decode()):
        return None
    proxies = getproxies()
    proxy = proxies.get(origin.scheme, proxies.get("all"))
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


class Endpoint:
    """Each call borrows a transport of its own, since a shared pool is slow under threads.

    A bare transport also follows no redirect, keeps no cookie and logs no URL. A caller's
    `client` is used in its place, and is never closed.
    """

    def __init__(
        self, address: Address, timeout: float = 120.0, client: httpx.Client | None = None
    ) -> None:
        if client:
            address = replace(address, secrets=(*address.secrets, *_secrets(client)))
        self.address = address
        self._seconds = timeout
        self._client = client
        self._idle: deque[httpx.HTTPTransport] = deque()
        self._url = lru_cache(address.url)
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        self._headers = httpx.Headers({"content-type": "application/json", "user-agent": "typevet"})
        if address.authorization:
            self._headers["authorization"] = address.authorization
        self._proxy = _proxy(address.origin)

    def get(self, route: str, params: dict[str, str] | None = None) -> Any:
        return persistently(lambda: self._call("GET", route, self.address.url(route, params), None))

    def get_if_there(self, route: str) -> dict[str, Any]:
        """An empty dict from a server that does not have this route."""
        try:
            reply = self.get(route)
        except (MissingRoute, RowError):
            return {}
        return reply if isinstance(reply, dict) else {}

    def post(self, route: str, body: dict[str, Any]) -> Any:
        try:
            content = json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise RowError("rejected", "The row is not valid Unicode or JSON.") from None
        call = partial(self._call, "POST", route, self._url(route), content)
        return persistently(call) if route in _LOOKUPS else call()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _call(self, method: str, route: str, url: httpx.URL, content: bytes | None) -> Any:
        try:
            response = self._send(method, url, content)
        except httpx.RequestError as error:
            raise self._translate(error) from None
        if not response.is_success:
            raise refusal(response, self.address, route)
        with malformed_replies(self.address):
            reply = json.loads(response.content)
            if not reply or not isinstance(reply, dict | list):
                raise ValueError("no route answers with an empty or a bare value")
            return reply

    def _send(self, method: str, url: httpx.URL, content: bytes | None) -> httpx.Response:
        if self._client:
            return self._client.request(
                method, url, content=content, headers=self._headers, follow_redirects=False
            )
        extensions = {"timeout": self._timeout.as_dict()}
        request = httpx.Request(
            method, url, content=content, headers=self._headers, extensions=extensions
        )
        try:
            transport = self._idle.pop()
        except IndexError:
            transport = self._connect()
        try:
            deadline = time.monotonic() + self._seconds
            response = transport.handle_request(request)
            response.stream = _BodyInTime(response.stream, deadline)
            try:
                response.read()
            finally:
                response.close()
            return response
        finally:
            self._idle.append(transport)

    def _connect(self) -> httpx.HTTPTransport:
        try:
            return httpx.HTTPTransport(verify=_tls(self.address.origin.scheme), proxy=self._proxy)
        except (ImportError, OSError, ValueError, httpx.InvalidURL):
            raise BackendError(
                "The proxy or certificate variables cannot be used. Check HTTPS_PROXY, "
                "HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None

    def _translate(self, error: httpx.RequestError) -> BackendError:
        reason = self.address.scrub(str(error) or type(error).__name__).rstrip(".")
        if "[SSL" in reason and "EOF" not in reason and isinstance(error, httpx.ConnectError):
            return BackendError(
                f"TLS to {self.address} failed: {reason}. Check http:// against https://, or "
                "name your certificate authority's file in SSL_CERT_FILE."
            )
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            message = f"Cannot reach {self.address}: {reason}. Is the server running?"
            return TransientError(message, unreachable=True)
        if isinstance(error, httpx.LocalProtocolError) and "header" in reason:  # it quotes them
            return BackendError("A header cannot be sent. Does its value end in a line break?")
        if isinstance(error, httpx.TimeoutException):
            return CallTimedOut(
                f"{self.address} did not answer in time. Raise --timeout or lower --concurrency."
            )
        return TransientError(f"The connection to {self.address} broke: {reason}.")
