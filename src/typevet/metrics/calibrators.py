"""A fitted calibrator as plain numbers, and how to apply it. Fitting lives in `fitting`."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SMALLEST_PROBABILITY = 1e-300
"""Only keeps the logarithm finite: confident judges carry their signal far out in the tails."""

type Method = Literal["temperature", "platt", "isotonic"]


class Calibrator(BaseModel):
    """`temperature` and `platt` act on log-probabilities, `isotonic` on probabilities."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    method: Method
    temperature: float | None = Field(default=None, gt=0)
    slope: float | None = None
    biases: list[float] | None = None
    """One for each label."""
    floor: float | None = Field(default=None, gt=0, lt=1)
    """The least that a probability is read as, for a judge that rounds some to exactly 0."""
    knots: list[list[float]] | None = None
    """Rising probabilities: one list for a Noul's P(true), else one for each label."""
    values: list[list[float]] | None = None
    """What each knot becomes."""

    @model_validator(mode="after")
    def _has_its_numbers(self) -> Self:
        wanted = {
            "temperature": {"temperature"},
            "platt": {"slope", "biases"},
            "isotonic": {"knots", "values"},
        }[self.method]
        if set(self.model_dump(exclude_none=True, exclude={"floor"})) != {"method", *wanted}:
            raise ValueError(f"a {self.method} calibrator has {' and '.join(sorted(wanted))} only")
        for knots, values in zip(self.knots or [], self.values or [], strict=True):
            in_range = all(0 <= value <= 1 for value in values)
            if not knots or len(knots) != len(values) or knots != sorted(knots) or not in_range:
                raise ValueError("each rising list of knots needs as many values, from 0 to 1")
        return self

    def fits(self, labels: int) -> bool:
        if self.knots is not None:
            return len(self.knots) == labels or (len(self.knots), labels) == (1, 2)
        return self.biases is None or len(self.biases) == labels

    def apply(self, probabilities: "NDArray[np.float64]") -> "NDArray[np.float64]":
        """Rows by labels in, the same shape out."""
        import numpy as np

        if self.knots is not None and self.values is not None:
            columns = probabilities.T[-len(self.knots) :]
            curves = zip(columns, self.knots, self.values, strict=True)
            weights = np.column_stack([np.interp(*curve) for curve in curves])
            if len(self.knots) == 1:
                return np.column_stack([1 - weights[:, 0], weights[:, 0]])
            weights = np.where(weights.sum(axis=1, keepdims=True) > 0, weights, probabilities)
        else:
            logits = np.log(np.maximum(probabilities, self.floor or SMALLEST_PROBABILITY))
            if self.temperature is not None:
                logits = logits / self.temperature
            else:
                logits = logits * np.asarray(self.slope) + np.asarray(self.biases)
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
