"""One direction's channels on one time grid, and their spectra as accelerations."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Channel
from storeywatch.ingest.alignment import MAX_GAP, align
from storeywatch_models.signals.arrays import BoolArray, FloatArray, IntArray

ComplexArray = NDArray[np.complex128]

MIN_SECONDS = 5.0
"""A shorter span resolves no resonance of a building."""
MAX_SECONDS = 400.0
"""Longer records are judged piece by piece, so that a fault in one piece is not averaged away."""
MIN_SAMPLES = 64
MIN_COVERAGE = 0.8
"""Of the best channel's. A channel with more gaps would leave the others no time in common."""
HIGHEST_FREQUENCY = 70.0
"""Hz: above the modes of laboratory frames, let alone buildings."""

_DERIVATIVES = {"acceleration": 0, "velocity": 1, "displacement": 2}


@dataclass(frozen=True)
class Motion:
    """A span without gaps. Channels are in order of level."""

    channels: tuple[Channel, ...]
    start: float
    rate: float
    values: FloatArray
    """(channel, time): accelerations; velocities and displacements are differenced to them."""
    highest: float
    """Hz, up to which the channels can be compared."""

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @cached_property
    def levels(self) -> IntArray:
        return np.array([channel.level for channel in self.channels], dtype=np.int64)

    @cached_property
    def relative(self) -> BoolArray:
        """(channel,). In the spectra these are absolute too, if there is a ground channel."""
        return np.array([channel.relative for channel in self.channels], dtype=bool)

    @cached_property
    def energy(self) -> float:
        """Of a typical channel, m²/s³."""
        return float(np.median(self.values.var(axis=1)) * self.values.shape[1] / self.rate)

    @cached_property
    def frequencies(self) -> FloatArray:
        """(bin,), Hz, from zero."""
        step = self.rate / self._length
        return np.arange(int(self.highest / step) + 1, dtype=np.float64) * step

    @cached_property
    def spectrum(self) -> ComplexArray:
        """(channel, bin), of the span as it is cut."""
        return self._transform(1.0)

    @cached_property
    def tapered(self) -> ComplexArray:
        """(channel, bin), with soft ends so that a strong mode does not leak into a weak one."""
        return self._transform(signal.windows.tukey(self._length, 0.15))

    @property
    def _length(self) -> int:
        return int(fft.prev_fast_len(self.values.shape[1], real=True))

    def _transform(self, taper: float | FloatArray) -> ComplexArray:
        values = self.values[:, : self._length]
        spectrum = fft.rfft((values - values.mean(axis=1, keepdims=True)) * taper)
        order = np.array([_DERIVATIVES[channel.quantity] for channel in self.channels])
        spectrum = spectrum[:, : len(self.frequencies)]
        if order.any():
            # What a backward difference loses, in size and phase, against a derivative.
            cycles = self.frequencies / self.rate
            spectrum *= (np.exp(1j * np.pi * cycles) / np.sinc(cycles)) ** order[:, None]
        if 0 in self.levels:
            spectrum[self.relative] += spectrum[self.levels == 0].mean(axis=0)
        return np.ascontiguousarray(spectrum)

    def without(self, names: Collection[str]) -> "Motion":
        kept = [row for row, name in enumerate(self.names) if name not in names]
        if len(kept) == len(self.channels):
            return self
        channels = tuple(self.channels[row] for row in kept)
        return replace(self, channels=channels, values=self.values[kept])

    def rows(self, *, floors: bool) -> list[int]:
        """Those of the floors' channels, or those of the ground's."""
        return [row for row, level in enumerate(self.levels) if (level > 0) == floors]

    def floors(self) -> "Motion":
        return self.without([channel.name for channel in self.channels if not channel.level])

    def part(self, first: int, last: int) -> "Motion":
        start = self.start + first / self.rate
        return replace(self, start=start, values=self.values[:, first:last])

    def share(self, low: float, high: float) -> "Motion | None":
        """The part between two shares of the motion's energy; None if it is too short to judge."""
        count = self.values.shape[1]
        first = int(self.elapsed.searchsorted(low)) if low else 0
        last = int(self.elapsed.searchsorted(high)) if high < 1 else count
        long_enough = max(MIN_SECONDS * self.rate, MIN_SAMPLES) <= last - first
        return self.part(first, last) if long_enough else None

    @cached_property
    def elapsed(self) -> FloatArray:
        """(time,): the share of its energy that the average channel has shown so far."""
        energy = np.cumsum((self.values - self.values.mean(axis=1, keepdims=True)) ** 2, axis=1)
        return np.asarray((energy / np.maximum(energy[:, -1:], np.finfo(float).tiny)).mean(axis=0))


def common_motion(channels: Sequence[Channel], record: Record) -> list[Motion]:
    """The spans that the channels cover together, the liveliest first."""
    present = [c for c in channels if len(record.channels.get(c.name, ())) >= MIN_SAMPLES]
    present.sort(key=lambda channel: channel.level or 0)
    series = [record.channels[channel.name] for channel in present]
    if not series:
        return []
    steps = [float(np.median(np.diff(one.time))) for one in series]
    pace = int(np.argsort(steps)[(len(steps) - 1) // 2])
    covered = np.array([len(one) * step for one, step in zip(series, steps, strict=True)])
    usable = (covered >= MIN_COVERAGE * np.median(covered)) & (np.array(steps) <= MAX_GAP)
    rows = np.flatnonzero(usable)
    if not len(rows):
        return []
    pace = pace if usable[pace] else int(rows[0])
    shared = all(np.array_equal(series[row].time, series[pace].time) for row in rows)
    # Linear interpolation takes 7% off a wave at 0.15 of the rate, and not off every channel.
    highest = min((0.45 if shared else 0.15) / max(steps[row] for row in rows), HIGHEST_FREQUENCY)
    kept = tuple(present[row] for row in rows)
    motions = []
    for time in _grids(series[pace]):
        rate = (len(time) - 1) / (time[-1] - time[0])
        values = np.array([_acceleration(present[row], series[row], time, rate) for row in rows])
        whole = Motion(kept, float(time[0]), rate, values, min(highest, 0.45 * rate))
        for first, last in runs(~np.isnan(values).any(axis=0), MIN_SECONDS * rate):
            ends = np.linspace(first, last, int((last - first) / rate / MAX_SECONDS) + 2)
            motions += [whole.part(int(a), int(b)) for a, b in pairwise(ends)]
    motions = [motion for motion in motions if motion.values.shape[1] >= MIN_SAMPLES]
    return sorted(motions, key=lambda motion: -motion.energy)


def runs(mask: BoolArray, shortest: float) -> list[tuple[int, int]]:
    """[first, last) of each run of True that is at least so long."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [(int(a), int(b)) for a, b in edges[edges[:, 1] - edges[:, 0] >= shortest]]


def _grids(series: Series) -> list[FloatArray]:
    """Even times over each stretch of a channel: its own, where they are even already."""
    grids = []
    for first, last in runs(np.diff(series.time) <= MAX_GAP, MIN_SAMPLES):
        time = series.time[first : last + 1]
        even = np.linspace(time[0], time[-1], len(time))
        grids.append(time if np.abs(time - even).max() < 0.02 * (even[1] - even[0]) else even)
    return grids


def _acceleration(channel: Channel, series: Series, time: FloatArray, rate: float) -> FloatArray:
    values = align(series.between(time[0] - MAX_GAP, time[-1] + MAX_GAP), time)
    for _ in range(_DERIVATIVES[channel.quantity]):
        values = np.diff(values, prepend=np.nan) * rate
    return values
