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
        drift, sizes = window.drift, np.abs(window.drift)
        root = np.sqrt(np.einsum("lrr->rl", window.information).real + np.finfo(float).tiny)
        series = np.stack([drift, window.rate, sizes, drift * sizes**2], axis=1)
        terms = np.concatenate([window.lines(series), (window.unexplained / root**2)[:, None]], 1)
        columns = np.ascontiguousarray(terms * root[:, None]).view(np.float64)
        for at in range(2):  # The linear path is free in each span.
            columns[:, at + 1 :] -= _along(columns[:, at], columns[:, at + 1 :])
        bends, force = columns[:, 2:4], columns[:, 4:]
        normal, gradient = bends @ bends.mT, bends @ force.mT
        left = force - (_inverse(normal) @ gradient).mT @ bends
        shares = (bends * left).reshape(*bends.shape[:2], -1, 2).sum(axis=3)
        # Motion that fills a part of its span has fewer independent lines: by its kurtosis over 3.
        squares = (drift * window.taper) ** 2
        squares /= squares.mean(axis=1, keepdims=True) + np.finfo(float).tiny
        scatter = shares @ shares.mT * np.maximum(np.mean(squares**2, axis=1) / 3, 1)[:, None, None]
        whole, peaks = np.sum(force**2, axis=(1, 2)), (sizes * window.taper).max(axis=1)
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


def _along(column: FloatArray, others: FloatArray) -> FloatArray:
    """The part of `others`, (row, other, entry), that lies along `column`, (row, entry)."""
    length = np.sum(column**2, axis=1)[:, None, None] + np.finfo(float).tiny
    return np.asarray(others @ column[..., None] / length * column[:, None])


def _inverse(matrices: FloatArray) -> FloatArray:
    sizes = np.sqrt(np.einsum("rii->ri", matrices))
    scales = sizes[:, :, None] * sizes[:, None, :]
    scales = np.where(scales > np.sqrt(np.finfo(float).tiny), scales, np.inf)
    return np.asarray(np.linalg.inv(matrices / scales + 1e-9 * np.eye(2)) / scales)
