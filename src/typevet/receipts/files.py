"""Reading a receipt, and making sure before a run that its results can be written."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jiter import from_json

from typevet.errors import InputError, StorageError
from typevet.receipts.model import DEFAULT_FOLDER, Receipt
from typevet.receipts.parsing import parse_receipt


def load_receipt(path: str | Path) -> Receipt:
    """A receipt of the right shape. `verify` tells whether its content can be trusted."""
    try:
        return parse_receipt(_document(Path(path)))
    except OSError as error:
        raise InputError(f"Cannot read the receipt {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot read {path} as a receipt: {error}.") from None
    except (ValueError, OverflowError) as error:
        reason = str(error).replace("recursion limit exceeded", "nested too deeply")
        raise InputError(f"{path} is not a receipt: it is not whole JSON ({reason}).") from None


def _document(path: Path) -> Any:
    """Takes the byte-order mark or UTF-16 that a Windows shell gives redirected output."""
    content = path.read_bytes()
    content = content.decode(json.detect_encoding(content)).encode()
    # Of two equal keys only the last would be sealed, and a person reads the first.
    return from_json(content, allow_inf_nan=False, catch_duplicate_keys=True)


def require_writable(path: Path | None, *, keep: Iterable[Path | None] = ()) -> None:
    """Refuse a `path` that cannot be written, or that is one of the files to `keep`.

    None stands for a new receipt in the default folder. Nothing is created.
    """
    if path == Path("-"):
        raise InputError("Name a file to write, not -. --json prints the receipt.")
    target = path or DEFAULT_FOLDER / "receipt.json"
    try:
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file to write.")
        if target.exists() and not target.is_file():
            return
        for other in keep:
            if other is not None and other.resolve() == target.resolve():
                raise InputError(f"Writing {target} would replace a file that this run needs.")
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StorageError(f"Cannot write {path or DEFAULT_FOLDER}: {error.strerror}.") from None
