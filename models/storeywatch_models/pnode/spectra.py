"""A motion as Fourier integrals, on which the linear ODE has an exact solution."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from storeywatch_models.building.prior import Prior
from storeywatch_models.signals.arrays import BoolArray, FloatArray, IntArray
from storeywatch_models.signals.motion import Motion

ComplexArray = NDArray[np.complex128]

NARROWEST_BAND = 24
"""Frequency lines. Each band has its own noise levels, and fewer lines cannot give them."""
BAND_GROWTH = 0.25
"""A band's width as a share of its frequency: higher modes are wider."""
LOWEST_SHARE = 0.1
"""Lines start at this share of the first frequency, above tilt. A 90% loss leaves 0.32 of it."""
HIGHEST_SHARE = 0.42
"""Lines end at this share of the rate, below anti-alias filters and the errors of resampling."""
MOST_LINES = 12_000
"""A record that would give more lines is cut to its strongest part, to bound the work."""
MOST_WORK = 1e8
"""Lines times the cube of the number of floors or channels: the cost of inverting the model, or
the noise's covariance."""
FEWEST_LINES = 250
"""However many floors there are. In a window of 30 s they reach 8 Hz, past a tower's tenth mode."""


@dataclass(frozen=True)
class Band:
    """Neighbouring frequency lines, which share their noise levels."""

    lines: slice
    s: ComplexArray
    """(line,): iω, 1/s."""
    ground: ComplexArray
    """(line,), m/s."""
    measured: ComplexArray
    """(line, channel), with each channel divided by its `Spectrum.scale`."""


@dataclass(frozen=True)
class Spectrum:
    rate: float
    """Hz."""
    ground: FloatArray
    """(time,), m/s², less its mean; one sample more than the transform's length."""
    bands: tuple[Band, ...]
    dofs: IntArray
    """(channel,): the degree of freedom of each."""
    order: IntArray
    """(channel,), as in `Motion`."""
    absolute: BoolArray
    """(channel,)."""
    scale: FloatArray
    """(channel,): the root mean square of its lines."""

    @property
    def lines(self) -> slice:
        """Of a whole transform, those that the bands cover."""
        return slice(self.bands[0].lines.start, self.bands[-1].lines.stop)

    def series(self, lines: ComplexArray) -> FloatArray:
        """The signals, (time, ...), that have only the bands' `lines`, (line, ...)."""
        length = len(self.ground) - 1
        whole = np.zeros((length // 2 + 1, *lines.shape[1:]), complex)
        whole[self.lines] = lines
        return np.asarray(fft.irfft(whole, length, axis=0) * self.rate)


def transform(series: FloatArray, rate: float) -> ComplexArray:
    """The Fourier integrals, (line, ...), of `series`, (time, ...), by the trapezoid rule."""
    closed = series[:-1].copy()
    closed[0] = (series[0] + series[-1]) / 2
    return np.asarray(fft.rfft(closed, axis=0) / rate)


def spectrum_of(motion: Motion, levels: tuple[int, ...], lowest: float, highest: float) -> Spectrum:
    """The live channels on `levels`, from about `lowest` to `highest` Hz."""
    if motion.ground is None:
        raise ValueError("the ground's motion was not measured")
    live = np.isin(motion.levels, levels) & (np.ptp(motion.measured, axis=0) > 0)
    if not live.any():
        raise ValueError("no floor's motion was measured")
    highest = min(highest, HIGHEST_SHARE * motion.rate)
    part = _strongest(motion.measured[:, live], round(MOST_LINES / highest * motion.rate))
    ground = motion.ground[part] - motion.ground[part].mean()
    measured = motion.measured[part][:, live]
    duration = (len(ground) - 1) / motion.rate
    first = max(2, round(lowest * duration))
    affordable = max(FEWEST_LINES, round(MOST_WORK / max(len(levels), live.sum()) ** 3))
    last = min(max(int(highest * duration), first + NARROWEST_BAND), first + affordable)
    if last > len(ground) // 2:
        raise ValueError("the motion is too short, or sampled too slowly, to hold the first mode")
    driving = transform(ground, motion.rate)
    responses = transform(measured - measured.mean(axis=0), motion.rate)
    scale = np.sqrt(np.mean(np.abs(responses[first:last]) ** 2, axis=0)) + 1e-100
    s = 2j * np.pi * np.arange(last) / duration
    bands = [Band(at, s[at], driving[at], responses[at] / scale) for at in _bands(first, last)]
    dofs = np.searchsorted(levels, motion.levels[live])
    return Spectrum(
        motion.rate, ground, tuple(bands), dofs, motion.order[live], ~motion.relative[live], scale
    )


def spectrum_for(prior: Prior, motion: Motion, reach: float = 1.4) -> Spectrum:
    """The lines around the modes of `prior` that the motion's sensors can tell apart.

    They end at `reach` times the frequency of the highest of those modes.
    """
    frequencies = prior.frequencies
    top = frequencies[: 3 * len(set(motion.levels)) + 1][-1]
    return spectrum_of(motion, prior.levels, LOWEST_SHARE * frequencies[0], reach * top)


def _bands(first: int, last: int) -> list[slice]:
    edges = [first]
    while edges[-1] + 1.5 * (width := max(NARROWEST_BAND, BAND_GROWTH * edges[-1])) < last:
        edges.append(edges[-1] + round(width))
    return [slice(low, high) for low, high in pairwise([*edges, last])]


def _strongest(measured: FloatArray, length: int) -> slice:
    """The `length` samples in which the channels, (time, channel), move most."""
    if len(measured) <= length:
        return slice(None)
    steps = np.diff(measured, axis=0, prepend=measured[:1])
    energy = np.cumsum((steps**2 / steps.var(axis=0).clip(min=1e-200)).sum(axis=1))
    start = int(np.argmax(energy[length:] - energy[:-length]))
    return slice(start, start + length)
