"""What is known of a building before it is measured, and the models that start from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from storeywatch_models.building.model import (
    BEAM,
    BENDING,
    CHORD,
    SHEAR,
    Building,
    Geometry,
    Sensors,
)
from storeywatch_models.signals.arrays import BoolArray, FloatArray

RIGID = 1e5
"""Times a storey's stiffness: a spring that does not give."""
_LINE_SHARES = np.array([0.4, 0.2, 0.4])
"""Of a direction's stiffness, from one edge to the other: frames stand mostly on the perimeter."""
_ISOLATOR = 0.05
"""A first guess at an isolation layer's stiffness, against a storey's."""
_APART = 1 + 1e-6
"""By which y is made stiffer than x, as two modes of one frequency have no shapes of their own."""


@dataclass(frozen=True)
class Sketch:
    geometry: Geometry
    mass: FloatArray
    """(storey,), kg."""
    mass_given: bool
    stiffness: Mapping[int, FloatArray]
    """(storey,), N/m, as designed, for the directions that have it."""
    isolated: BoolArray
    """(storey,): whether it is an isolation layer."""
    sensors: Sensors
    placed: BoolArray
    """(channel,): whether its lever arm is known."""

    def columns(self, direction: int, taper: float) -> FloatArray:
        """(storey,): stiffness on any scale, whose logarithm falls by `taper` up to the roof."""
        guess = np.where(self.isolated, _ISOLATOR, self.geometry.heights**-2)
        guess[self.isolated] *= np.median(self.geometry.heights) ** -2
        fall = np.exp(-taper * np.linspace(0, 1, len(guess)))
        return np.asarray(self.stiffness.get(direction, guess) * fall)

    def building(self, springs: Mapping[int, FloatArray]) -> Building:
        """With each direction's `springs`, (kind, level), shared among its lines."""
        geometry = replace(self.geometry, chords=all(len(one) > CHORD for one in springs.values()))
        shares = _LINE_SHARES if geometry.plan else np.ones(1)
        lines = [shares[:, None, None] * springs[d] * _APART**d for d in geometry.directions]
        gyration = float(np.hypot(*geometry.plan) / np.sqrt(12)) if geometry.plan else 1.0
        mass = np.append(self.mass[0], self.mass)
        return Building(geometry, np.concatenate(lines), mass, gyration, self.sensors)

    def shear_building(self) -> Building:
        """As designed, on rock."""
        heights = self.geometry.heights
        return self.building(
            {d: frame(heights, self.stiffness[d]) for d in self.geometry.directions}
        )


def frame(
    heights: FloatArray,
    columns: FloatArray,
    beams: float = RIGID,
    bending: float = 1.0,
    chords: float | None = None,
) -> FloatArray:
    """The springs, (kind, level), of storeys with `columns` of that fixed-end stiffness.

    `beams` is their EI/L against the columns'. `bending` is 1 for a slender column, and greater
    for a wall so deep that it also shears. `chords` is a sixth of the square of the frame's width
    over a column's; with None, the columns do not stretch.
    """
    springs = np.ones((CHORD + bool(chords), len(columns) + 1))
    springs[SHEAR] = np.append(RIGID * columns[0], columns)
    springs[BENDING, 1:] = bending * columns * heights**2 / 12
    springs[BEAM, 1:] = beams * columns * heights**2
    springs[BEAM, 0] = RIGID * columns[0] * heights.sum() ** 2
    if chords:
        springs[CHORD, 1:] = chords * columns * heights**2
    return springs
