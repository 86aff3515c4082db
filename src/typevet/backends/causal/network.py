"""A loaded model, run so that only answer positions reach the output layer."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from typevet.backends.causal.tokens import Ids, Tokens
from typevet.errors import BackendError


class Network:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.config = model.config.get_text_config(decoder=True)
        self.device = model.device
        self.lock = threading.RLock()
        self.pass_tokens = 256 if self.device.type == "cpu" else 4096
        """About how many tokens one forward pass should compute."""
        self.computed_tokens = 0

    def forward(
        self, rows: Sequence[Ids], answers: Sequence[tuple[int, int]], **inputs: Any
    ) -> tuple[torch.Tensor, Any]:
        """Log-probabilities after each (row, column) of `answers`, and the model's cache.

        Rows are padded on the right, where a causal model's answers cannot see it.
        """
        width = max(map(len, rows))
        ids = self.tensor([row + row[-1:] * (width - len(row)) for row in rows])
        where = tuple(self.tensor(answers).T)
        self.computed_tokens += ids.numel()
        picked = []

        def pick_answers(_: Any, hidden: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
            picked.append(True)
            return (hidden[0][where][None], *hidden[1:])

        with self.model.get_output_embeddings().register_forward_pre_hook(pick_answers):
            output = self.model(input_ids=ids, **inputs)
        logits = output.logits[0] if picked else output.logits[where]
        return logits.float().log_softmax(-1).cpu(), output.get("cache")

    def start(self, tokens: Tokens, length: int, *, use_cache: bool) -> tuple[torch.Tensor, Any]:
        """A plain pass over a prompt's first `length` tokens, images included."""
        inputs = {}
        if images := tokens.images:
            inputs = {name: tensor[:, :length] for name, tensor in images.token_inputs.items()}
            inputs = {name: self._placed(v) for name, v in {**inputs, **images.inputs}.items()}
        self.position_shift = None
        return self.forward([tokens.ids[:length]], [(0, length - 1)], use_cache=use_cache, **inputs)

    def alone(self, tokens: Tokens) -> torch.Tensor:
        return self.start(tokens, len(tokens.ids), use_cache=False)[0][0]

    def generate(
        self, ids: Ids, most: int, temperature: float, seed: int, end_token: int | None
    ) -> tuple[list[int], bool]:
        """The tokens of a reply, and whether the model ended it."""
        stated = self.model.generation_config.eos_token_id
        named = [end_token, *(stated if isinstance(stated, list) else [stated])]
        ends = {token for token in named if token is not None}
        sampling = {"temperature": temperature} if temperature > 0 else {}
        prompt = self.tensor([ids])
        with self.lock, torch.inference_mode(), memory_errors(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.position_shift = None
            output = self.model.generate(
                input_ids=prompt,
                attention_mask=torch.ones_like(prompt),
                max_new_tokens=most,
                do_sample=temperature > 0,
                eos_token_id=sorted(ends) or None,
                pad_token_id=min(ends, default=0),
                **sampling,
            )
        reply: list[int] = output[0, len(ids) :].tolist()
        return (reply[:-1], True) if reply[-1] in ends else (reply, False)

    @property
    def position_shift(self) -> Any:
        """What images did to positions. Qwen's vision models keep it outside their cache."""
        return getattr(self.model.base_model, "rope_deltas", None)

    @position_shift.setter
    def position_shift(self, shift: Any) -> None:
        if hasattr(self.model.base_model, "rope_deltas"):
            self.model.base_model.rope_deltas = shift

    def tensor(self, numbers: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self.device)

    def _placed(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return value.to(self.device, self.model.dtype if value.is_floating_point() else None)


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(
            words in str(error) for words in ("out of memory", "can't allocate memory")
        ):
            raise
        raise BackendError(
            "The model ran out of memory. Try --precision bfloat16, a lower TYPEVET_PREFIX_MB, "
            "shorter rows or a smaller model."
        ) from None
