"""One error tree. Each error knows the exit code that the command line gives it."""

from collections.abc import Iterable
from difflib import get_close_matches


class TypevetError(Exception):
    """A problem that the user can act on. Anything else is a bug and keeps its traceback."""

    exit_code = 2


class InputError(TypevetError, ValueError):
    """Bad usage, config, rows or receipt."""


class JudgmentValidationError(InputError):
    """A question, model or image that was refused before any scoring."""


class TextPartsError(InputError):
    """A template that breaks a rule. The message never holds the template."""


class StorageError(TypevetError):
    """A file or the cache could not be read or written."""


class BackendError(TypevetError):
    """The judge cannot go on, so the run stops. Finished rows stay in the cache."""

    exit_code = 3


class TransientError(BackendError):
    """A call failed in a way that another attempt may cure."""

    def __init__(
        self,
        message: str,
        *,
        retry_after: float | None = None,
        throttled: bool = False,
        unreachable: bool = False,
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.throttled = throttled
        self.unreachable = unreachable


class RowError(TypevetError):
    """One row has no answer. Batches return it in the answer's place; one-row calls raise it.

    Only `code` goes into a receipt, because a server's message may quote the row.
    """

    exit_code = 3

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest name, or else all of them."""
    names = list(known)
    nearest = get_close_matches(wrong.lower(), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {', '.join(names)}."
