"""NeMo Gym's `/ng-sampling/<values|null>` path segment: its values and its place in a path."""

import json
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from math import isfinite
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from typevet.errors import InputError

SAMPLING = "ng-sampling"
NULL = "null"
MAX_VALUE_CHARACTERS = 1024

LIMIT_FIELDS = {
    "/v1/chat/completions": ("max_tokens", "max_completion_tokens"),
    "/v1/responses": ("max_output_tokens",),
    "/v1/messages": ("max_tokens",),
}
"""The generation routes, with the fields that limit their output. The last one is written."""

_ROLLOUT, _AGENT, _CAPTURE, _TRACE = (
    "ng-rollout",
    "ng-agent-instance",
    "training-token-capture",
    "ng-trace",
)
_IN_ORDER = (_ROLLOUT, _AGENT, _CAPTURE, SAMPLING, _TRACE)
_NO_VALUE = ("", ".", "..", "v1", *_IN_ORDER)


class ModelCallSampling(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_output_tokens: int | None = Field(default=None, ge=1, le=2**53 - 1)

    def applied_to(self, body: dict[str, Any], limit_fields: tuple[str, ...]) -> dict[str, Any]:
        """`body` with this temperature and top_p, and a token limit that is never raised."""
        body = body | self.model_dump(include={"temperature", "top_p"}, exclude_none=True)
        if self.max_output_tokens is not None:
            asked = [_whole(body.pop(field, None)) for field in limit_fields]
            body[limit_fields[-1]] = min([self.max_output_tokens, *(n for n in asked if n > 0)])
        return body


def _whole(limit: Any) -> int:
    return int(limit) if type(limit) is int or (type(limit) is float and isfinite(limit)) else 0


def encode_sampling(sampling: ModelCallSampling | None) -> str:
    if sampling is None:
        return NULL
    compact = sampling.model_dump_json(exclude_none=True)
    return urlsafe_b64encode(compact.encode()).decode().rstrip("=")


def decode_sampling(value: str) -> ModelCallSampling | None:
    if value == NULL:
        return None
    if len(value) > MAX_VALUE_CHARACTERS or not re.fullmatch("[A-Za-z0-9_-]+", value):
        raise InputError(
            f"the value must be null, or up to {MAX_VALUE_CHARACTERS:,} characters of base64url "
            "without padding."
        )
    try:
        text = urlsafe_b64decode(value + "=" * (-len(value) % 4)).decode()
        return ModelCallSampling.model_validate(json.loads(text, object_pairs_hook=_once_each))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ascii(problem["loc"][0]) if problem["loc"] else "the value"
        raise InputError(f"{place}: {problem['msg']}.") from None
    except (ValueError, RecursionError):
        raise InputError("the value must decode to a JSON object with no key twice.") from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


@dataclass(frozen=True, slots=True)
class GymPath:
    """A path in its four pieces, each empty or starting with a slash."""

    rollout: str
    segment: str
    trace: str
    api_path: str
    sampling: ModelCallSampling | None = None

    @property
    def limit_fields(self) -> tuple[str, ...]:
        """Empty unless this is a generation route."""
        return LIMIT_FIELDS.get(self.api_path.rstrip("/"), ())


def parse_gym_path(path: str) -> GymPath:
    """A malformed prefix is refused if it names a sampling segment, and else left to the router."""
    steps = path.split("/")[1:]
    try:
        return _parse(steps) if steps and steps[0] in _IN_ORDER else GymPath("", "", "", path)
    except InputError:
        if SAMPLING in steps:
            raise
        return GymPath("", "", "", path)


def split_at_prefix(path: str) -> tuple[str, str]:
    """A URL's path as the server's mount path, and all from its Gym prefix on."""
    found = re.search(f"/({'|'.join(_IN_ORDER)})/|/v1$", path)
    start = found.start() if found else 0
    return path[:start], path[start:]


def _parse(steps: list[str]) -> GymPath:
    found = dict.fromkeys(_IN_ORDER, "")
    for name in _IN_ORDER:
        if steps[:1] != [name] or (name in (_AGENT, _CAPTURE) and not found[_ROLLOUT]):
            continue
        length = 1 if name == _CAPTURE else 2
        if length == 2 and (len(steps) < 2 or steps[1] in _NO_VALUE):
            raise InputError(f"/{name} has no value.")
        found[name], steps = "/" + "/".join(steps[:length]), steps[length:]
    if not steps or not steps[0]:
        raise InputError("no API path follows the prefix.")
    if steps[0] in _IN_ORDER:
        raise InputError(f"/{steps[0]} is repeated or out of order.")
    segment = found[SAMPLING]
    return GymPath(
        rollout=found[_ROLLOUT] + found[_AGENT] + found[_CAPTURE],
        segment=segment,
        trace=found[_TRACE],
        api_path="/" + "/".join(steps),
        sampling=decode_sampling(segment.rpartition("/")[2]) if segment else None,
    )
