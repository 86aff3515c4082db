"""A receipt in memory: a header of plain JSON values, and a table of rows for each question."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from typevet.backends.fingerprints import SAME_MODEL, Tolerance
from typevet.metrics.scores import Floats, Ints, predicted
from typevet.receipts.measuring import deployed_probabilities, measure, threshold_of
from typevet.receipts.sealing import input_digests, seal
from typevet.receipts.table import RowTable
from typevet.receipts.writing import receipt_chunks
from typevet.storage import atomic_file

SCHEMA = 1
JUDGMENT, EVOLUTION = KINDS = ("judgment", "evolution")
DEFAULT_FOLDER = Path("typevet-receipts")


@dataclass(eq=False, repr=False)
class Receipt:
    header: dict[str, Any]
    """Every top-level key of the file except `rows`. `receipt[key]` reads it too."""
    tables: dict[str, RowTable]
    """By question name, with rows in the order they were judged."""
    messages: dict[str, str] = field(default_factory=dict)
    """A message for each error code of a fresh run. Never saved, since one may quote a row."""

    @classmethod
    def sealed(cls, header: Mapping[str, Any], tables: Mapping[str, RowTable]) -> "Receipt":
        """Adds the metrics and digests to a header that has `kind`, `judge` and `questions`."""
        header = orjson.loads(orjson.dumps(header, option=orjson.OPT_SERIALIZE_NUMPY))
        ordered = {name: table.by_id() for name, table in tables.items()}
        digests = input_digests(header, ordered)
        metrics = {name: measure(ordered[name], header["questions"][name]) for name in tables}
        whole = {"schema": SCHEMA, "kind": header["kind"], "digest": "", "digests": digests}
        whole |= {"judge": header["judge"], "questions": header["questions"], "metrics": metrics}
        whole |= {key: value for key, value in header.items() if key not in whole}
        whole["digest"] = seal(whole, ordered, digests["data"])
        return cls(whole, dict(tables))

    def __getitem__(self, key: str) -> Any:
        return self.header[key]

    def __repr__(self) -> str:
        return f"<{self.kind} receipt {self.digest[:19]} of {', '.join(self.tables)}>"

    @property
    def kind(self) -> str:
        return str(self.header["kind"])

    @property
    def digest(self) -> str:
        return str(self.header["digest"])

    @property
    def digests(self) -> dict[str, str]:
        return dict(self.header["digests"])

    @property
    def judge(self) -> dict[str, Any]:
        """The judge's identity: `backend`, `model`, `format` and whatever else decides answers."""
        return dict(self.header["judge"])

    @property
    def fingerprint(self) -> str | None:
        return self.header.get("fingerprint")

    def has_judge_of(self, other: "Receipt", within: Tolerance = SAME_MODEL) -> bool:
        """The same identity, and weights that behave alike."""
        is_near = within.covers_written(self.fingerprint, other.fingerprint)
        return is_near and self.judge == other.judge

    @property
    def questions(self) -> dict[str, dict[str, Any]]:
        """By name: `type`, and the wording, calibrator and threshold where there are any."""
        return dict(self.header["questions"])

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        return dict(self.header["metrics"])

    @property
    def errors(self) -> int:
        """How many answers are missing."""
        return sum(int(table.failed.sum()) for table in self.tables.values())

    def deployed(self, name: str) -> Floats:
        """A question's probabilities, rows by labels, with its calibrator applied."""
        return deployed_probabilities(self.tables[name], self.questions[name])

    def threshold(self, name: str) -> float:
        return threshold_of(self.questions[name])

    def chosen(self, name: str) -> Ints:
        """The position of each row's label as deployed. It means nothing in a failed row."""
        return predicted(self.deployed(name), self.questions[name]["type"], self.threshold(name))

    def chunks(self) -> Iterator[bytes]:
        """The file's bytes, a few thousand rows at a time."""
        return receipt_chunks(self.header, self.tables)

    def to_json(self) -> str:
        return b"".join(self.chunks()).decode()

    def save(self, path: str | Path | None = None) -> Path:
        """Write it whole or not at all. Without `path`, to a new file in ./typevet-receipts."""
        if path is None:
            name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{self.kind}-{os.urandom(4).hex()}.json"
            path = DEFAULT_FOLDER / name
        with atomic_file(Path(path)) as file:
            file.writelines(self.chunks())
        return Path(path)
