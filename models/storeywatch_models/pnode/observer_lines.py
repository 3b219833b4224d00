"""A record as the observer takes it: spectral lines of acceleration, and rough spectra."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import fft, signal

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.signals.arrays import ComplexArray, FloatArray, IntArray
from storeywatch_models.signals.motion import ACCELERATION
from storeywatch_models.signals.vibration import Vibration

_LOWEST, _HIGHEST = 1 / 3, 6.0
"""Times the first mode's frequency: the band that is fitted. It holds a frame's first three modes.
Above them the model's own errors are as great as a slip's waves, and would misplace it."""
_KEPT = 12.0
"""Likewise, up to where motion is given. What lies above adds little to a drift."""
_RIGID_FLOORS = 25.0
"""Hz, above which floors bend."""
_MOST_LINES = 250
"""That are fitted, to bound the work."""
_TAPER = 1.0
"""Cycles of the first mode over which each end of the record fades."""


@dataclass(frozen=True)
class Lines:
    """Arrays are (line, ...), from the lowest frequency above zero."""

    radians: FloatArray
    """Radians a second."""
    measured: ComplexArray
    """(line, channel), m/s²."""
    power: FloatArray
    """(line, channel): its square, smoothed."""
    ground: FloatArray
    """(line, direction): a first guess at the ground's."""
    slip: FloatArray
    """A first guess at the spectrum of inelastic deformation, whose sum is 1."""
    bands: FloatArray
    """(line, band): triangles an octave apart, by which those guesses are corrected."""
    thinning: FloatArray
    """How many of the record's lines each stands for."""
    weights: FloatArray
    """How many independent ones. Shaking that fills a part of the record has fewer."""
    fundamental: float
    top: float
    """Radians a second: of the first mode, and of the last line that is fitted."""
    count: int
    size: int
    """Samples in the record, and in its transform."""

    def thinned(self) -> Self:
        """Those to be fitted. They lie closer at low frequencies, where the modes are sharper."""
        first = int(self.radians.searchsorted(_LOWEST * self.fundamental))
        last = int(self.radians.searchsorted(self.top))
        edges = np.unique(np.geomspace(min(first + 1, last), last + 1, _MOST_LINES).round()) - 1
        rows, widths = ((edges[:-1] + edges[1:]) // 2).astype(int), np.diff(edges)
        weights = np.minimum(self.weights[rows] * widths, 1.0)
        return replace(self.select(rows), thinning=widths, weights=weights)

    def select(self, rows: IntArray) -> Self:
        arrays = {name: one for name, one in vars(self).items() if isinstance(one, np.ndarray)}
        kept: dict[str, Any] = {name: values[rows] for name, values in arrays.items()}
        return replace(self, **kept)

    def history(self, values: ComplexArray) -> FloatArray:
        """(column, time), from (line, column)."""
        return np.asarray(fft.irfft(np.pad(values.T, ((0, 0), (1, 0))), self.size)[:, : self.count])


def spectral_lines(healthy: Dynamics, vibration: Vibration, lowest: float) -> Lines:
    """`lowest` Hz is where the first mode may have fallen to."""
    rate, count = vibration.rate, vibration.samples.shape[1]
    first = min(lowest, float(healthy.frequencies[0]))
    samples = vibration.samples.copy()
    for row, order in zip(samples, ACCELERATION - vibration.order, strict=True):
        # A displacement may end far from where it began, which a transform would take for a jump.
        row[:] = np.pad(np.diff(row, order), (0, order), "edge")
    window = signal.windows.tukey(count, min(1.0, 2 * _TAPER * rate / first / count))
    samples = (samples - np.average(samples, 1, window, keepdims=True)) * window
    size = fft.next_fast_len(count, real=True)
    hertz = fft.rfftfreq(size, 1 / rate)[1:]
    hertz = hertz[hertz < min(_KEPT * healthy.frequencies[0], _RIGID_FLOORS, 0.4 * rate)]
    radians = 2 * np.pi * hertz
    undone = (1j * radians / np.expm1(1j * radians / rate))[:, None]
    measured = fft.rfft(samples, size).T[1 : len(hertz) + 1] * undone ** (
        ACCELERATION - vibration.order
    )
    squares = np.abs(measured) ** 2
    power = _smoothed(squares, 1.1) + 1e-12 * squares.mean() + np.finfo(float).tiny ** 0.25
    directions, grounds = healthy.building.sensors.directions, []
    for direction in healthy.building.geometry.directions:
        levels = np.where(directions == direction, vibration.levels, np.inf)
        own = power[:, levels == levels.min()].mean(axis=1, keepdims=True)
        grounds.append(np.exp(_smoothed(np.log(own), 2.0)) if levels.min() else own)
    ratio, top = hertz / first, _HIGHEST * float(healthy.frequencies[0])
    slip = 1 / ((1 + ratio**2) * (1 + (ratio / 3) ** 2) * (1 + (_LOWEST / ratio) ** 8))
    octaves = np.log2(hertz.clip(_LOWEST * first, top) / (_LOWEST * first))
    bands = np.maximum(1 - np.abs(octaves[:, None] - np.arange(np.ceil(octaves[-1]) + 1)), 0)
    energy = np.cumsum(np.sum(samples[vibration.order == vibration.order.max()] ** 2, axis=0))
    strong = np.ptp(energy.searchsorted(energy[-1] * np.array([0.05, 0.95]))) / size
    ones = np.ones(len(hertz))
    return Lines(
        radians,
        measured,
        power,
        np.hstack(grounds),
        slip / slip.sum(),
        bands,
        ones,
        strong * ones,
        2 * np.pi * first,
        2 * np.pi * top,
        count,
        size,
    )


def _smoothed(values: FloatArray, factor: float) -> FloatArray:
    """The mean of (line, column) within that factor of each frequency, and two lines more."""
    numbers = np.arange(1, len(values) + 1)
    low = (numbers / factor - 3).astype(int).clip(0)
    high = (numbers * factor + 2).astype(int).clip(max=len(values))
    # Summed from the top, where the values are least, so that rounding does not swamp them.
    sums = np.pad(np.cumsum(values[::-1], axis=0)[::-1], ((0, 1), (0, 0)))
    return np.asarray((sums[low] - sums[high]) / (high - low)[:, None])
