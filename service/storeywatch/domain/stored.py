"""The base of everything that a baseline file holds."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from storeywatch_models.signals.arrays import FloatArray


def _finite_array(value: object) -> FloatArray:
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, OverflowError) as error:
        raise ValueError("expected an array of numbers") from error
    if not np.isfinite(array).all():
        raise ValueError("expected finite numbers")
    return array


Array = Annotated[FloatArray, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]
"""An array that JSON holds as nested lists. An empty one loses its shape there."""


class Stored(BaseModel):
    """A baseline may be uploaded, and compiled kernels check no bounds: validate every shape."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def fields(self) -> dict[str, Any]:
        """The declared fields. `dict(self)` also holds each cached property that has been read."""
        return {name: getattr(self, name) for name in type(self).model_fields}

    def __eq__(self, other: object) -> bool:
        """By content, as arrays have no single truth value."""
        return type(other) is type(self) and self.model_dump() == other.model_dump()
