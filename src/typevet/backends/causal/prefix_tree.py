"""Prefix sharing for plain attention: many prompts as one sequence, each token computed once.

A mask lets every token see only its own ancestors, and explicit positions put it where it would
stand alone. Keys and values stay in a pool of fixed size, for later calls.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from transformers import DynamicCache

from typevet.backends.causal.network import Network
from typevet.backends.causal.tokens import Ids, Tokens

type _Edge = tuple[int, int]
"""The slot of the token before, and a token."""

_ROOT = -1


@dataclass
class _Pass:
    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    fresh: dict[int, int] = field(default_factory=dict)
    """For each slot that this pass fills, its token's place in `ids`."""
    stored: dict[int, int] = field(default_factory=dict)
    """For each slot that this pass reads, its place in the cache."""
    branches: list[tuple[list[int], int, int]] = field(default_factory=list)
    """For each prompt, the slots that it shares and the span of `ids` that it adds."""


class PrefixTree:
    def __init__(self, network: Network, store_bytes: int) -> None:
        self._network = network
        _, sample = network.forward([(0,)], [(0, 0)], cache=DynamicCache(), use_cache=True)
        shapes = [(layer.keys, layer.values) for layer in sample.layers]
        self._token_bytes: int = sum(t.nbytes for pair in shapes for t in pair)
        self.capacity = store_bytes // self._token_bytes
        """In tokens. No prompt may be longer."""
        self._pool = [
            [t.new_empty((*t.shape[:2], self.capacity, t.shape[3])) for t in pair]
            for pair in shapes
        ]
        # A token is always newer than its descendants, so the oldest is a leaf.
        self._slots: OrderedDict[_Edge, int] = OrderedDict()

    def __call__(self, prompts: Sequence[Tokens]) -> list[torch.Tensor]:
        rows: list[torch.Tensor] = []
        work = _Pass()
        try:
            for prompt in prompts:
                path = self._stored_path(prompt.ids)
                if work.ids and not self._has_room(work, path, len(prompt.ids)):
                    rows += self._run(work)
                    work = _Pass()
                self._add(work, prompt.ids, path)
            return [*rows, *self._run(work)]
        except BaseException:
            self._slots.clear()  # some slots were promised and never filled
            raise

    @property
    def stored_bytes(self) -> int:
        return len(self._slots) * self._token_bytes

    def _stored_path(self, ids: Ids) -> dict[_Edge, int]:
        """The last token is left out: it is always computed, since its output is the answer."""
        path, slot = {}, _ROOT
        for token in ids[:-1]:
            edge = (slot, token)
            if edge not in self._slots:
                break
            slot = path[edge] = self._slots[edge]
        return path

    def _has_room(self, work: _Pass, path: dict[_Edge, int], length: int) -> bool:
        """Every token of a pass is matched against every key in it, so both are limited."""
        known = sum(slot in work.stored or slot in work.fresh for slot in path.values())
        keys = len(work.stored) + len(work.ids) + length - known
        budget = self._network.pass_tokens
        computed = len(work.ids) + length - len(path)
        return computed <= 1.5 * budget and keys <= min(self.capacity, length + 2 * budget)

    def _add(self, work: _Pass, ids: Ids, path: dict[_Edge, int]) -> None:
        shared, start = list(path.values()), len(work.ids)
        for slot in shared:
            if slot not in work.fresh:
                work.stored.setdefault(slot, len(work.stored))
        self._touch(path)
        slot = shared[-1] if shared else _ROOT
        for place, token in enumerate(ids[len(shared) : -1], start):
            edge = (slot, token)
            full = len(self._slots) == self.capacity
            slot = self._slots.popitem(last=False)[1] if full else len(self._slots)
            self._slots[edge] = path[edge] = slot
            work.fresh[slot] = place
        self._touch(path)
        work.ids += ids[len(shared) :]
        work.positions += range(len(shared), len(ids))
        work.branches.append((shared, start, len(work.ids)))

    def _touch(self, path: dict[_Edge, int]) -> None:
        for edge in reversed(path):
            self._slots.move_to_end(edge)

    def _run(self, work: _Pass) -> list[torch.Tensor]:
        network = self._network
        cache = DynamicCache()
        if work.stored:
            stored = network.tensor(list(work.stored))
            for layer, pair in enumerate(self._pool):
                cache.update(*(pool.index_select(2, stored) for pool in pair), layer)
        rows, cache = network.forward(
            [tuple(work.ids)],
            [(0, end - 1) for _, _, end in work.branches],
            attention_mask=self._mask(work),
            position_ids=network.tensor([work.positions]),
            cache=cache,
            use_cache=True,
        )
        slots = network.tensor(list(work.fresh))
        places = network.tensor(list(work.fresh.values())) + len(work.stored)
        for pair, layer in zip(self._pool, cache.layers, strict=True):
            for pool, computed in zip(pair, (layer.keys, layer.values), strict=True):
                pool.index_copy_(2, slots, computed.index_select(2, places))
        return list(rows)

    def _mask(self, work: _Pass) -> torch.Tensor:
        past, dtype = len(work.stored), self._network.model.dtype
        columns = work.stored | {slot: past + place for slot, place in work.fresh.items()}
        hidden = torch.finfo(dtype).min
        mask = torch.full((len(work.ids), past + len(work.ids)), hidden, dtype=dtype)
        for shared, start, end in work.branches:
            mask[start:end, [columns[slot] for slot in shared]] = 0
            mask[start:end, past + start : past + end].triu_(1)
        return mask[None, None].to(self._network.device)
