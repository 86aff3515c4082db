"""Checked rows that can be counted, selected and read again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

from typevet.datasets.problems import listing
from typevet.datasets.rows import CheckedRow, split_name
from typevet.errors import InputError


@dataclass(frozen=True)
class Dataset:
    read: Callable[[], Iterator[CheckedRow]]
    splits: Sequence[str]
    """Of each row, in order."""
    splits_given: bool = True
    """False when every split was derived from a hash."""
    header: Sequence[str] = ()
    """The user's columns, in their order."""
    ids_given: bool = False
    own_questions: bool = False
    """Whether any row of the source brings its own question."""

    @classmethod
    def of(cls, rows: Iterable[CheckedRow]) -> "Dataset":
        kept = list(rows)
        return cls(
            kept.__iter__,
            [row.split for row in kept],
            header=list({column: None for row in kept for column in row.columns}),
            own_questions=any(row.own_question for row in kept),
        )

    def __len__(self) -> int:
        return len(self.splits)

    def __iter__(self) -> Iterator[CheckedRow]:
        return self.read()

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} rows>"

    def select(self, split: str | None = None, limit: int | None = None) -> "Dataset":
        """The rows of one split, then the first `limit` of them."""
        if limit is not None and limit < 1:
            raise InputError("The limit must be at least 1.")
        if split is None:
            splits = self.splits[:limit]
            return replace(self, read=lambda: islice(self, limit), splits=splits)
        wanted = split_name(split.strip())
        if wanted not in self.splits:
            present = listing(dict.fromkeys(self.splits))
            raise InputError(f"No row is in the split {split!r}. The rows have: {present}.")
        splits = [name for name in self.splits if name == wanted][:limit]
        return replace(
            self,
            read=lambda: islice(compress(self, map(wanted.__eq__, self.splits)), len(splits)),
            splits=splits,
        )
