"""What a server's refusal means: try again, lose one row, or stop."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from typevet.backends.servers.address import Address
from typevet.errors import BackendError, RowError, TransientError, TypevetError

_LONGEST_QUOTE = 300
_TOO_LONG = re.compile(
    r"exceed_context_size|context[ _](length|window)|max_tokens_exceeded|max_model_len"
    r"|maximum model length|(input|prompt|request) is too (long|large)",
    re.IGNORECASE,
)
_MAYBE_TOO_LONG = re.compile(r"too[ _]long", re.IGNORECASE)  # in a 500, it "took too long"


class MissingRoute(BackendError):
    """The server has no such route, or no such model."""


def refusal(response: httpx.Response, address: Address, route: str) -> TypevetError:
    status, body = response.status_code, _without_echo(response.text)[:10_000]
    start = f"{address} answered {route} with HTTP {status}"
    if status in (401, 403):  # not quoted: servers echo parts of the key
        return BackendError(f"{start}. {address.key_advice}")
    if 300 <= status < 400:
        return BackendError(f"{start}, a redirect, which is never followed. Give the final URL.")
    said = " ".join(address.scrub(_message(response.text)).split())[:_LONGEST_QUOTE].rstrip(".")
    message = f"{start}: {said}." if said else f"{start}."
    if status == 402 or "insufficient_quota" in body:
        return BackendError(f"{message} Check the account's billing.")
    if status in (404, 405, 501):
        return MissingRoute(message)
    too_long = _TOO_LONG.search(body) or (status < 500 and _MAYBE_TOO_LONG.search(body))
    if status == 413 or (status in (400, 422, 500) and too_long):
        return RowError("too_long", message)
    if "image input is not supported" in body:  # llama-server calls this a server error
        return RowError("rejected", message)
    if status in (408, 409, 425, 429) or status >= 500:
        # llama-server says these while it starts, and when its slots have filled a shared context.
        busy = status in (429, 529) or "Loading model" in body or "size has been exceeded" in body
        return TransientError(message, retry_after=_retry_after(response.headers), throttled=busy)
    return RowError("rejected", message)


@contextmanager
def malformed_replies(address: Address) -> Iterator[None]:
    """Code that reads a reply just indexes it, and a reply of another shape is tried again."""
    try:
        yield
    except TypevetError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise TransientError(
            f"{address} sent a reply that cannot be read ({type(error).__name__}). "
            "Check --url and --backend."
        ) from None


def _without_echo(body: str) -> str:
    """A validation error repeats the row as `input`, and its words must not pass for a verdict."""
    try:
        return json.dumps(json.loads(body, object_hook=lambda found: found | {"input": None}))
    except (ValueError, RecursionError):
        return body


def _message(body: str) -> str:
    try:
        found: Any = json.loads(body)
    except (ValueError, RecursionError):
        return "" if body.lstrip().startswith("<") else body
    while not isinstance(found, str):
        if isinstance(found, list) and found:
            found = found[0]
        elif isinstance(found, dict):
            keys = ("error", "message", "detail", "msg", "error_type")
            found = next((found[key] for key in keys if found.get(key)), "")
        else:
            return ""
    return found


def _retry_after(headers: httpx.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
