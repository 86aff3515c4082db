"""A receipt's digests. docs/receipts.md spells out the encoding, so it must never change."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from typevet.digests import digest_json
from typevet.receipts.measuring import TUNED_KEYS
from typevet.receipts.table import RowTable

type Tables = Mapping[str, RowTable]
"""By question name, each sorted by record id."""

UNSEALED_KEYS = ("digest", "run", "held_out_looks")


def input_digests(header: Mapping[str, Any], tables: Tables) -> dict[str, str]:
    wording: dict[str, dict[str, Any]] = {name: {} for name in header["questions"]}
    tuned: dict[str, dict[str, Any]] = {}
    for name, entry in header["questions"].items():
        for key, value in entry.items():
            (tuned if key in TUNED_KEYS else wording).setdefault(name, {})[key] = value
    digests = {
        "data": _digest(part for name in sorted(tables) for part in _data(name, tables[name])),
        "wording": digest_json(wording),
        "judge": digest_json(header["judge"]),
    }
    return digests | ({"calibration": digest_json(tuned)} if tuned else {})


def seal(header: Mapping[str, Any], tables: Tables, data_digest: str) -> str:
    sealed = {key: value for key, value in header.items() if key not in UNSEALED_KEYS}
    answers = _digest(part for name in sorted(tables) for part in _answers(tables[name]))
    return digest_json(sealed | {"rows": [data_digest, answers]})


def _data(name: str, table: RowTable) -> Iterator[bytes]:
    yield from _texts([name])
    for column in (
        table.record_ids,
        table.gold_texts(),
        table.state_digests,
        table.question_digests,
        table.splits,
        table.groups,
    ):
        yield from _texts(column)


def _answers(table: RowTable) -> Iterator[bytes]:
    for lists in (table.labels, table.bounded):
        positions = {found: at for at, found in enumerate(dict.fromkeys(lists))}
        yield _numbers(np.fromiter(map(positions.__getitem__, lists), np.float64, len(lists)))
        for found in positions:
            yield from _texts(found)
    yield from _texts(table.twins)
    yield from _texts(table.errors)
    for numbers in (table.probabilities, table.fitted, table.off_option_mass, table.flipped):
        yield _numbers(numbers)
    for column in sorted(table.slices):
        yield from _texts(table.slices[column])
    for arm in sorted(table.arm_errors):
        yield from _texts(table.arm_errors[arm])
        yield _numbers(table.arm(arm).probabilities)


def _texts(texts: Collection[str]) -> Iterator[bytes]:
    yield len(texts).to_bytes(4, "little")
    yield np.fromiter(map(len, texts), "<u4", len(texts)).tobytes()
    yield "".join(texts).encode()


def _numbers(numbers: NDArray[Any]) -> bytes:
    values = numbers.astype("<f8") + 0.0  # turns -0.0, which JSON tools rewrite, into 0.0
    missing = np.isnan(values)
    if values.ndim == 2:
        missing = missing[:, :1]
    return np.asarray(np.where(missing, -1.0, values), "<f8").tobytes()


def _digest(parts: Iterable[bytes]) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(part)
    return "sha256:" + state.hexdigest()
