"""Which options share the most spelling with a row.

In a long list a small model overlooks whatever stands at certain letters. These options get a
second reading. The match never enters a probability: the model gives them all.
"""

import re
from collections import Counter
from functools import lru_cache
from math import log, sqrt

from typevet.questions.types import Question

_PIECE = 4


def nearest_options(question: Question, state: str) -> list[int]:
    """Positions in `question.labels`, the best match first, without those that share nothing."""
    options = zip(question.labels, question.descriptions, strict=True)
    weights = _weights(tuple(f"{label} {description or ''}" for label, description in options))
    pieces = _pieces(state)
    matches = [sum(w for piece, w in option.items() if piece in pieces) for option in weights]
    return sorted((at for at, match in enumerate(matches) if match), key=lambda at: -matches[at])


@lru_cache(maxsize=64)
def _weights(options: tuple[str, ...]) -> list[dict[str, float]]:
    """TF-IDF over pieces of words, so that a sum is a cosine, but for the row's own length."""
    pieces = [sorted(_pieces(option)) for option in options]  # sorted, so sums repeat exactly
    counts = Counter(piece for option in pieces for piece in option)
    squares = [{p: log(len(options) / counts[p]) ** 2 for p in option} for option in pieces]
    lengths = [sqrt(sum(option.values())) or 1.0 for option in squares]
    return [
        {piece: square / length for piece, square in option.items()}
        for option, length in zip(squares, lengths, strict=True)
    ]


def _pieces(text: str) -> set[str]:
    words = [f" {word} " for word in re.findall(r"[^\W_]+", text.casefold())]
    return {word[at : at + _PIECE] for word in words for at in range(len(word) - _PIECE + 1)}
