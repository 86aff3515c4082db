"""Sends each prompt down the fastest path that gives a plain forward pass's answer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from typevet.backends.causal.forks import SHORTEST_FORK, Forks
from typevet.backends.causal.network import Network, memory_errors
from typevet.backends.causal.prefix_tree import PrefixTree
from typevet.backends.causal.tokens import Tokens

type _Path = Callable[[Sequence[Tokens]], list[torch.Tensor]]

TREE_MODELS = frozenset(
    {
        "cohere2", "gemma", "gemma2", "gemma3_text", "gemma4_text", "glm4", "gpt2", "gpt_neox",
        "gpt_oss", "granite", "llama", "ministral", "mistral", "mixtral", "olmo2", "olmo3", "phi",
        "phi3", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "smollm3",
    }
)  # fmt: skip
"""Their tokens meet only through the attention mask and the position ids. Each has a test."""

_LONGEST_IN_TREE = 4096  # the mask grows with the square


class Engine:
    def __init__(self, network: Network, store_bytes: int) -> None:
        """`store_bytes` bounds all that is kept from one pass to the next."""
        self._network = network
        self._longest_shared = _rope_switch(network.config)
        # A window that holds the whole prompt hides nothing, so the tree's mask is still exact.
        window = getattr(network.config, "sliding_window", None) or _LONGEST_IN_TREE
        self._longest_in_tree = min(window, _LONGEST_IN_TREE)
        self._tree_bytes = store_bytes // 2 if network.config.model_type in TREE_MODELS else 0
        self._forks = Forks(network, store_bytes - self._tree_bytes)
        self._forks_images: bool | None = None
        self._images_seen: set[int] = set()

    def next_token_logprobs(self, prompts: Sequence[Tokens]) -> list[torch.Tensor]:
        """For each prompt, the log-probability of every token in the vocabulary."""
        rows: dict[int, torch.Tensor] = {}
        with self._network.lock, torch.inference_mode(), memory_errors():
            self._check_image_forks(prompts)
            routes = defaultdict(list)
            for at in sorted(range(len(prompts)), key=lambda at: prompts[at].ids):
                routes[self._path(prompts[at])].append(at)
            for path, members in routes.items():
                rows.update(zip(members, path([prompts[at] for at in members]), strict=True))
        return [rows[at] for at in range(len(prompts))]

    @property
    def stored_bytes(self) -> int:
        tree = vars(self).get("_tree")
        return self._forks.stored_bytes + (tree.stored_bytes if tree else 0)

    def _path(self, prompt: Tokens) -> _Path:
        length = len(prompt.ids)
        if length > self._longest_shared:
            return self._one_by_one
        if prompt.images:
            shares = self._forks_text and self._forks_images is not False
            return self._forks if shares else self._one_by_one
        if length <= self._longest_in_tree and self._tree and length <= self._tree.capacity:
            return self._tree
        return self._forks if self._forks_text else self._one_by_one

    def _one_by_one(self, prompts: Sequence[Tokens]) -> list[torch.Tensor]:
        return [self._network.alone(prompt) for prompt in prompts]

    @cached_property
    def _tree(self) -> PrefixTree | None:
        if not self._tree_bytes:
            return None
        tree = PrefixTree(self._network, self._tree_bytes)
        return tree if self._agrees(tree, _made_up(trunk=4)) else None

    @cached_property
    def _forks_text(self) -> bool:
        prompts = _made_up(trunk=SHORTEST_FORK)
        agrees = self._agrees(self._forks, prompts)
        return agrees and not self._forks.drops_recurrent_state(prompts[0])

    def _check_image_forks(self, prompts: Sequence[Tokens]) -> None:
        """The check costs a pass over an image, so it waits until an image comes twice."""
        for prompt in prompts:
            if prompt.images and self._forks_images is None:
                if hash(prompt.images.digests) in self._images_seen:
                    twin = replace(prompt, ids=prompt.ids[: prompt.images.end] + prompt.ids[-1:])
                    self._forks_images = self._agrees(self._forks, [twin, prompt])
                self._images_seen.add(hash(prompt.images.digests))

    def _agrees(self, path: _Path, prompts: list[Tokens]) -> bool:
        """Whether the last prompt comes out as it does alone: beside the rest, and from store."""
        plain = self._network.alone(prompts[-1])
        try:
            shared = [path(prompts)[-1], path(prompts[-1:])[0]]
        except Exception:  # a model that cannot continue from a cache may fail in any way
            return False
        rounding = max(1e-4, 8 * torch.finfo(self._network.model.dtype).eps)
        possible = plain > -1e4  # some models rule tokens out with the lowest float
        spread = plain[possible].std()
        return all((row - plain)[possible].std() <= rounding * spread for row in shared)


def _made_up(trunk: int) -> list[Tokens]:
    """Short tails, so that whatever is lost of the trunk shows in the answer."""
    shared = tuple(range(100, 100 + trunk))
    return [Tokens((*shared, 70, 71, 72, 73)), Tokens((*shared, 80, 81))]


def _rope_switch(config: Any) -> float:
    """The length past which LongRoPE rotates every token differently, prefix included."""
    rope = getattr(config, "rope_parameters", None) or {}
    kinds = [rope, *(kind for kind in rope.values() if isinstance(kind, dict))]
    switches = [k for k in kinds if k.get("rope_type") == "longrope"]
    return min((k["original_max_position_embeddings"] for k in switches), default=float("inf"))
