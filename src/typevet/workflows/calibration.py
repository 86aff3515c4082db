"""What `calibrate_rows` found, and the config that comes out of it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from typevet.config.model import Config, Tuning
from typevet.errors import TypevetError
from typevet.metrics.tuning import Check, Fit, Recipe

_RATE_OF_TARGET = {"min_precision": "precision", "min_recall": "recall", "max_error": "error"}


class CalibrationError(TypevetError):
    """The rows do not support the fit, so there is no config to deploy."""

    exit_code = 3


@dataclass(frozen=True)
class QuestionCalibration:
    kind: str
    recipe: Recipe
    fit: Fit
    check: Check
    tuning: Tuning
    """As it goes into the config."""
    fitted_rows: int
    cross_fitted: bool
    """Whether `check` is of the fitting rows, fold by fold, and not of held-out rows."""
    notes: list[str]

    @property
    def method(self) -> str:
        return self.fit.calibrator.method if self.fit.calibrator else "none"

    @property
    def problems(self) -> list[str]:
        """A sentence for each reason not to deploy this."""
        found = []
        for target, wanted in self.recipe.targets.model_dump(exclude_none=True).items():
            name = _RATE_OF_TARGET.get(target, "")
            rate, flag = self.check.rates.get(name), f"--{target.replace('_', '-')}"
            if target in self.fit.levels.unreachable:
                nearest = self.fit.levels.unreachable[target]
                found.append(
                    f"{self.fitted_rows:,} rows cannot prove {flag} {wanted:g}. "
                    + (f"They prove {nearest:g}; more" if nearest else "More")
                    + " rows or a better judge may get there."
                )
            elif rate and (rate.low > wanted if name == "error" else rate.high < wanted):
                found.append(
                    f"The rows that check the fit refute {flag} {wanted:g}: their {name} is "
                    f"{rate.value:.3f}. See whether they come from another source than the rest."
                )
        if self.recipe.method == "auto" and self.fit.calibrator and self.check.loss_change[1] > 0:
            found.append(
                f"{self.method.capitalize()} calibration makes the rows that check it worse. See "
                "whether they come from another source than the rest, or choose with --method."
            )
        return found

    def to_dict(self) -> dict[str, Any]:
        change, *interval = self.check.loss_change
        return {
            "method": self.method,
            **self.tuning.model_dump(exclude={"fitted", "text_parts"}, exclude_none=True),
            "fitted_rows": self.fitted_rows,
            "cross_validated_loss": self.fit.losses,
            "checked_on": "folds" if self.cross_fitted else "held_out",
            "before": self.check.before,
            "after": self.check.after,
            "loss_change": {"value": change, "interval": interval},
            "rates": {name: asdict(rate) for name, rate in self.check.rates.items()},
            "unreachable": self.fit.levels.unreachable,
            "problems": self.problems,
            "notes": self.notes,
        }


@dataclass(frozen=True)
class Calibration:
    questions: dict[str, QuestionCalibration]
    judge: dict[str, Any]
    """The identity of the judge that the numbers are bound to."""
    judge_from_config: bool
    """False when flags or variables chose a judge that the config alone would not."""
    original: Config

    def __getitem__(self, name: str) -> QuestionCalibration:
        return self.questions[name]

    @property
    def problems(self) -> list[str]:
        found = self.questions.items()
        return [f"{name}: {problem}" for name, result in found for problem in result.problems]

    @property
    def config(self) -> Config:
        """For `Judge` or `save_config`. Raises `CalibrationError` while there are `problems`."""
        if self.problems:
            raise CalibrationError(" ".join(self.problems))
        tunings = {name: result.tuning for name, result in self.questions.items()}
        return replace(self.original, tunings={**self.original.tunings, **tunings})

    def to_dict(self) -> dict[str, Any]:
        questions = {name: result.to_dict() for name, result in self.questions.items()}
        return {"judge": self.judge, "questions": questions}
