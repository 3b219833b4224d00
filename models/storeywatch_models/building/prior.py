"""A planar linear model of one direction: a design, or one condensed from the building model."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.signals.arrays import FloatArray


@dataclass(frozen=True)
class Prior:
    """M x'' + C0 x' + K0 x = −M 1 a_ground, with x the floors' motion relative to the ground.

    Spring i lies between degrees of freedom i−1 and i, and the first stands on the ground.
    """

    levels: tuple[int, ...]
    """The level of each degree of freedom, ascending."""
    mass: FloatArray
    """(dof,), kg."""
    stiffness: FloatArray
    """K0, (dof, dof), N/m. Full in general: beams flex."""
    damping: FloatArray
    """C0, (dof, dof), N·s/m."""

    @classmethod
    def shear(cls, mass: FloatArray, storey_stiffness: FloatArray, ratio: float) -> "Prior":
        """A shear building, known exactly, with the same damping ratio in every mode."""
        count = len(mass)
        drift = drift_matrix(count)
        stiffness = drift.T @ (np.asarray(storey_stiffness, dtype=float)[:, None] * drift)
        mass = np.asarray(mass, dtype=float)
        damping = modal_damping(mass, stiffness, ratio)
        return cls(tuple(range(1, count + 1)), mass, stiffness, damping)

    @property
    def frequencies(self) -> FloatArray:
        """Undamped natural frequencies, (dof,), Hz, ascending."""
        squared = linalg.eigvalsh(self.stiffness, np.diag(self.mass))
        return np.asarray(np.sqrt(squared) / (2 * np.pi))

    @property
    def damping_ratios(self) -> FloatArray:
        """Each mode's ratio of critical damping, (dof,), in the order of `frequencies`."""
        squared, shapes = linalg.eigh(self.stiffness, np.diag(self.mass))
        return np.asarray(np.diag(shapes.T @ self.damping @ shapes) / (2 * np.sqrt(squared)))


def drift_matrix(count: int) -> FloatArray:
    """B, (storey, floor), such that d = B x."""
    return np.eye(count) - np.eye(count, k=-1)


def modal_damping(mass: FloatArray, stiffness: FloatArray, ratio: float | FloatArray) -> FloatArray:
    """The damping matrix, N·s/m, that gives each mode its `ratio` of critical."""
    squared, shapes = linalg.eigh(stiffness, np.diag(mass))
    weighted = mass[:, None] * shapes
    return np.asarray((weighted * (2 * ratio * np.sqrt(squared))) @ weighted.T)
