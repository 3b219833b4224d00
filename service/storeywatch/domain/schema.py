"""The base of every document that users write, and how its mistakes are reported."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from storeywatch.domain.limits import MAX_CHANNELS, MAX_STOREYS

_MOST_KEYS = 100
"""In any mapping: several times as many as any has."""
_MOST_ITEMS = 10_000
"""In any list: more than the buildings that one receiver could list."""


class Schema(BaseModel):
    """What users write: unknown keys and non-finite numbers are errors."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _not_oversized(cls, fields: Any) -> Any:
        """pydantic builds an error for every bad item before it counts them, at 1 kB each."""
        if isinstance(fields, dict):
            for name, value in [("the document", fields), *fields.items()]:
                if isinstance(value, dict) and len(value) > _MOST_KEYS:
                    raise ValueError(f"{name!s:.100} has {len(value)} keys, most of them unknown")
                if isinstance(value, list) and len(value) > _MOST_ITEMS:
                    most = {"storeys": MAX_STOREYS, "channels": MAX_CHANNELS}.get(name, _MOST_ITEMS)
                    raise ValueError(f"{name!s:.100} has {len(value)} items; at most {most} fit")
        return fields


def refuse(problems: Iterable[tuple[tuple[str | int, ...], str]]) -> None:
    """Reports every problem, each at the key to mend."""
    errors: list[Any] = [
        {"type": "value_error", "loc": place, "input": None, "ctx": {"error": message}}
        for place, message in problems
    ]
    if errors:
        raise ValidationError.from_exception_data("Structure", errors)
