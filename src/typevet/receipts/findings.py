"""What a metrics block means, in plain words. A claim is made only where an interval backs it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

type Block = Mapping[str, Any]

_SMALL_ECE, _LARGE_ECE = 0.02, 0.15
_FEWEST_UNITS = 10
_MOST_DIGITS = 6


@dataclass(frozen=True)
class Finding:
    tone: Literal["good", "bad", "unsure"]
    claim: str
    evidence: str

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}"


def findings(block: Block, *, calibratable: bool = True) -> list[Finding]:
    """Whether the judge beats guessing, and whether its miscalibration is real."""
    if not block["rows"]:
        return []
    if block["units"] < _FEWEST_UNITS:
        evidence = (
            f"It takes {_FEWEST_UNITS} labelled rows, duplicates and groups counted once, to say "
            "whether the judge beats guessing or is calibrated."
        )
        return [Finding("unsure", "Too few rows to tell.", evidence)]
    return [_against_guessing(block), _calibration(block, calibratable)]


def _against_guessing(block: Block) -> Finding:
    if block["base_rate_brier"] == 0:
        evidence = "Every row has the same gold label. Add rows with the other labels."
        return Finding("unsure", "No comparison with guessing.", evidence)
    brier, guessed = _apart(block["brier"], block["base_rate_brier"])
    guess = "always giving the labels' base rates" if block["macro_f1"] is not None else "even odds"
    scores = f"Brier is {brier}, against {guessed} for {guess}"
    low, high = block["intervals"]["brier_gain"]
    if low > 0:
        if block["accuracy"] <= block["base_rate_accuracy"]:
            scores += ". Its accuracy is no better than guessing, though"
        return Finding("good", "The judge beats guessing.", f"{scores}.")
    signal = ""
    if _has_signal(block):
        signal = " It does tell the labels apart, so its probabilities are the weak part."
    if high < 0:
        return Finding("bad", "The judge is worse than guessing.", f"{scores}.{signal}")
    evidence = f"{scores}, a gap that chance could explain.{signal}"
    return Finding("unsure", "The judge is not shown to beat guessing.", evidence)


def _has_signal(block: Block) -> bool:
    intervals = block["intervals"]
    name, by_chance = ("auroc", 0.5) if "auroc" in intervals else ("kappa", 0.0)
    return name in intervals and bool(intervals[name][0] > by_chance)


def _calibration(block: Block, calibratable: bool) -> Finding:
    ece, floor = _apart(block["ece"], block["ece_noise_floor"])
    if block["ece"] <= block["ece_noise_floor"] + 1e-12:
        evidence = f"ECE is {ece}, within its noise floor: chance alone gives up to {floor} here."
        if block["ece_noise_floor"] > _LARGE_ECE:
            return Finding(
                "unsure", "No miscalibration shows.", f"{evidence} More rows would tell."
            )
        return Finding("good", "No miscalibration shows.", evidence)
    evidence = f"ECE is {ece}, where chance alone gives up to {floor}."
    if block["ece"] < _SMALL_ECE:
        return Finding("good", "The miscalibration is real but small.", evidence)
    advice = " Try `typevet calibrate`." if calibratable else ""
    return Finding("bad", "The miscalibration is real.", evidence + advice)


def _apart(one: float, other: float) -> tuple[str, str]:
    """With enough digits to show which is larger."""
    shown = ((f"{one:.{n}f}", f"{other:.{n}f}") for n in range(3, _MOST_DIGITS + 1))
    return next((pair for pair in shown if pair[0] != pair[1]), (f"{one:.3f}", f"{other:.3f}"))
