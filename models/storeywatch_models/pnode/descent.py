"""Levenberg-Marquardt on normal equations, which unlike a Jacobian can be summed band by band."""

from typing import Protocol, Self, TypeVar

import numpy as np

from storeywatch_models.pnode.spectra import ComplexArray
from storeywatch_models.signals.arrays import FloatArray


class Point(Protocol):
    unknowns: FloatArray
    cost: float
    """A sum of squares, in units of the noise's variance."""

    @property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        """JᵀJ and Jᵀr: over the unknowns first, then over whatever `moved` solves for itself."""

    def moved(self, step: FloatArray) -> Self: ...


P = TypeVar("P", bound=Point)


def descend(point: P, steps: int, tolerance: float) -> P:
    """A point of lower cost: after `steps` steps, or once one would gain less than `tolerance`."""
    count, caution = len(point.unknowns), 1e-6
    for _ in range(steps):
        normal, pull = point.equations
        curvature = np.diag(np.where(np.arange(len(pull)) < count, np.diag(normal), 0.0))
        for _ in range(8):
            step = inverse(normal + caution * curvature) @ pull
            if step @ pull < tolerance:
                return point
            candidate = point.moved(step[:count])
            if candidate.cost < point.cost:
                break
            caution = max(10 * caution, 1e-3)
        else:
            return point
        point, gained, caution = candidate, point.cost - candidate.cost, caution / 10
        if gained < tolerance:
            break
    return point


def inverse(normal: FloatArray) -> FloatArray:
    """Of a normal matrix whose unknowns differ vastly in scale, and may not all be determined."""
    size = np.sqrt(np.diag(normal))
    size[size == 0] = 1.0
    scale = np.outer(size, size)
    return np.asarray(np.linalg.inv(normal / scale + 1e-11 * np.eye(len(size))) / scale)


def stacked(columns: ComplexArray) -> FloatArray:
    """(line, channel, column) as a real matrix, with the imaginary parts below the real ones."""
    flat = columns.reshape(-1, columns.shape[2])
    return np.vstack([flat.real, flat.imag])
