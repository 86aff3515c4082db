"""How to read a file whose columns typevet cannot name by itself: the `[columns]` table."""

from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator


class Columns(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    state: tuple[str, ...] = ()
    """One column is the state; several become one object."""
    gold: str | dict[str, str] | None = None
    """One column, or a column for each question."""
    id: str | None = None
    split: str | None = None
    group: str | None = None
    media: str | None = None
    positive: str | None = None
    """The gold value that means yes."""
    encoding: str | None = None
    sheet: str | None = None

    @field_validator("state", mode="before")
    @classmethod
    def _one_or_several(cls, state: Any) -> Any:
        return (state,) if isinstance(state, str) else state
