"""Modes of vibration as sensors see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import signal

from storeywatch_models.signals.arrays import ComplexArray, FloatArray, IntArray
from storeywatch_models.signals.vibration import Vibration

ALIKE = 0.9
"""The modal assurance criterion above which two shapes are customarily taken for one."""


@dataclass(frozen=True)
class Mode:
    frequency: float
    """Hz."""
    error: float
    """Standard error of the frequency's logarithm."""
    damping: float
    """Ratio of critical."""
    shape: FloatArray
    """(channel,): displacements, of length 1."""
    quadrature: FloatArray
    """(channel,): the motion that leads `shape` by a quarter of a cycle, on the same scale."""
    covariance: FloatArray
    """(channel, channel), of the shape."""
    amplitude: float
    """m, RMS, of the channel that moves most."""
    strength: float
    """The mode's share of the floors' variance in its band."""

    def select(self, channels: Sequence[int] | IntArray) -> Self:
        """The mode as only those channels see it, in that order."""
        if list(channels) == list(range(len(self.shape))):
            return self
        rows = np.asarray(channels, dtype=np.int64)
        return self._normalised(
            self.shape[rows], self.quadrature[rows], self.covariance[np.ix_(rows, rows)]
        )

    def through(self, reading: FloatArray) -> Self:
        """As other channels see it, which are the sums `reading`, (other, channel), of its own."""
        covariance = reading @ self.covariance @ reading.T
        return self._normalised(reading @ self.shape, reading @ self.quadrature, covariance)

    def scaled(self, factors: FloatArray) -> Self:
        """As it would be measured if each channel read `factors`, (channel,), times as much."""
        covariance = self.covariance * np.outer(factors, factors)
        return self._normalised(self.shape * factors, self.quadrature * factors, covariance)

    def _normalised(
        self, shape: FloatArray, quadrature: FloatArray, covariance: FloatArray
    ) -> Self:
        length = max(float(np.linalg.norm(shape)), 1e-9)
        return replace(
            self,
            shape=shape / length,
            quadrature=quadrature / length,
            covariance=covariance / length**2,
            amplitude=float(self.amplitude * np.abs(shape).max() / np.abs(self.shape).max()),
        )


def explained_share(modes: Sequence[Mode], span: Vibration) -> float:
    """The share of the typical floor channel's velocity, as a variance, that lies in those modes.

    Acceleration would be ruled by footfall far above them. Motion far below them is left out.
    """
    sizes = [m.amplitude * m.shape / np.abs(m.shape).max() * m.frequency for m in modes]
    hertz, density = signal.periodogram(span.detrended(), span.rate, "hann")
    kept = hertz > min(mode.frequency for mode in modes) / 2
    moved = density[:, kept] / (2 * np.pi * hertz[kept]) ** (2 * span.order[:, None])
    whole = moved @ hertz[kept] ** 2 * hertz[1] + np.finfo(float).tiny
    return float(min(np.median((np.sum(np.square(sizes), axis=0) / whole)[span.levels > 0]), 1.0))


def in_phase(shapes: ComplexArray) -> ComplexArray:
    """(...,): the turn that makes each complex shape, (..., channel), as nearly real as can be."""
    return np.asarray(np.exp(-0.5j * np.angle(np.sum(shapes**2, axis=-1))))


def assurance(shape: FloatArray | ComplexArray, other: FloatArray | ComplexArray) -> float:
    """The modal assurance criterion of two shapes of length 1: 1 if alike, 0 if orthogonal."""
    return float(abs(np.vdot(shape, other)) ** 2)
