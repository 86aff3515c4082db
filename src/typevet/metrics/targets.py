"""What a threshold or an abstain level is wanted for. A config keeps it for the next refit."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

THRESHOLD_TARGETS = ("min_precision", "min_recall", "miss_cost")


class Targets(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    min_precision: float | None = Field(default=None, gt=0, lt=1)
    min_recall: float | None = Field(default=None, gt=0, lt=1)
    miss_cost: float | None = Field(default=None, gt=0)
    """What a missed yes costs, where a false yes costs 1."""
    max_error: float | None = Field(default=None, gt=0, lt=1)
    """The share of wrong answers among the rows that the judge does not abstain on."""

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        if sum(getattr(self, name) is not None for name in THRESHOLD_TARGETS) > 1:
            raise ValueError("one threshold serves one target: a precision, a recall or a cost")
        return self

    @property
    def for_threshold(self) -> dict[str, float]:
        """The one target that sets the threshold, or nothing."""
        return self.model_dump(include=set(THRESHOLD_TARGETS), exclude_none=True)

    def updated(self, newer: "Targets") -> "Targets":
        """A newer target replaces the one that sets the same level."""
        kept = self.model_dump(exclude=set(THRESHOLD_TARGETS) if newer.for_threshold else None)
        return Targets(**kept | newer.model_dump(exclude_none=True))
