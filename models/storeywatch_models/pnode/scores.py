"""The score test that says whether a window asks for a storey's tanh layer.

In a linear building the force that the linear paths leave unexplained has nothing to do with
|drift| or drift³, however wrong the model or the integration is. A crack that opens and closes
gives the first, and a spring that hardens or softens gives the second.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from storeywatch_models.pnode.smoother import Smoothed
from storeywatch_models.signals.arrays import FloatArray

_FALSE_LAYERS = 1e-7
"""Of a linear storey's windows, if the statistic's variance were known. It is only estimated."""
_TINY = np.finfo(np.float32).tiny
_MUCH = 0.25
"""Share of a storey's unexplained force: its part, were it one of four that bend alike."""


@dataclass(frozen=True)
class Scores:
    """The regression of each row's force on those two terms. Those of several spans add up."""

    normal: FloatArray
    """(row, 2, 2)."""
    gradient: FloatArray
    """(row, 2)."""
    scatter: FloatArray
    """(row, 2, 2): the gradient's covariance, from the residual of each spectral line."""
    whole: FloatArray
    """(row,): the sum of the force's squares."""
    peaks: FloatArray
    """(row,), m: the greatest drift."""

    @classmethod
    def of(cls, window: Smoothed) -> Self:
        # In single precision, which holds the drift's cube only in units of its own size.
        size = np.abs(window.drift).max(axis=1) + np.finfo(float).tiny
        drift, rate = (np.array([window.drift, window.rate]) / size[:, None]).astype(np.float32)
        taper, squares = window.taper.astype(np.float32), drift**2
        series = np.stack([drift, rate, np.abs(drift), drift * squares], axis=1)
        root = np.sqrt(np.einsum("lrr->rl", window.information).real + np.finfo(float).tiny)
        terms = np.empty((len(root), 5, root.shape[1]), complex)
        np.multiply(window.lines(series), root[:, None], out=terms[:, :4])
        np.divide(window.unexplained, root, out=terms[:, 4])
        columns = terms.view(np.float64)
        linear, rest = columns[:, :2], columns[:, 2:]  # The linear path is free in each span.
        rest = rest - (rest @ linear.mT @ _inverse(linear @ linear.mT)) @ linear
        bends, force = rest[:, :2] * (size[:, None] ** [1, 3])[..., None], rest[:, 2:]
        normal, gradient = bends @ bends.mT, bends @ force.mT
        shares = bends * (force - (_inverse(normal) @ gradient).mT @ bends)
        shares = shares[..., ::2] + shares[..., 1::2]
        # Motion that fills a part of its span has fewer independent lines: by its kurtosis over 3.
        squares *= taper**2
        kurtosis = np.mean(squares**2, axis=1) / (squares.mean(axis=1) ** 2 + _TINY)
        scatter = shares @ shares.mT * np.maximum(kurtosis / 3, 1)[:, None, None]
        whole, peaks = np.sum(force**2, axis=(1, 2)), size * np.sqrt(squares.max(axis=1))
        return cls(normal, gradient[..., 0], scatter, whole, peaks)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.normal + other.normal,
            self.gradient + other.gradient,
            self.scatter + other.scatter,
            self.whole + other.whole,
            np.maximum(self.peaks, other.peaks),
        )

    @cached_property
    def coefficients(self) -> FloatArray:
        """(row, 2): N/m and N/m³."""
        return np.asarray((_inverse(self.normal) @ self.gradient[..., None])[..., 0])

    def asking(self, least: FloatArray, driven: bool = False) -> int | None:
        """The row that asks most, if its stiffness surely varies by `least`, (row,), N/m.

        Where the load is measured, what is unexplained is the model's own error, and no noise.
        A bend must then account for much of it.
        """
        kink, cubic = np.abs(self.coefficients.T)
        squares = np.einsum("ri,rij,rj->r", self.gradient, _inverse(self.scatter), self.gradient)
        row = int(np.nan_to_num(squares).argmax())
        bent = 2 * kink[row] + cubic[row] * self.peaks[row] ** 2 > least[row]
        share = self.gradient[row] @ self.coefficients[row] / (self.whole[row] or np.inf)
        bent &= not driven or share > _MUCH
        return row if bent and squares[row] > special.chdtri(2, _FALSE_LAYERS) else None


def _inverse(matrices: FloatArray) -> FloatArray:
    sizes = np.sqrt(np.einsum("rii->ri", matrices))
    scales = sizes[:, :, None] * sizes[:, None, :]
    scales = np.where(scales > np.sqrt(np.finfo(float).tiny), scales, np.inf)
    return np.asarray(np.linalg.inv(matrices / scales + 1e-9 * np.eye(2)) / scales)
