"""Levenberg-Marquardt on normal equations, which unlike a Jacobian can be summed in parts."""

from typing import Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from storeywatch_models.signals.arrays import FloatArray


class Point(Protocol):
    """One value of a problem's unknowns."""

    @property
    def unknowns(self) -> FloatArray: ...

    @property
    def cost(self) -> float:
        """A sum of squared residuals r = measured − predicted, in units of the noise's variance."""

    @property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        """JᵀJ and Jᵀr, with J the derivative of the prediction.

        They cover the unknowns first, and then whatever `moved` solves for by itself.
        """

    def moved(self, step: FloatArray) -> Self:
        """The point whose unknowns are greater by `step`."""


P = TypeVar("P", bound=Point)


def descend(point: P, steps: int, tolerance: float) -> P:
    """A point of lower cost: after `steps` steps, or once one would gain less than `tolerance`."""
    count, damping = len(point.unknowns), 1e-6
    for _ in range(steps):
        normal, gradient = point.equations
        curvature = np.diag(np.where(np.arange(len(gradient)) < count, np.diag(normal), 0.0))
        for _ in range(8):
            step = solve(normal + damping * curvature, gradient)
            if step @ gradient < tolerance:
                return point
            candidate = point.moved(step[:count])
            if candidate.cost < point.cost:
                break
            damping = max(10 * damping, 1e-3)
        else:
            return point
        point, gained, damping = candidate, point.cost - candidate.cost, damping / 10
        if gained < tolerance:
            break
    return point


def solve(normal: FloatArray, gradient: FloatArray) -> FloatArray:
    """`inverse(normal) @ gradient`, at a third of the cost."""
    scaled, size = _scaled(normal)
    return np.asarray(np.linalg.solve(scaled, gradient / size) / size)


def inverse(normal: FloatArray) -> FloatArray:
    """Of a normal matrix whose unknowns differ vastly in scale, and may not all be determined."""
    scaled, size = _scaled(normal)
    return np.asarray(np.linalg.inv(scaled) / np.outer(size, size))


def _scaled(normal: FloatArray) -> tuple[FloatArray, FloatArray]:
    size = np.sqrt(np.abs(np.diag(normal)))
    size[size == 0] = 1.0
    return normal / np.outer(size, size) + 1e-11 * np.eye(len(size)), size


def stacked(columns: NDArray[np.complex128], *more: NDArray[np.complex128]) -> FloatArray:
    """(line, channel, column) as a real matrix, with the imaginary parts below the real ones.

    The columns of `more` follow, without the copy that joining them first would make.
    """
    blocks = [block.reshape(-1, block.shape[2]) for block in (columns, *more)]
    real = np.empty((2, len(blocks[0]), sum(block.shape[1] for block in blocks)))
    np.concatenate([block.real for block in blocks], axis=1, out=real[0])
    np.concatenate([block.imag for block in blocks], axis=1, out=real[1])
    return real.reshape(-1, real.shape[2])
