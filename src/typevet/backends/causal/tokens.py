"""A prompt as the network takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

type Ids = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Images:
    digests: tuple[str, ...]
    end: int
    """How many of the prompt's tokens it takes to get past the last image."""
    inputs: Mapping[str, Any] = field(repr=False)
    """Pixels, grids and the like."""
    token_inputs: Mapping[str, Any] = field(repr=False)
    """Tensors with one column for each token, such as token types."""


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: Ids
    controls: Ids = ()
    images: Images | None = None


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
