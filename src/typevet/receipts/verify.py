"""Whether a receipt still says what its own rows say."""

from collections.abc import Iterator
from math import isclose
from typing import Any

import numpy as np

from typevet.errors import InputError
from typevet.receipts.measuring import IMPROVED, measure, measure_evolution, measure_views
from typevet.receipts.model import EVOLUTION, Receipt
from typevet.receipts.sealing import input_digests, seal
from typevet.receipts.table import RowTable

_TOLERANCE = 1e-9
_ABSENT = object()


def verify(receipt: Receipt) -> list[str]:
    """Recompute every digest and figure. A sentence for each that differs; none if all agree."""
    header = receipt.header
    ordered = {name: table.by_id() for name, table in receipt.tables.items()}
    try:
        digests = input_digests(header, ordered)
        sealed = seal(header, ordered, digests["data"]) == receipt.digest
    except InputError as error:
        return [str(error)]
    problems = [] if sealed else ["The content does not match `digest`: it was edited."]
    problems += [
        f"`digests.{key}` does not match the receipt's {key}."
        for key in dict.fromkeys([*digests, *receipt.digests])
        if digests.get(key) != receipt.digests.get(key)
    ]
    with np.errstate(all="ignore"):  # an edited calibrator may overflow
        try:
            found = {"metrics": {n: measure(t, header["questions"][n]) for n, t in ordered.items()}}
            if receipt.kind == EVOLUTION:
                found |= _evolution_figures(header, *ordered.values())
                problems += _kept_wording_problems(receipt)
        except (ValueError, IndexError):
            return [*problems, "The figures cannot be recomputed from the rows."]
    for key, value in found.items():
        problems += _differences(header[key], value, key)
    return problems


def _evolution_figures(header: dict[str, Any], table: RowTable) -> dict[str, Any]:
    found = measure_evolution(table, header["wordings"])
    if "views" in header:
        calibrators = header["views"]["calibrated"]["calibrators"]
        found["views"] = measure_views(table, header["wordings"]["seed"]["type"], calibrators)
    return found


def _kept_wording_problems(receipt: Receipt) -> Iterator[str]:
    kept = "evolved" if receipt["verdict"] == IMPROVED else "seed"
    ((name, table),) = receipt.tables.items()
    same = np.array_equal(table.probabilities, table.arm_probabilities[kept], equal_nan=True)
    if not same or receipt.questions[name] != receipt["wordings"][kept]:
        yield f"The verdict keeps the {kept} wording, but the question or the rows are another's."


def _differences(stored: Any, found: Any, place: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(found, dict):
        for key in dict.fromkeys([*found, *stored]):
            pair = stored.get(key, _ABSENT), found.get(key, _ABSENT)
            yield from _differences(*pair, f"{place}.{key}")
    elif not _agree(stored, found):
        yield f"`{place}` is {_brief(stored)}, but the rows give {_brief(found)}."


def _agree(stored: Any, found: Any) -> bool:
    if isinstance(stored, list) and isinstance(found, list):
        return len(stored) == len(found) and all(map(_agree, stored, found))
    if type(found) is float and type(stored) in (int, float):
        return isclose(stored, found, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return type(stored) is type(found) and stored == found


def _brief(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value[:4]))}]"
    return f"{value:.10g}" if isinstance(value, float) else f"{value!r:.40}"
