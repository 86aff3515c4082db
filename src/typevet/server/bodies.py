"""Reading a request's body within a size and a time limit, compressed or not."""

import asyncio
import gzip
import zlib
from collections.abc import Callable
from io import BufferedIOBase, BytesIO

from backports import zstd
from starlette.requests import Request

from typevet.server.access import JSON, MULTIPART, media_type
from typevet.server.asgi import Refusal, too_large

_SECONDS_TO_SEND_A_BODY = 60
_DECOMPRESSORS: dict[str, Callable[[BytesIO], BufferedIOBase]] = {
    "zstd": zstd.ZstdFile,
    "gzip": lambda packed: gzip.GzipFile(fileobj=packed),
}


async def read_body(request: Request, limit: int, hold: Callable[[int], None]) -> bytes:
    """`hold` is told the size of the body whenever it grows, and may refuse it."""
    if media_type(request.headers) not in (JSON, MULTIPART):
        raise _unsupported(f"Send the body with `Content-Type: {JSON}`.")
    encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
    if encoding != "identity" and encoding not in _DECOMPRESSORS:
        raise _unsupported(f"Send the body plain, or as {' or '.join(_DECOMPRESSORS)}.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_TO_SEND_A_BODY):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise _too_large(limit)
                hold(len(body))
    except TimeoutError:
        message = f"The body did not arrive within {_SECONDS_TO_SEND_A_BODY} seconds."
        raise Refusal(408, "request_timeout", message, {"connection": "close"}) from None
    if encoding == "identity":
        return bytes(body)
    plain = await asyncio.to_thread(_decompress, body, encoding, limit)
    hold(len(plain))
    return plain


def _decompress(body: bytearray, encoding: str, limit: int) -> bytes:
    try:
        with _DECOMPRESSORS[encoding](BytesIO(body)) as stream:
            plain = stream.read(limit + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise Refusal(400, "invalid_encoding", f"The body is not valid {encoding}.") from None
    if len(plain) > limit:
        raise _too_large(limit)
    return plain


def _too_large(limit: int) -> Refusal:
    return too_large(f"The body is over this server's limit of {limit:,} bytes, uncompressed.")


def _unsupported(message: str) -> Refusal:
    return Refusal(415, "unsupported_media_type", message)
