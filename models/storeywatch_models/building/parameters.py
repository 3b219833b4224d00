"""Unknowns of a fit: each changes some of the model's physical quantities together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from storeywatch_models.building.model import BENDING, SHEAR, Building
from storeywatch_models.signals.arrays import FloatArray, IntArray

COLUMNS = (SHEAR, BENDING)


@dataclass(frozen=True, eq=False)
class Parameter:
    places: IntArray
    """In the model's vector of changes."""
    spread: float
    """Its standard deviation before the evidence, about zero."""
    weights: FloatArray | float = 1.0
    """What a unit of it adds at each of `places`."""
    heavy_tailed: bool = False
    """Whether values many times the spread do occur."""


def springs_of(
    building: Building,
    direction: int | None = None,
    levels: Iterable[int] | None = None,
    kinds: Sequence[int] | None = None,
    side: int | None = None,
) -> IntArray:
    """(line, kind, level): the places of some springs. None stands for all."""
    directions, sides = building.geometry.lines.T
    chosen = np.ones(len(sides), dtype=bool) if direction is None else directions == direction
    places = building.places.springs[chosen if side is None else chosen & (sides == side)]
    places = places if kinds is None else places[:, list(kinds)]
    return np.asarray(places if levels is None else places[:, :, list(levels)])


def loading(parameters: Sequence[Parameter], size: int) -> sparse.csr_array:
    """(parameter, change): what a unit of each parameter does to the model."""
    ends = np.cumsum([0, *(one.places.size for one in parameters)])
    places, weights = np.empty(ends[-1], dtype=np.int64), np.empty(ends[-1])
    for one, first, last in zip(parameters, ends, ends[1:], strict=False):
        places[first:last] = one.places.ravel()
        weights[first:last].reshape(one.places.shape)[...] = one.weights
    return sparse.csr_array((weights, places, ends), shape=(len(parameters), size))
