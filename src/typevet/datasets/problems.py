"""Everything that is wrong with a file, gathered so that the user can mend it in one go."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from typevet.errors import InputError

_KINDS_SHOWN = 20
_PLACES_SHOWN = 5
_ENOUGH = 100_000


class RowProblem(Exception):
    """What is wrong with one row and how to cure it. The reader adds the place."""


@dataclass
class Problems:
    source: str
    unit: str = "line"
    """What the user counts in this source: lines or rows."""
    count: int = 0
    _places: dict[str, list[int]] = field(default_factory=dict)

    def add(self, place: int | None, message: object) -> None:
        self.count += 1
        if str(message) in self._places or len(self._places) < _KINDS_SHOWN:
            self._places.setdefault(str(message), []).extend([place] if place else [])
        if self.count >= _ENOUGH:
            raise self.fatal(None, "reading stopped here.")

    def fatal(self, place: int | None, message: object) -> InputError:
        """The error for a problem that ends the reading, with those found before it."""
        self.count += 1
        self._places.setdefault(str(message), []).extend([place] if place else [])
        return self.error()

    def error(self) -> InputError:
        lines = [f"{self._name(places)}: {message}" for message, places in self._places.items()]
        if len(lines) == 1:
            return InputError(lines[0])
        hidden = self.count - sum(len(places) or 1 for places in self._places.values())
        lines += [f"and {hidden:,} more."] if hidden else []
        return InputError("\n  ".join([f"{self.count:,} problems in the rows:", *lines]))

    def _name(self, places: list[int]) -> str:
        if not places:
            return self.source
        more = len(places) - _PLACES_SHOWN
        listed = ", ".join(map(str, places[:_PLACES_SHOWN]))
        plural = "s" * (len(places) > 1)
        return f"{self.source}, {self.unit}{plural} {listed}" + f" and {more:,} more" * (more > 0)


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listing(values: Iterable[object], most: int = 12) -> str:
    names = [quoted(value) for value in values]
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
