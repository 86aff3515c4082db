"""Which judge to open, and how to reach it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class SharedSettings(BaseModel):
    """The `[judge]` table: what a config that anyone may have written is allowed to choose."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    backend: str | None = None
    """Unset means `embedded`, or whatever answers at `url`."""
    model: str | None = None
    revision: str | None = None
    url: tuple[str, ...] = ()
    """One server, or several replicas of one model."""
    format: str | None = None
    orders: int = Field(default=1, ge=1, le=255)
    precision: Literal["float32", "bfloat16", "float16", "int8"] = "float32"
    device: str = "auto"
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    timeout: float = Field(default=120.0, gt=0)

    @field_validator("url", mode="before")
    @classmethod
    def _split_urls(cls, url: Any) -> Any:
        return url.split() if isinstance(url, str) else url


class JudgeSettings(SharedSettings):
    """Adds what only the user may choose, by flag, variable or argument."""

    key_env: str | None = None
    """The variable that holds the key for `url`."""
    url_from_config: bool = False
    """Such a URL gets no key unless the user paired the two."""
    gym: bool = False
    """The server is a NeMo Gym model server, so judgment calls carry the `null` segment."""
    ray: str | None = None
    cache: bool = True
