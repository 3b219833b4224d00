"""The healthy modes, and what the building model says that a change would make of them.

The model is trusted only for how modes change. What it gets wrong of the healthy modes is carried
over as an offset, so a healthy building reads as unchanged however rough the model is.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray, IntArray

_MOST_MODES = 8
"""For each degree of freedom of a floor. Higher modes bend the floors, which the model lacks."""
_VISIBLE = 0.05
"""Of a shape's length. Sensors that see less of a mode seldom identify it."""
_ROUNDING = 1e-9
_ALONG = 0.25
"""Share of one mode's energy that must lie along a direction for the modes to tell of it."""


@dataclass(frozen=True)
class Expectation:
    """The modes that are looked for."""

    dynamics: Dynamics
    """The model as it was when `modes` were measured."""
    modes: Sequence[Mode]
    numbers: IntArray
    """(mode,): which of the model's each is; −1 for one that the model lacks."""

    @cached_property
    def modelled(self) -> IntArray:
        return np.flatnonzero(self.numbers >= 0)

    @cached_property
    def scales(self) -> FloatArray:
        """(modelled,): what brings the model's shape nearest to the measured one."""
        own = self.dynamics.shapes[self.numbers[self.modelled]]
        sign = np.where(np.sum(own * self.shapes[self.modelled], axis=1) < 0, -1.0, 1.0)
        return np.asarray(sign / (np.linalg.norm(own, axis=1) + np.finfo(float).tiny))

    @cached_property
    def frequencies(self) -> FloatArray:
        return np.array([mode.frequency for mode in self.modes])

    @cached_property
    def shapes(self) -> FloatArray:
        return np.array([mode.shape for mode in self.modes])

    @classmethod
    def of_model(cls, dynamics: Dynamics, damping: float, highest: float = np.inf) -> Self:
        """The model's own modes below `highest` Hz, as far as its sensors see them."""
        lengths = np.linalg.norm(dynamics.shapes, axis=1)
        count = min(_MOST_MODES * len(dynamics.inertia), dynamics.vectors[:, 1:, 0].size)
        seen = (lengths > _VISIBLE * lengths[:count].max()) & (dynamics.frequencies < highest)
        numbers = np.flatnonzero(seen[:count])
        size = dynamics.shapes.shape[1]
        modes = [
            Mode(
                frequency=float(dynamics.frequencies[number]),
                error=0.0,
                damping=damping,
                shape=dynamics.shapes[number] / lengths[number],
                quadrature=np.zeros(size),
                covariance=np.zeros((size, size)),
                # As forces with a flat spectrum would move it, on no particular scale.
                amplitude=float(lengths[number] * dynamics.frequencies[number] ** -1.5),
                strength=1 / len(numbers),
            )
            for number in numbers
        ]
        return cls(dynamics, modes, numbers)

    @cached_property
    def directions(self) -> IntArray:
        """(mode,): X, Y or TWIST, whichever has most of its energy; −1 if the model lacks it."""
        return np.where(self.numbers < 0, -1, self.dynamics.shares[self.numbers].argmax(axis=1))

    @cached_property
    def fundamentals(self) -> dict[int, int]:
        """For each direction, the place of the mode that moves the model most along it."""
        dynamics, numbers = self.dynamics, self.numbers[self.modelled]
        sway = dynamics.shares[numbers] / dynamics.frequencies[numbers, None] ** 2
        sensors = dynamics.building.sensors
        return {
            direction: int(self.modelled[sway[:, direction].argmax()])
            for direction in set(sensors.directions[sensors.levels > 0].tolist())
            if dynamics.shares[numbers, direction].sum() > _ALONG
        }

    def select(self, channels: IntArray) -> Self:
        """As only those channels see it, without the modes that they hardly feel."""
        building = self.dynamics.building
        dynamics = replace(
            self.dynamics, building=building.seen_by(building.sensors.select(channels))
        )
        kept = np.flatnonzero(np.linalg.norm(self.shapes[:, channels], axis=1) > _VISIBLE)
        # A planar model cannot say how a mode in x reaches the sensors in y.
        own = np.abs(self.dynamics.shapes[self.numbers[kept]])
        blind = own[:, channels].max(axis=1) <= _ROUNDING * own.max(axis=1)
        modes = [self.modes[i].select(channels) for i in kept.tolist()]
        return type(self)(dynamics, modes, np.where(blind, -1, self.numbers[kept]))

    def shifted(self, change: FloatArray) -> Self:
        """After a change that is known, such as that of temperature."""
        after = self.after(change, self.dynamics.fixed_base)
        modes = [
            replace(mode, frequency=float(frequency), shape=shape / np.linalg.norm(shape))
            for mode, frequency, shape in zip(
                self.modes, after.frequencies, after.shapes, strict=True
            )
        ]
        return type(self)(after.dynamics, modes, after.numbers)

    @cached_property
    def on_other_base(self) -> "Prediction":
        """With the foundation held if it was free, or free if it was held."""
        return self.after(
            np.zeros(self.dynamics.building.places.size), not self.dynamics.fixed_base
        )

    def after(self, change: FloatArray, fixed_base: bool) -> "Prediction":
        """Kept for no change and for the latest other, which a fit asks for again and again."""
        key = fixed_base, change.tobytes()
        if (found := self._latest.get(change.any())) is None or found[0] != key:
            found = self._latest[change.any()] = key, self._after(change, fixed_base)
        return found[1]

    @cached_property
    def _latest(self) -> dict[Hashable, tuple[Hashable, "Prediction"]]:
        return {}

    def _after(self, change: FloatArray, fixed_base: bool) -> "Prediction":
        before, rows = self.dynamics, self.modelled
        dynamics = Dynamics(before.building.changed(change), fixed_base)
        numbers, signs = dynamics.successors(before, self.numbers[rows])
        ratios = np.ones(len(self.modes))
        ratios[rows] = dynamics.frequencies[numbers] / before.frequencies[self.numbers[rows]]
        # A mode that the model lacks is likely to follow the others.
        ratios[self.numbers < 0] = np.median(ratios[rows])
        moved = dynamics.shapes[numbers] * signs[:, None] - before.shapes[self.numbers[rows]]
        shapes = self.shapes.copy()
        shapes[rows] += moved * self.scales[:, None]
        shapes *= dynamics.responds
        gains = np.exp(change[before.building.places.gains].clip(-12, 12))
        every, scales = np.full(len(ratios), -1), np.zeros(len(ratios))
        every[rows], scales[rows] = numbers, self.scales * signs
        return Prediction(dynamics, every, self.frequencies * ratios, shapes * gains, scales, gains)


@dataclass(frozen=True)
class Prediction:
    dynamics: Dynamics
    numbers: IntArray
    frequencies: FloatArray
    shapes: FloatArray
    """(mode, channel)."""
    scales: FloatArray
    """(mode,): from the model's shape to this one, but for the gains."""
    gains: FloatArray
