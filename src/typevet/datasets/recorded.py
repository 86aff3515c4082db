"""Probabilities that another system gave, checked and put in the order of the labels."""

from collections.abc import Mapping
from math import fsum
from typing import Any

from typevet.datasets.cells import as_text, plain, unpacked
from typevet.datasets.gold import LabelReader
from typevet.datasets.problems import RowProblem, quoted

_ROUNDING_PER_LABEL = 0.005
_MOST_ROUNDING = 0.05


def read_distribution(value: Any, labels: LabelReader) -> tuple[float, ...]:
    """From P(true), a list in the order of the labels, or a mapping by label."""
    question = labels.question
    if type(value) is float and 0 <= value <= 1 and question.type == "noul":
        return (1 - value, value)
    value, count = unpacked(value), len(question.labels)
    rounding = min(count * _ROUNDING_PER_LABEL, _MOST_ROUNDING)
    if isinstance(value, Mapping):
        given = {labels.read_key(key): _probability(share) for key, share in value.items()}
        if len(given) < len(value):
            raise RowProblem(f"a label of {labels.name!r} has two probabilities.")
        shares = [given.get(position, 0.0) for position in range(count)]
        if len(given) < count and fsum(shares) < 1 - 1e-9:
            absent = next(label for at, label in enumerate(question.labels) if at not in given)
            raise RowProblem(f"the label {absent!r} of {labels.name!r} has no probability.")
    elif isinstance(value, list | tuple):
        if len(value) != count:
            raise RowProblem(f"{len(value)} probabilities for {count} labels of {labels.name!r}.")
        shares = [_probability(share) for share in value]
    elif question.type == "noul" or not as_text(value):
        yes = _probability(value)
        return (1 - yes, yes)
    else:
        raise RowProblem(f"{labels.name!r} needs `probabilities`, with one for each label.")
    total = fsum(shares)
    if abs(total - 1) > rounding + 1e-9:
        raise RowProblem(f"the probabilities of {labels.name!r} add up to {total:.4g}, not 1.")
    return tuple(shares if abs(total - 1) < 1e-9 else [share / total for share in shares])


def _probability(value: Any) -> float:
    if type(value) is float and 0 <= value <= 1:
        return value
    text = as_text(value)
    if plain(value) is None or not text:
        raise RowProblem("the probability is missing or NaN. Give a number from 0 to 1.")
    # Below 1,000 a comma can only be a decimal mark.
    number = text.replace(",", ".").replace("．", ".")
    try:
        share = float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise RowProblem(f"the probability {quoted(value)} is not a number from 0 to 1.")
    return share
