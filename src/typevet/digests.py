"""SHA-256 digests of headers: wording, judges and settings."""

import hashlib
from typing import Any

import rfc8785

from typevet.errors import InputError


def digest_bytes(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def digest_json(value: Any) -> str:
    """Digest of the RFC 8785 form, which ignores key order: put ordered things in lists."""
    try:
        return digest_bytes(rfc8785.dumps(value))
    except rfc8785.CanonicalizationError as error:
        raise InputError(f"A value cannot be written as canonical JSON: {error}") from None
