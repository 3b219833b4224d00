"""The building model's modes at its sensors, and how they move when the model changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from storeywatch_models.building.model import Building
from storeywatch_models.signals.arrays import BoolArray, FloatArray, IntArray

_COINCIDENT = 0.01
"""Of a squared frequency. Between modes closer than this, a shape's derivative means nothing."""


@dataclass(frozen=True)
class Dynamics:
    building: Building
    fixed_base: bool
    """Whether motion is taken against the foundation's, as when that is the measured input.
    Only its sway is an input: it still twists and rocks on the soil."""

    @cached_property
    def inertia(self) -> FloatArray:
        """(degree of freedom of a floor, level), kg or kg·m²."""
        building, geometry = self.building, self.building.geometry
        factors = [1.0] * len(geometry.directions) + [building.gyration**2] * bool(geometry.plan)
        return np.outer(factors, building.mass)

    @cached_property
    def _solution(self) -> tuple[FloatArray, FloatArray]:
        geometry = self.building.geometry
        free = np.ones(self.inertia.shape, dtype=bool)
        free[: len(geometry.directions), 0] = not self.fixed_base
        whole = self.building.stiffness[free.ravel()][:, free.ravel()]
        scale = self.inertia[free] ** -0.5
        squared, vectors = np.linalg.eigh(whole * np.outer(scale, scale))
        shapes = np.zeros((*self.inertia.shape, len(squared)))
        shapes[free] = vectors * scale[:, None]
        return np.maximum(squared, 1e-14 * squared[-1]), shapes

    @property
    def frequencies(self) -> FloatArray:
        """(mode,), Hz, ascending."""
        return np.asarray(np.sqrt(self._solution[0]) / (2 * np.pi))

    @property
    def vectors(self) -> FloatArray:
        """(degree of freedom of a floor, level, mode), of unit modal mass."""
        return self._solution[1]

    @property
    def responds(self) -> BoolArray:
        """(channel,): all but those that are the input."""
        return np.asarray((self.building.sensors.levels > 0) | (not self.fixed_base))

    @cached_property
    def _at_channels(self) -> FloatArray:
        """(degree of freedom of a floor, channel, mode)."""
        sensors = self.building.sensors
        ground = sensors.relative[:, None] * self.vectors[:, :1]
        return np.asarray((self.vectors[:, sensors.levels] - ground) * self.responds[:, None])

    @cached_property
    def shapes(self) -> FloatArray:
        """(mode, channel), of unit modal mass."""
        sensors = self.building.sensors
        floor = self.building.geometry.floor_map(sensors.axes, sensors.arms)
        return np.asarray(np.einsum("cd,dcm->mc", floor, self._at_channels))

    @cached_property
    def shares(self) -> FloatArray:
        """(mode, 3): how its kinetic energy divides between x, y and twist."""
        geometry = self.building.geometry
        shares = np.zeros((len(self.frequencies), 3))
        columns = [*geometry.directions, *([2] if geometry.plan else [])]
        shares[:, columns] = np.einsum("dl,dlm->md", self.inertia, self.vectors**2)
        return shares

    def successors(self, earlier: "Dynamics", numbers: IntArray) -> tuple[IntArray, FloatArray]:
        """Which modes the `earlier` ones of those `numbers` have become, and with which sign."""
        before = earlier.vectors[:, :, numbers] * earlier.inertia[:, :, None]
        overlap = np.tensordot(before, self.vectors, ((0, 1), (0, 1)))
        rows, columns = optimize.linear_sum_assignment(overlap**2, maximize=True)
        return columns, np.where(overlap[rows, columns] < 0, -1.0, 1.0)

    def derivatives(self, numbers: IntArray) -> FloatArray:
        """(mode, 1 + channel, change): of the frequency's logarithm, and of the shape.

        By modal superposition (Fox and Kapoor 1968). A shape's change along itself is left out.
        """
        building, squared, at = self.building, self._solution[0], self.building.places
        own, vectors, count = squared[numbers, None], self.vectors, len(squared)
        gaps = own - squared
        reach = gaps / (gaps**2 + (_COINCIDENT * own) ** 2)
        # Each row is a blend of modes, whose coupling with its own mode is the derivative.
        blends = np.zeros((len(numbers), 1 + len(at.gains), count))
        blends[np.arange(len(numbers)), 0, numbers] = 0.5 / own[:, 0]
        blends[:, 1:] = self.shapes.T * reach[:, None]

        def coupling(first: FloatArray, second: FloatArray) -> FloatArray:
            """(mode, row, ...): `first` in the row's blend, times `second` in its mode."""
            blended = blends.reshape(-1, count) @ first.reshape(-1, count).T
            blended = blended.reshape(*blends.shape[:2], *first.shape[:-1])
            return np.asarray(blended * np.moveaxis(second[..., numbers], -1, 0)[:, None])

        motion = building.line_motion(vectors)
        strains = (building.strains @ motion).reshape(-1, count)
        kinetic = coupling(vectors, -squared * vectors * self.inertia[:, :, None])
        result = np.zeros((*blends.shape[:2], at.size))
        result[..., : len(strains)] = coupling(strains, strains * building.springs.reshape(-1, 1))
        result[..., at.mass] = kinetic.sum(axis=2)
        if building.geometry.plan:
            forces, twists = building.line_stiffness[:, : len(at.mass)] @ motion, vectors[-1:]
            result[..., at.gyration] = 2 * kinetic[:, :, -1].sum(axis=2)
            result[..., at.offsets] = (coupling(forces, twists) + coupling(twists, forces)).sum(-1)
            result[:, 1 + np.arange(len(at.arms)), at.arms] = self._at_channels[-1][:, numbers].T
        return result
