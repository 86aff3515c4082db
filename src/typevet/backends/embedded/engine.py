"""One encoder pass and one decoder step on CTranslate2."""

from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import numpy as np
from numpy.typing import NDArray

from typevet.errors import BackendError, InputError


class Engine:
    """`workers` batches run at once on one copy of the weights."""

    def __init__(self, folder: Path, device: str, precision: str, workers: int, cores: int) -> None:
        kind, _, index = device.partition(":")
        gpus = 0 if kind == "cpu" else ctranslate2.get_cuda_device_count()
        if kind == "cuda" and int(index or 0) >= gpus:
            raise InputError(f"There is no {device} device here. Use --device cpu.")
        kind = "cuda" if gpus else "cpu"
        if precision not in ctranslate2.get_supported_compute_types(kind):
            raise InputError(f"This {kind} device cannot compute in {precision}. Use float32.")
        try:
            self._translator = ctranslate2.Translator(
                str(folder),
                device=kind,
                device_index=[int(index)] if index else list(range(gpus or 1)),
                compute_type=precision,
                inter_threads=1 if gpus else workers,
                intra_threads=cores // workers,
            )
        except (RuntimeError, ValueError) as error:
            raise BackendError(
                f"Cannot load the model ({error}). If {folder} is damaged, delete it."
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
