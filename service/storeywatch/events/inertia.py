"""Storey and base shears, from the floors' masses and accelerations."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from storeywatch.domain.event import BaseShear
from storeywatch.domain.structure import Direction
from storeywatch.domain.units import GRAVITY
from storeywatch.events.floors import Floors, Weights
from storeywatch.events.traces import acceleration_of
from storeywatch_models.signals.arrays import FloatArray


class Inertia:
    """The mass that moves in one direction. Floors without sensors are interpolated."""

    def __init__(self, floors: Floors, direction: Direction, rate: float) -> None:
        self.floors, self.direction, self._rate = floors, direction, rate
        self.masses = np.array([storey.mass or 1.0 for storey in floors.structure.storeys])
        """(floor,), kg; ones if the structure gives none."""
        signals = floors.signals
        self.levels = [one for one in floors.levels[direction] if signals.known(floors.at(one))]
        self._gaps = [np.isnan(signals.motion(floors.at(level))) for level in self.levels]
        self._points: dict[float | None, FloatArray] = {}

    def _at(self, position: float | None) -> FloatArray:
        """(level, weight)."""
        if position not in self._points:
            self._points[position] = np.array(
                [self.floors.at(one, position) for one in self.levels]
            )
        return self._points[position]

    def _shares(self, storey: int, places: Sequence[int], loads: FloatArray) -> FloatArray:
        """(level,): `loads`, (floor,), from `storey` up, shared among the levels at `places`."""
        numbers = [self.levels[place].number for place in places]
        between = np.interp(np.arange(storey, len(loads) + 1), numbers, range(len(numbers)))
        shares = np.zeros(len(self.levels))
        for side, part in ((np.floor, 1 - between % 1), (np.ceil, between % 1)):
            np.add.at(
                shares, np.take(places, side(between).astype(int)), part * loads[storey - 1 :]
            )
        return shares

    def carried(self, storey: int, position: float | None, span: slice) -> FloatArray | None:
        """The absolute displacement, (time,), m, of the centre of what a storey carries."""
        places = [
            place
            for place, level in enumerate(self.levels)
            if level.number >= storey and not self._gaps[place][span].any()
        ]
        if not places:
            return None
        shares = self._shares(storey, places, self.masses)
        return self.floors.signals.motion(shares / shares.sum() @ self._at(position))[span]

    def gives_force(self, weights: Weights) -> bool:
        """Differentiated twice, a displacement is mostly noise."""
        used = self.floors.signals.used(weights)
        return bool(used) and all(channel.quantity != "displacement" for channel in used)

    def is_measured(self, storey: int) -> bool:
        """Whether every floor that the storey carries gives its own force."""
        above = [place for place in self._sound if self.levels[place].number >= storey]
        return len(above) == len(self.masses) - storey + 1

    def moment(self, storey: int, loads: FloatArray | None = None) -> Weights:
        """Σ mass × displacement from `storey` up, or with other `loads`, (floor,), for masses."""
        shares = self._shares(storey, self._sound, self.masses if loads is None else loads)
        return np.asarray(shares @ self._at(None))

    def twisting(self, storey: int) -> Weights:
        """Σ mass × twist from `storey` up."""
        twists = np.array([self.floors.twist(level) for level in self.levels])
        return np.asarray(self._shares(storey, self._sound, self.masses) @ twists)

    @cached_property
    def _sound(self) -> list[int]:
        fewest = min((level.missed for level in self.levels if level.number), default=0)
        return [
            place
            for place, level in enumerate(self.levels)
            if level.missed <= fewest and self.gives_force(self.floors.at(level))
        ]

    def force(self, moment: Weights) -> FloatArray:
        """(time,), N: the inertia force of a `moment`, with the sign of the drift it causes."""
        return -acceleration_of(self.floors.signals.motion(moment), self._rate)

    def base_shear(self, whole: bool) -> BaseShear | None:
        """`whole` if the record holds all of the shaking."""
        numbers = [self.levels[place].number for place in self._sound]
        if not any(numbers) or (numbers[0] > 1 and len(numbers) < 2):
            return None
        shear = np.abs(self.force(self.moment(1)))
        if np.isnan(shear).all():
            return None
        peak, weighed = float(np.nanmax(shear)), self.floors.structure.storeys[0].mass
        return BaseShear(
            direction=self.direction,
            ratio=peak / (GRAVITY * self.masses.sum()),
            force=peak if weighed else None,
            estimated=not self.is_measured(1),
            at_least=bool(self.floors.signals.missed(shear)) or not whole,
        )
