"""Models from the Hugging Face hub or a folder: named exactly, fetched once, then used offline."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import platformdirs

from typevet.digests import digest_json
from typevet.errors import BackendError, InputError, StorageError
from typevet.storage import write_atomically

PINNED_REVISIONS = {
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "google/flan-t5-small": "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
}
MODEL_FILES = ("*.safetensors", "*.json", "*.jinja", "*.model", "merges.txt", "vocab.txt")
"""Weights, configs and tokenizers. Pickles and code are never fetched."""

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """A hub commit, or the digest of a folder's files."""
    folder: Path | None = None

    @property
    def identity(self) -> dict[str, str]:
        return {"model": self.name, "revision": self.revision}

    def fetch(self, patterns: Sequence[str] = MODEL_FILES) -> Path:
        """The folder that holds the model's files, after downloading those that are missing."""
        if self.folder:
            return self.folder
        from huggingface_hub import snapshot_download

        def snapshot(*, offline: bool) -> Path:
            found = snapshot_download(
                self.name,
                revision=self.revision,
                allow_patterns=list(patterns),
                ignore_patterns="*/*",
                local_files_only=offline,
            )
            return Path(found)

        note = _note_path("fetched", digest_json([self.name, self.revision, list(patterns)]))
        if note.exists():
            with suppress(OSError):
                folder = snapshot(offline=True)
                if all((folder / name).exists() for name in note.read_text().splitlines()):
                    return folder
        with _hub_errors(self.name):
            folder = snapshot(offline=False)
        _remember(note, "\n".join(file.name for file in folder.iterdir()))
        return folder


def model_dir() -> Path:
    """Where converted weights and pins live. It does not move with the answer cache."""
    chosen = os.environ.get("TYPEVET_MODEL_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("typevet-models")


def find_checkpoint(model: str, revision: str | None = None) -> Checkpoint:
    """Loads nothing, and asks the hub only the first time that it sees a name."""
    folder = Path(os.path.expanduser(model))  # noqa: PTH111 (pathlib raises on an unknown user)
    if folder.is_dir():
        if revision:
            raise InputError(f"The model {model} is a folder, which has no revision to choose.")
        folder = folder.resolve()
        return Checkpoint(folder.name, _folder_digest(folder), folder)
    if not _HUB_NAME.fullmatch(model):
        raise InputError(f"The model {model} is neither a folder nor a hub name like owner/model.")
    revision = revision or PINNED_REVISIONS.get(model, "main")
    return Checkpoint(model, revision if _COMMIT.fullmatch(revision) else _pin(model, revision))


def _pin(model: str, branch: str) -> str:
    """The commit that `branch` pointed to when it was first used here."""
    note = _note_path("pins", f"{model}@{branch}")
    if note.exists():
        return note.read_text()
    from huggingface_hub import hf_hub_download

    with _hub_errors(model):
        commit = Path(hf_hub_download(model, "config.json", revision=branch)).parent.name
    _remember(note, commit)
    return commit


def _folder_digest(folder: Path) -> str:
    files = {file for pattern in MODEL_FILES for file in folder.glob(pattern) if file.is_file()}
    if not any(file.suffix == ".safetensors" for file in files):
        raise InputError(
            f"The folder {folder} has no .safetensors weights. Write them with save_pretrained."
        )
    try:
        return digest_json({file.name: _file_digest(file) for file in files})
    except OSError as error:
        raise StorageError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _file_digest(file: Path) -> str:
    """Gigabytes take seconds to hash, so a large file is read again only once it has changed."""
    status = file.stat()
    stamp = [file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    note = _note_path("digests", digest_json(list(map(str, stamp))))
    if note.exists():
        return note.read_text()
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if status.st_size > 2**24:
        _remember(note, digest)
    return digest


def _note_path(kind: str, key: str) -> Path:
    return model_dir() / kind / quote(key, safe="@")


def _remember(note: Path, text: str) -> None:
    with suppress(StorageError):  # a read-only model folder only costs time
        write_atomically(note, text.encode())


@contextmanager
def _hub_errors(model: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise InputError(
            f"The model {model} is gated: accept its terms on huggingface.co and set HF_TOKEN."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"The model {model} is neither a folder here nor a model on huggingface.co."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"The model {model} has no such revision.") from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"The model {model} is not in the transformers layout.") from None
    except Exception as error:  # the hub lets its HTTP library's own errors through
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise BackendError(
            f"Cannot download {model} ({reason}). Try again with a connection, or give --model "
            "a folder that holds it."
        ) from None
