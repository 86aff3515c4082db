"""An image that a judgment is about."""

import hashlib
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class ImageInput:
    data: bytes = field(repr=False)
    mime_type: str = "image/png"

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def base64(self) -> str:
        return b64encode(self.data).decode("ascii")

    def data_url(self) -> str:
        return f"data:{self.mime_type};base64,{self.base64()}"
