"""The figures of one question with their 95% intervals: a receipt's metrics block."""

from typing import Any

import numpy as np

from typevet.metrics.resampling import block_weights, blocks_of, ece_noise_floor
from typevet.metrics.scores import Floats, Ints, forecasts, predicted, probability_of
from typevet.metrics.totals import Sample, Totals, figures, on_the_rarest_label

_COMMON = ("accuracy", "brier", "ece", "kappa", "log_loss", "macro_f1")
FIGURES = {
    "noul": (*_COMMON, "auroc"),
    "choice": _COMMON,
    "score": (*_COMMON, "mae", "rps", "weighted_kappa"),
}
_BY_LABEL = ("kappa", "weighted_kappa", "macro_f1")
_YARDSTICKS = ("base_rate_accuracy", "base_rate_brier", "brier_gain", "ece_noise_floor")
_WHY_UNDEFINED = {
    "kappa": "gold and answers are all one label",
    "weighted_kappa": "gold and answers are all one level",
    "auroc": "gold is all one label",
}


def summarise(
    probabilities: Floats,
    gold: Ints,
    *,
    kind: str,
    threshold: float = 0.5,
    units: Ints | None = None,
    sizes: Ints | None = None,
    abstain_below: float | None = None,
) -> dict[str, Any]:
    """An undefined figure is None, with its reason under `undefined`.

    Rows that share a value in `units` count as one in intervals. Give `sizes`, each row's
    number of labels, when rows do not share their labels.
    """
    names = (*FIGURES[kind], *_YARDSTICKS)
    if not len(gold):
        reasons = dict.fromkeys(names, "no labelled row counts")
        return {
            "rows": 0,
            "units": 0,
            **dict.fromkeys(names),
            "intervals": {},
            "undefined": reasons,
        }
    probabilities, gold = (
        np.ascontiguousarray(probabilities, np.float64),
        np.asarray(gold, np.int64),
    )
    order = _canonical_order(probabilities, gold)
    probabilities, gold = probabilities[order], gold[order]  # so row order cannot move a draw
    units = np.arange(len(gold)) if units is None else _numbered(np.asarray(units)[order])
    sample = Sample(probabilities, gold, kind, threshold, None if sizes is None else sizes[order])

    by_block = sample.totals(blocks_of(units))
    seen = {name: values.sum(axis=0) for name, values in by_block.items()}
    found = {name: float(value) for name, value in figures(seen, seen).items() if value == value}
    found["ece_noise_floor"] = ece_noise_floor(*forecasts(probabilities, gold, kind), units)
    count = int(units.max()) + 1
    block: dict[str, Any] = {"rows": len(gold), "units": count}
    block |= {name: found.get(name) for name in names}
    block["intervals"] = _intervals(sample, by_block, seen, found, count) if count > 1 else {}
    block["undefined"] = {
        name: _WHY_UNDEFINED[name] if sizes is None else "the rows have different labels"
        for name in names
        if name not in found
    }
    if abstain_below is not None:
        _add_abstentions(block, sample, abstain_below)
    return block


def _canonical_order(probabilities: Floats, gold: Ints) -> Ints:
    keys = [gold, probabilities[:, 0], probability_of(probabilities, gold)]
    if (width := probabilities.shape[1]) > 2:  # an exact hash of the other columns breaks ties
        bits = (probabilities + 0.0).view(np.uint64)
        odd = np.arange(1, 2 * width, 2, dtype=np.uint64) ** np.uint64(7)
        keys.insert(0, (bits ^ (bits >> np.uint64(32))) @ odd)
    return np.asarray(np.lexsort(keys), dtype=np.int64)


def _numbered(units: Ints) -> Ints:
    """From zero, in order of first appearance."""
    _, first, position = np.unique(units, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[position]


def _intervals(
    sample: Sample, by_block: Totals, seen: Totals, found: dict[str, float], units: int
) -> dict[str, list[float]]:
    weights = block_weights(len(by_block["rows"]), len(sample.gold) / units)
    real, imagined = weighed(weights[:, :-2], by_block), sample.imagined_totals()

    def with_imagined(rows: Totals) -> Totals:
        return {name: values + weights[:, -2:] @ rows[name] for name, values in real.items()}

    resampled = with_imagined(imagined)
    draws = figures(resampled, seen)
    if sample.sizes is None:
        by_label = figures(with_imagined(on_the_rarest_label(imagined, seen)), seen)
        draws |= {name: by_label[name] for name in _BY_LABEL if name in by_label}
    intervals = {}
    for name in (*FIGURES[sample.kind], "brier_gain"):
        if name in found:
            low, high = np.quantile(draws[name], [0.025, 0.975]).tolist()
            if name == "ece":  # noise only ever adds to ECE, so the truth may lie under every draw
                noise = resampled["gaps"] / resampled["rows"][:, None] - seen["gaps"] / seen["rows"]
                low = max(0.0, found[name] - float(np.quantile(np.abs(noise).sum(axis=1), 0.95)))
            if name == "macro_f1":  # runs low on few rows a label, and its draws as much again
                high = min(1.0, high + 2 * max(0.0, found[name] - float(draws[name].mean())))
            if name == "auroc":
                low, high = max(low, 0.0), min(high, 1.0)
            intervals[name] = [min(low, found[name]), max(high, found[name])]
    return intervals


def weighed(weights: Floats, by_block: Totals) -> Totals:
    """In one product, because each wakes the BLAS threads, which is slow on a busy machine."""
    parts = list(by_block.values())
    ends = np.cumsum([part[0].size for part in parts])
    products = np.hsplit(weights @ np.column_stack(parts), ends[:-1])
    pairs = zip(by_block, parts, products, strict=True)
    return {name: product.reshape(-1, *part.shape[1:]) for name, part, product in pairs}


def _add_abstentions(block: dict[str, Any], sample: Sample, abstain_below: float) -> None:
    chosen = predicted(sample.probabilities, sample.kind, sample.threshold)
    answered = probability_of(sample.probabilities, chosen) >= abstain_below
    block["abstained"] = int((~answered).sum())
    block["coverage"] = float(answered.mean())
    if answered.any():
        block["answered_accuracy"] = float((chosen == sample.gold)[answered].mean())
    else:
        block["answered_accuracy"] = None
        block["undefined"]["answered_accuracy"] = "the judge abstained on every row"
