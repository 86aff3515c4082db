"""A decision among fixed values, written by hand or compiled from a JSON Schema."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from typevet.errors import InputError
from typevet.questions.types import MAX_OPTIONS

_DEEPEST_SCHEMA = 32
_NARROWING = frozenset(
    [
        "not",
        "if",
        "pattern",
        "format",
        "minLength",
        "maxLength",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
    ]
)
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "null": (type(None),),
}
_WHOLE_TYPES: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}


class DecisionExecutionError(InputError):
    """A decision, or its candidates, that cannot be scored as asked."""


class SchemaError(DecisionExecutionError):
    """A JSON Schema that is not one categorical property."""


@dataclass(frozen=True)
class Decision:
    name: str
    question: str
    choices: tuple[Any, ...]
    """Strings, numbers, booleans or None."""
    permutations: int = 1

    def __post_init__(self) -> None:
        if isinstance(self.choices, str) or not 2 <= len(self.choices) <= MAX_OPTIONS:
            raise DecisionExecutionError(f"A decision has 2 to {MAX_OPTIONS} choices.")
        if not all(isinstance(c, str | int | float | None) for c in self.choices):
            raise DecisionExecutionError("A choice is a string, a number, a boolean or None.")
        if len(set(self.labels)) < len(self.choices):
            raise DecisionExecutionError("Two choices read the same.")

    @property
    def labels(self) -> tuple[str, ...]:
        """The choices as the model reads them."""
        return tuple(c if isinstance(c, str) else json.dumps(c) for c in self.choices)


def compile_decision(schema: Mapping[str, Any]) -> Decision:
    """From an object schema with one property, as pydantic writes for an enum or a bool."""
    properties = schema.get("properties") if isinstance(schema, Mapping) else None
    if not isinstance(properties, Mapping) or len(properties) != 1:
        raise SchemaError("The schema must be an object with exactly one property.")
    ((name, field),) = properties.items()
    try:
        values = _values(field, schema, 0)
        choices = tuple({json.dumps(value): value for value in values}.values())
        described = [field, _target(field["$ref"], schema) if "$ref" in field else {}, schema]
    except (LookupError, TypeError, AttributeError):
        raise SchemaError(f"The property {name!r} is not a valid JSON Schema.") from None
    question = next((str(at["description"]) for at in described if at.get("description")), name)
    try:
        return Decision(name, question, choices)
    except DecisionExecutionError as error:
        raise SchemaError(f"The property {name!r}: {error}") from None


def _values(field: Mapping[str, Any], root: Mapping[str, Any], depth: int) -> list[Any]:
    if depth > _DEEPEST_SCHEMA:
        raise SchemaError("The schema refers to itself, or is nested too deeply.")
    for keyword in sorted(_NARROWING & field.keys()):
        raise SchemaError(f"A decision cannot honour {keyword!r}. List the values in an enum.")
    declared = field.get("type", [])
    types = [declared] if isinstance(declared, str) else declared
    if "enum" in field or "const" in field:
        values = field["enum"] if "enum" in field else [field["const"]]
        if not isinstance(values, list | tuple):
            raise SchemaError("An enum is a list of values.")
    elif "$ref" in field:
        values = _values(_target(field["$ref"], root), root, depth + 1)
    elif branches := field.get("anyOf") or field.get("oneOf"):
        values = [value for branch in branches for value in _values(branch, root, depth + 1)]
    elif types and set(types) <= _WHOLE_TYPES.keys():
        values = [value for name in types for value in _WHOLE_TYPES[name]]
    else:
        raise SchemaError("The property is not categorical. Give it an enum, or the type boolean.")
    return [v for v in values if not types or any(type(v) in _TYPES[name] for name in types)]


def _target(reference: str, root: Any) -> Any:
    if not reference.startswith("#/"):
        raise SchemaError("A $ref must point into the same schema.")
    for step in reference.split("/")[1:]:
        root = root[step.replace("~1", "/").replace("~0", "~")]
    return root
