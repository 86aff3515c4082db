"""The folder of converted weights: made once for each checkpoint, whole or not at all."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from typevet.backends.hub import Checkpoint, model_dir
from typevet.errors import BackendError, InputError, StorageError

_LAYOUT = "ct2-v1"


def converted_folder(checkpoint: Checkpoint) -> Path:
    folder = model_dir() / _LAYOUT / checkpoint.revision.removeprefix("sha256:")
    if folder.is_dir():
        return folder
    from filelock import FileLock

    _check_architecture(checkpoint)
    source = checkpoint.fetch()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                for stale in folder.parent.glob(f"{folder.name}.draft*"):  # left by a killed run
                    shutil.rmtree(stale, ignore_errors=True)
                _convert(checkpoint.name, source, folder)
    except OSError as error:
        raise StorageError(
            f"Cannot write {folder.parent}: {error.strerror or error}. "
            "Set TYPEVET_MODEL_DIR to another folder."
        ) from error
    return folder


def _check_architecture(checkpoint: Checkpoint) -> None:
    """Before the weights are downloaded, since they may be many gigabytes."""
    source = checkpoint.fetch(["config.json", "tokenizer.json"])
    try:
        kind = json.loads((source / "config.json").read_bytes())["model_type"]
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"The model {checkpoint.name} has no readable config.json.") from None
    if kind != "t5":
        raise InputError(
            f"The embedded backend runs FLAN-T5, and {checkpoint.name} is a {kind} model. "
            "Use --backend transformers."
        )
    if not (source / "tokenizer.json").is_file():
        raise InputError(
            f"The model {checkpoint.name} has no tokenizer.json. Save its tokenizer beside it."
        )


def _convert(name: str, source: Path, folder: Path) -> None:
    """In another process, which hands back the twice-the-model of memory that it takes."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix=f"{folder.name}.draft", dir=folder.parent) as scratch:
        draft = Path(scratch) / "model"
        draft.mkdir()
        command = [sys.executable, "-P", "-m", f"{__package__}.conversion", str(source), str(draft)]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2] or "it ran out of memory"
            raise BackendError(f"Cannot convert {name} for the embedded engine: {reason}")
        draft.rename(folder)
