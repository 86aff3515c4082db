"""A model that is named at once, and loaded only when it is first asked something."""

import os
import re
import threading
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from typevet.backends.hub import find_checkpoint
from typevet.errors import InputError

if TYPE_CHECKING:
    from typevet.backends.causal.encoding import Encoder
    from typevet.backends.causal.network import Network

_EXTRA = ("torch", "torchvision", "transformers")


class LocalModel:
    def __init__(self, name: str, revision: str | None, precision: str, device: str) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
            raise InputError("The transformers backend's device is auto, cpu, cuda, cuda:N or mps.")
        self.checkpoint = find_checkpoint(name, revision)
        self.lock = threading.RLock()
        """Held around every use, since tokenizers and prefix stores change as they work."""
        self._precision = precision
        self._device = device

    @cached_property
    def _folder(self) -> Path:
        require_extra()
        # Read when torch is imported. Threads that spin waste most of a busy machine's time.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        return self.checkpoint.fetch()

    @cached_property
    def encoder(self) -> "Encoder":
        folder = self._folder
        from typevet.backends.causal.loading import load_encoder

        return load_encoder(folder, self.checkpoint.name)

    @cached_property
    def network(self) -> "Network":
        folder = self._folder
        from typevet.backends.causal.loading import load_network

        return load_network(folder, self.checkpoint, self._precision, self._device)

    def close(self) -> None:
        vars(self).pop("network", None)


def require_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise InputError(
            "The transformers backend is an extra. In a checkout of typevet, run "
            "`pip install '.[transformers]'`; or run `pip install 'typevet[transformers] @ "
            "git+URL'` with the repository's URL. (The typevet on PyPI is another project.)"
        )
