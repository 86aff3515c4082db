"""Who may call: a client with the key or, on a keyless server, a program on this machine."""

from hmac import compare_digest
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import Scope

from typevet.server.asgi import Refusal
from typevet.server.settings import KEY_VARIABLE

JSON, MULTIPART = "application/json", "multipart/form-data"


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def require_key(headers: Headers, key: str) -> None:
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    offered = bearer.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
    if not compare_digest(offered.encode(), key.encode()):
        message = "Send this server's key as `Authorization: Bearer KEY`."
        raise Refusal(401, "authentication_error", message, {"www-authenticate": "Bearer"})


def require_local_program(scope: Scope, headers: Headers) -> None:
    """A page in the user's browser also calls from this machine, but it cannot hide that."""
    host = headers.get("host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if _is_remote(scope) or not is_loopback(name):  # a rebound DNS name shows in Host
        raise _forbidden(f"Without {KEY_VARIABLE}, this server answers on localhost only.")
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise _forbidden("This server does not answer web pages.")
    # A form can post multipart with no preflight, but it cannot add a header.
    if media_type(headers) == MULTIPART and "authorization" not in headers:
        raise _forbidden("A multipart request needs an Authorization header, with any value.")


def _is_remote(scope: Scope) -> bool:
    peer = (scope.get("client") or ("",))[0]
    try:
        return not is_loopback(str(ip_address(peer)))
    except ValueError:  # a Unix socket, or a caller in this process
        return False


def _forbidden(message: str) -> Refusal:
    return Refusal(403, "permission_error", message)
