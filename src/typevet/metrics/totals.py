"""Every figure as a function of sums over rows, so that one formula gives it and its interval."""

from dataclasses import dataclass

import numpy as np

from typevet.metrics import scores
from typevet.metrics.scores import ECE_BINS, Floats, Ints, ratio

type Totals = dict[str, Floats]
"""Each has one entry, or one row of entries, for each block of rows or each resample."""


@dataclass(frozen=True)
class Sample:
    probabilities: Floats
    gold: Ints
    kind: str
    threshold: float
    sizes: Ints | None
    """Each row's number of labels, when rows do not share their labels."""

    def totals(self, blocks: Ints) -> Totals:
        probabilities, gold = self.probabilities, self.gold
        count, width = int(blocks.max()) + 1, probabilities.shape[1]

        def total(values: Floats | scores.Flags | None) -> Floats:
            return np.asarray(np.bincount(blocks, values, count), dtype=np.float64)

        def by(columns: Ints, size: int, values: Floats | scores.Flags | None = None) -> Floats:
            cells = np.bincount(blocks * size + columns, values, count * size)
            return np.asarray(cells, dtype=np.float64).reshape(count, size)

        chosen = scores.predicted(probabilities, self.kind, self.threshold)
        stated, happened = scores.forecasts(probabilities, gold, self.kind)
        totals = {
            "rows": total(None),
            "accuracy": total(chosen == gold),
            "brier": total(scores.row_brier(probabilities, gold)),
            "log_loss": total(scores.row_log_loss(probabilities, gold)),
            "gaps": by(scores.ece_bin(stated), ECE_BINS, stated - happened),
        }
        if self.sizes is None:
            totals["gold"], totals["chosen"] = by(gold, width), by(chosen, width)
            totals["hits"] = by(gold, width, chosen == gold)
        else:
            totals["even_odds"] = total(1 / self.sizes)
        if self.kind == "noul":
            totals["placed"] = by(gold, 2, scores.placements(stated, happened))
            totals["ranked"] = totals["gold"].copy()
        if self.kind == "score":
            totals["mae"] = total(scores.row_absolute_error(probabilities, gold))
            totals["rps"] = total(scores.row_rps(probabilities, gold, self.sizes))
            totals["squared_levels"] = total((chosen - gold) ** 2.0)
        return totals

    def imagined_totals(self) -> Totals:
        """Two rows that keep an interval open when the sample happens to hold no mistake.

        Both have the answer of median confidence: one is right, and one is as wrong as it can be.
        """
        row = np.argsort(self.probabilities.max(axis=1), kind="stable")[len(self.gold) // 2]
        twice = self.probabilities[[row, row]]
        sizes = None if self.sizes is None else self.sizes[[row, row]]
        right = int(scores.predicted(twice, self.kind, self.threshold)[0])
        others = [at for at in range(len(twice[0]) if sizes is None else sizes[0]) if at != right]
        gold = np.array([right, min(others, key=lambda at: twice[0, at])])
        totals = Sample(twice, gold, self.kind, self.threshold, sizes).totals(np.arange(2))
        if self.kind == "noul":  # the rarer class decides how sure a ranking is
            rarer = np.eye(2)[int(self.gold.mean() < 0.5)]
            totals["ranked"], totals["placed"] = np.outer([1, 1], rarer), np.outer([1, 0], rarer)
        return totals


def on_the_rarest_label(imagined: Totals, seen: Totals) -> Totals:
    """The imagined rows for kappa and F1, which the rarest label decides.

    The right row has that label. The wrong row confuses it with the commonest, half each way.
    """
    gold, unused = seen["gold"], seen["gold"] + seen["chosen"] == 0
    common, *others = np.lexsort((-gold, unused))
    rare = others[max(0, int((~unused).sum()) - 2)]
    hit, other = np.eye(len(gold))[[rare, common]]
    both = np.array([hit, (hit + other) / 2])
    moved = {"gold": both, "chosen": both, "hits": np.outer([1, 0], hit)}
    return imagined | moved | {"squared_levels": np.array([0.0, (rare - common) ** 2])}


def figures(totals: Totals, seen: Totals) -> dict[str, Floats]:
    """NaN where undefined. `seen` is the sample's own totals, and `totals` those or resamples."""
    rows = totals["rows"]
    means = ("accuracy", "brier", "log_loss", "mae", "rps")
    found = {name: totals[name] / rows for name in means if name in totals}
    found["ece"] = np.abs(totals["gaps"]).sum(axis=-1) / rows
    if "gold" in totals:
        found |= _label_figures(totals, seen)
    else:
        found["base_rate_accuracy"] = totals["even_odds"] / rows
        found["base_rate_brier"] = (1 - found["base_rate_accuracy"]) / 2
    found["brier_gain"] = found["base_rate_brier"] - found["brier"]
    if "placed" in totals:  # to first order, each class moves the AUROC by its mean placement
        moved = ratio(totals["placed"], totals["ranked"]).sum(axis=-1)
        found["auroc"] = moved - ratio(seen["placed"], seen["ranked"]).mean()
    return found


def _label_figures(totals: Totals, seen: Totals) -> dict[str, Floats]:
    rows, gold, chosen = totals["rows"], totals["gold"], totals["chosen"]
    rates = gold / np.expand_dims(rows, -1)
    # The guess stays at the sample's rates. Refitted to each resample, it would beat a judge that
    # gives the true rates every time.
    guess = seen["gold"] / seen["rows"]
    used = seen["gold"] + seen["chosen"] > 0
    found = {
        "macro_f1": ratio(2 * totals["hits"], gold + chosen)[..., used].mean(axis=-1),
        "base_rate_accuracy": rates.max(axis=-1),
        "base_rate_brier": (1 - (guess * (2 * rates - guess)).sum(axis=-1)) / 2,
    }
    costs = {"kappa": rows - totals["accuracy"], "weighted_kappa": totals.get("squared_levels")}
    for name, cost in costs.items():
        if cost is not None:
            weights = scores.disagreement_costs(len(used), weighted=name != "kappa")
            found[name] = scores.kappa_of_totals(cost, chosen, gold, weights)
    return found
