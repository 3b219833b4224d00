"""Families of linear buildings, and the modes that sensors would see in each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from storeywatch_models.modal.modes import MOST_MODES, Layout, Reference
from storeywatch_models.signals.arrays import FloatArray


@dataclass(frozen=True)
class Family:
    """Buildings as a function of parameters.

    The first parameters, one for each spring, are logarithms of flexibility, so that adding a
    number to them all moves every frequency alike.
    """

    levels: tuple[int, ...]
    """Of the degrees of freedom."""
    matrices: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    """From (building, parameter) to masses, (building, dof), and the storeys' drifts under
    their shears, (building, spring, spring)."""
    foundation: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    """From (building, parameter) to its flexibility in m/N and its mass in kg, each (building,)."""
    spread: Callable[[FloatArray], FloatArray]
    """The covariance of the parameters before any data; it may depend on their current value."""
    moves: FloatArray
    """(move, parameter): the large steps worth trying when the modes are far from their place."""

    @property
    def springs(self) -> int:
        return len(self.levels)

    def modes(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Log frequencies in Hz, (building, mode), and shapes, (building, mode, ground + dof)."""
        floors, storeys = self.matrices(parameters)
        soil, base = self.foundation(parameters)
        root = np.sqrt(np.column_stack([base, floors]))[:, None, :]
        fixed = np.pad(storeys.cumsum(axis=1).cumsum(axis=2), ((0, 0), (1, 0), (1, 0)))
        flexibility = fixed + soil[:, None, None]
        values, vectors = np.linalg.eigh(root * flexibility * root.transpose(0, 2, 1))
        # On rigid soil the foundation's own mode, the last, has no finite frequency.
        values = np.maximum(values[:, ::-1], 1e-14 * values[:, -1:])
        return -np.log(2 * np.pi * np.sqrt(values)), vectors.transpose(0, 2, 1)[:, ::-1] / root


class Observer:
    """What a layout's channels would see of a family's modes.

    With a reference, the family gives only the change: what it gets wrong about the healthy
    modes, through a sensor's gain or place or its own simplicity, then cancels.
    """

    def __init__(self, family: Family, layout: Layout, reference: Reference | None = None) -> None:
        self.family, self.layout, self.reference = family, layout, reference
        self._columns = np.searchsorted((0, *family.levels), layout.levels)
        measured = reference.modes if reference else {}
        self.numbers = sorted(measured) or list(range(min(family.springs, MOST_MODES)))
        """Which of the family's modes are observed."""
        self.origin = np.zeros(family.moves.shape[1])
        logs, shapes = family.modes(self.origin[None])
        self._at_origin = shapes[0, self.numbers]
        self._log_offsets = np.zeros(len(self.numbers))
        self._shape_offsets = np.zeros((len(self.numbers), len(layout.levels)))
        seen = self._at_channels(self._at_origin)
        for row, (number, mode) in enumerate(sorted(measured.items())):
            self._log_offsets[row] = np.log(mode.frequency) - logs[0, number]
            self._shape_offsets[row] = (
                np.copysign(1, mode.shape @ seen[row]) * mode.shape - seen[row]
            )

    def __call__(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Log frequencies, (building, mode), and shapes of length 1, (building, mode, channel)."""
        logs, shapes = self.family.modes(parameters)
        shapes = shapes[:, self.numbers]
        shapes *= np.copysign(1, np.sum(shapes * self._at_origin, axis=2, keepdims=True))
        seen = _unit(self._at_channels(shapes) + self._shape_offsets)
        return logs[:, self.numbers] + self._log_offsets, seen

    def _at_channels(self, shapes: FloatArray) -> FloatArray:
        return _unit(shapes[..., self._columns] - self.layout.relative * shapes[..., :1])


def _unit(shapes: FloatArray) -> FloatArray:
    return np.asarray(shapes / np.maximum(np.linalg.norm(shapes, axis=-1, keepdims=True), 1e-300))
