"""One encoder pass and one decoder step on CTranslate2."""

import logging
from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import numpy as np
from numpy.typing import NDArray

from typevet.errors import BackendError, InputError

_log = logging.getLogger(__name__)


class Engine:
    """`workers` batches run at once on one copy of the weights."""

    def __init__(self, folder: Path, device: str, precision: str, workers: int, cores: int) -> None:
        self._folder = folder
        self._precision = precision
        kind, _, index = device.partition(":")
        gpus = 0 if kind == "cpu" else ctranslate2.get_cuda_device_count()
        if kind == "cuda" and int(index or 0) >= gpus:
            raise InputError(f"There is no {device} device here. Use --device cpu.")
        self.on_gpu = gpus > 0
        if self.on_gpu:
            try:
                self._load("cuda", device_index=[int(index)] if index else list(range(gpus)))
                self.next_token_logprobs([[1]])  # CUDA's libraries load only on first use
            except BackendError as error:
                if kind == "cuda":
                    raise
                _log.warning("The GPU cannot be used, so the CPU judges. %s", error)
                self.on_gpu = False
        if not self.on_gpu:
            self._load("cpu", inter_threads=workers, intra_threads=cores // workers)

    def _load(self, kind: str, **placement: int | list[int]) -> None:
        try:
            if self._precision not in ctranslate2.get_supported_compute_types(kind):
                raise InputError(f"This {kind} cannot compute in {self._precision}. Use float32.")
            self._translator = ctranslate2.Translator(
                str(self._folder), kind, compute_type=self._precision, **placement
            )
        except (RuntimeError, MemoryError) as error:
            raise BackendError(
                f"Cannot load the model ({error}). If {self._folder} is damaged, delete it."
            ) from None

    def next_token_logprobs(self, prompts: Sequence[Sequence[int]]) -> NDArray[np.float64]:
        """A row over the whole vocabulary for each prompt."""
        try:
            results = self._translator.translate_batch(
                [list(map(str, ids)) for ids in prompts],
                beam_size=1,
                max_input_length=0,  # the default drops a long prompt's tail
                min_decoding_length=0,
                max_decoding_length=1,
                return_end_token=True,
                return_logits_vocab=True,
            )
        except (RuntimeError, MemoryError) as error:
            raise BackendError(f"The embedded engine failed: {error}") from None
        logits = np.array([_on_host(result.logits[0][0]) for result in results], np.float64)
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logits


def _on_host(logits: ctranslate2.StorageView) -> NDArray[np.float32]:
    on_host = logits.to(ctranslate2.DataType.float32).to_device(ctranslate2.Device.cpu)
    return np.array(on_host).reshape(-1)
