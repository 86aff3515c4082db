"""From an engine's logits, in any accepted form, to one finite float for each output label."""

import sys
from collections.abc import Mapping
from math import isfinite
from numbers import Integral, Real
from typing import Any

from typevet.errors import InputError
from typevet.runtime.classifier.plan import Branch, PromptPlan

type Logits = Mapping[str, Any]
"""By branch id: floats by label, a vector in label order, or a vector over the vocabulary."""
type TokenIds = Mapping[str, Mapping[str, int]]
"""By branch id and then label: where each label is in a vocabulary vector."""


def label_logits(
    plan: PromptPlan, logits: Logits, token_ids: TokenIds | None
) -> list[tuple[float, ...]]:
    """For each branch of the plan, in the order of its output labels."""
    branch_ids = [branch.branch_id for branch in plan.questions]
    _require_keys(logits, branch_ids, "logits", "branch")
    token_ids = {} if token_ids is None else token_ids
    if not isinstance(token_ids, Mapping) or token_ids.keys() - branch_ids:
        raise InputError("token_ids must be a mapping whose keys are branch ids of the plan.")
    selected = []
    for branch in plan.questions:
        try:
            values = _select(branch, logits[branch.branch_id], token_ids.get(branch.branch_id))
            selected.append(tuple(map(_finite, values)))
        except InputError as error:
            raise InputError(f"Branch {branch.branch_id} ({branch.question_id}): {error}") from None
    return selected


def _select(branch: Branch, given: Any, ids: Mapping[str, int] | None) -> list[Any]:
    labels = list(branch.output_labels)
    if isinstance(given, Mapping):
        if ids is not None:
            raise InputError("token_ids go with a vocabulary vector, not with a map of labels.")
        _require_keys(given, labels, "logits", "label")
        return [given[label] for label in labels]
    if not isinstance(given, list | tuple) and getattr(given, "ndim", None) != 1:
        raise InputError("logits must be a map of labels or the vector of one position.")
    if ids is None and len(given) != len(labels):
        raise InputError(
            f"{len(given)} logits for {len(labels)} labels. A vocabulary vector needs token_ids."
        )
    positions = list(range(len(labels))) if ids is None else _positions(ids, labels, len(given))
    if _is_tensor(given):
        return list(_off_device(given.detach()[positions]))
    return [given[position] for position in positions]


def _positions(ids: Mapping[str, int], labels: list[str], vocabulary: int) -> list[int]:
    _require_keys(ids, labels, "token_ids", "label")
    positions = [ids[label] for label in labels]
    for position in positions:
        whole = isinstance(position, Integral) and not isinstance(position, bool)
        if not whole or not 0 <= position < vocabulary:
            raise InputError(f"a token id must be an integer from 0 to {vocabulary - 1}.")
    if len(set(positions)) < len(positions):
        raise InputError("two labels share a token id.")
    return [int(position) for position in positions]


def _require_keys(given: Any, wanted: list[str], what: str, key: str) -> None:
    if not isinstance(given, Mapping):
        raise InputError(f"{what} must be a mapping by {key}.")
    for missing in (name for name in wanted if name not in given):
        raise InputError(f"{what} lack the {key} {missing!r}.")
    for unexpected in given.keys() - wanted:
        raise InputError(f"{what} have an unexpected {key} {unexpected!r}.")


def _is_tensor(value: Any) -> bool:
    # Whoever holds a tensor has imported torch, so nobody else needs it installed.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _off_device(tensor: Any) -> Any:
    if not tensor.is_floating_point():
        raise InputError("a tensor of logits must be floating-point.")
    return tensor.detach().cpu().float().tolist()


def _finite(value: Any) -> float:
    if _is_tensor(value) and value.ndim == 0:
        value = _off_device(value)
    if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value):
        raise InputError("every selected logit must be a finite number.")
    return float(value)
