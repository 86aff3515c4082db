"""The ASGI app and the sampling middlewares."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typevet.server.app import create_app
    from typevet.server.listening import serve
    from typevet.server.sampling import (
        CallerSamplingMiddleware,
        ModelSamplingContextMiddleware,
        ModelSamplingMiddleware,
        current_sampling_segment,
    )
    from typevet.server.segments import ModelCallSampling, decode_sampling, encode_sampling

__all__ = [
    "CallerSamplingMiddleware",
    "ModelCallSampling",
    "ModelSamplingContextMiddleware",
    "ModelSamplingMiddleware",
    "create_app",
    "current_sampling_segment",
    "decode_sampling",
    "encode_sampling",
    "serve",
]


def __getattr__(name: str) -> Any:
    """Lightest module first: `typevet --help` and the middlewares need no FastAPI."""
    if name in __all__:
        for part in ("segments", "sampling", "app", "listening"):
            if found := getattr(import_module(f"{__name__}.{part}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
