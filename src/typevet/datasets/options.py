"""How to read a file whose columns typevet cannot name by itself: the `[columns]` table."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class Columns(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )

    state: tuple[str, ...] = ()
    """One column is the state; several become one object."""
    gold: str | dict[str, str] | None = None
    """One column, or a column for each question. Here and below, "" means that there is none."""
    id: str | None = None
    split: str | None = None
    group: str | None = None
    media: str | None = None
    probability: str | None = None
    """The column that the recorded backend reads."""
    positive: str | dict[str, str] | None = None
    """The gold value that means yes, or that value for each question."""
    negative: tuple[str, ...] = ()
    """The gold values that mean no. Needed when there are several."""
    first_level: int | None = None
    """The number that gold gives to the lowest level of a Score."""
    encoding: str | None = None
    sheet: str | None = None
    header: bool = True
    """Without one, the columns are called "column 1", "column 2" and so on."""
    delimiter: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    quotes: bool | None = None
    """False for a table in which a quotation mark is an ordinary character."""
    overflow: Literal["join", "ignore"] | None = None
    """What to do with cells to the right of the last named column."""
    trusted: tuple[str, ...] = ()
    """Fields that may stay in the state although they tell the gold."""

    @field_validator("state", "negative", "trusted", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else (value,)

    @field_validator("positive", mode="before")
    @classmethod
    def _spell_out(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool) else value
