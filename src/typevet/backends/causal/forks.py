"""Prefix sharing for any model with a cache: copy its state where prompts part ways.

The model continues from its own cache, as it does when it generates, so sliding windows,
recurrent layers and ALiBi need nothing special.
"""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import torch
from transformers.cache_utils import Cache, CacheLayerMixin, LinearAttentionCacheLayerMixin

from typevet.backends.causal.network import Network
from typevet.backends.causal.tokens import Ids, Tokens, shared_length

type _Prefix = tuple[tuple[str, ...], Ids]
"""The digests of its images, and its tokens."""

SHORTEST_FORK = 16
"""A pass of its own does not pay for fewer tokens."""

_REMEMBERED_TOKENS = 1_000_000


@dataclass(frozen=True)
class _State:
    cache: Any
    position_shift: Any
    size: int


@dataclass
class _Fork:
    source: Tokens
    """A prompt that starts with this prefix."""
    members: list[int] = field(default_factory=list)
    """The prompts that finish from here."""


class Forks:
    def __init__(self, network: Network, store_bytes: int) -> None:
        self._network = network
        self._store_bytes = store_bytes
        self._states: OrderedDict[_Prefix, _State] = OrderedDict()
        # A state cannot be rewound, so earlier prompts are kept to show where to fork next time.
        self._seen: list[_Prefix] = []
        self._seen_tokens = 0

    def __call__(self, prompts: Sequence[Tokens]) -> list[torch.Tensor]:
        rows: dict[int, torch.Tensor] = {}
        for (_, base), fork in self._plan(prompts).items():
            state = self._state(fork.source, len(base)) if base else None
            for some in self._passes(prompts, fork.members, len(base), state):
                scored = self._finish([prompts[at] for at in some], len(base), state)
                rows.update(zip(some, scored, strict=True))
        return [rows[at] for at in range(len(prompts))]

    @property
    def stored_bytes(self) -> int:
        return sum(state.size for state in self._states.values())

    def drops_recurrent_state(self, prompt: Tokens) -> bool:
        """Mamba 1 drops its state when given several tokens, by less than half precision's noise.

        NaN shows at any precision: a state full of it must spoil the answer.
        """
        _, cache = self._network.start(prompt, len(prompt.ids), use_cache=True)
        states = [
            state
            for layer in getattr(cache, "layers", ())
            for state in getattr(layer, "recurrent_states", {}).values()
            if state is not None
        ]
        if not states:
            return False
        for state in states:
            state.fill_(torch.nan)
        rows, _ = self._continue(_State(cache, None, 0), [prompt.ids[-2:]])
        return not rows.isnan().any()

    def _plan(self, prompts: Sequence[Tokens]) -> dict[_Prefix, _Fork]:
        """The states to compute, each before those that continue it."""
        order = sorted(range(len(prompts)), key=lambda at: _prefix(prompts[at]))
        keys = [_prefix(prompts[at]) for at in order]
        with_next = [_shared(one, other) for one, other in pairwise(keys)]
        forks: dict[_Prefix, _Fork] = {}
        for rank, at in enumerate(order):
            prompt = prompts[at]
            near = bisect_left(self._seen, keys[rank])
            cuts = {_shared(keys[rank], old) for old in self._seen[max(near - 1, 0) : near + 1]}
            cuts.update(accumulate(with_next[rank:], min))
            length = _longest(prompt, len(prompt.ids) - 1, [*self._states, *forks])
            earliest = prompt.images.end if prompt.images else 0
            for cut in sorted(min(cut, len(prompt.ids) - 1) for cut in cuts):
                if cut >= max(length + SHORTEST_FORK, earliest):
                    length = cut
                    forks[_prefix(prompt, length)] = _Fork(prompt)
            forks.setdefault(_prefix(prompt, length), _Fork(prompt)).members.append(at)
        self._remember(keys)
        return forks

    def _remember(self, keys: list[_Prefix]) -> None:
        if self._seen_tokens > _REMEMBERED_TOKENS:
            self._seen, self._seen_tokens = [], 0
        for key in keys:
            insort(self._seen, key)
            self._seen_tokens += len(key[1])

    def _state(self, prompt: Tokens, length: int) -> _State:
        """The state after the prompt's first `length` tokens, from the nearest stored one."""
        known = _longest(prompt, length, self._states)
        if known:
            self._states.move_to_end(_prefix(prompt, known))
            state = self._states[_prefix(prompt, known)]
            if known == length:
                return state
            _, cache = self._continue(state, [prompt.ids[known:length]])
        else:
            _, cache = self._network.start(prompt, length, use_cache=True)
        state = _State(cache, self._network.position_shift, _bytes(cache))
        if state.size <= self._store_bytes:
            self._states[_prefix(prompt, length)] = state
        excess = self.stored_bytes - self._store_bytes
        while excess > 0:
            excess -= self._states.popitem(last=False)[1].size
        return state

    def _passes(
        self, prompts: Sequence[Tokens], members: list[int], base: int, state: _State | None
    ) -> Iterator[list[int]]:
        """Tails of like length together, as far as a copy of the state for each will fit."""
        waiting = sorted(members, key=lambda at: len(prompts[at].ids), reverse=True)
        while waiting:
            longest = prompts[waiting[0]]
            count = self._network.pass_tokens // (len(longest.ids) - base)
            if state:
                count = min(count, self._store_bytes // max(state.size, 1))
            elif longest.images:
                count = 1
            count = max(count, 1)
            yield waiting[:count]
            del waiting[:count]

    def _finish(self, prompts: list[Tokens], base: int, state: _State | None) -> list[torch.Tensor]:
        tails = [prompt.ids[base:] for prompt in prompts]
        if state:
            return list(self._continue(state, tails)[0])
        if len(prompts) == 1:
            return [self._network.alone(prompts[0])]
        return list(self._network.forward(tails, _ends(tails), use_cache=False)[0])

    def _continue(self, state: _State, tails: list[Ids]) -> tuple[torch.Tensor, Any]:
        cache = deepcopy(state.cache)
        if len(tails) > 1:
            cache.reorder_cache(self._network.tensor([0] * len(tails)))
        self._network.position_shift = state.position_shift
        return self._network.forward(tails, _ends(tails), cache=cache, use_cache=True)


def _prefix(prompt: Tokens, length: int | None = None) -> _Prefix:
    return (prompt.images.digests if prompt.images else (), prompt.ids[:length])


def _shared(one: _Prefix, other: _Prefix) -> int:
    return shared_length(one[1], other[1]) if one[0] == other[0] else 0


def _longest(prompt: Tokens, limit: int, prefixes: Iterable[_Prefix]) -> int:
    """The length of the longest of `prefixes` that starts the prompt, up to `limit`."""
    digests, ids = _prefix(prompt, limit)
    lengths = (
        len(some)
        for theirs, some in prefixes
        if some[-4:] == ids[max(len(some) - 4, 0) : len(some)]  # spares most long comparisons
        and theirs == digests
        and some == ids[: len(some)]
    )
    return max(lengths, default=0)


def _ends(tails: list[Ids]) -> list[tuple[int, int]]:
    return [(row, len(tail) - 1) for row, tail in enumerate(tails)]


def _bytes(held: Any) -> int:
    if isinstance(held, torch.Tensor):
        return int(held.untyped_storage().nbytes())
    if isinstance(held, Cache | CacheLayerMixin | LinearAttentionCacheLayerMixin):
        held = vars(held)
    if isinstance(held, Mapping):
        held = list(held.values())
    return sum(map(_bytes, held)) if isinstance(held, list | tuple) else 0
