"""One direction's channels on one time grid, and their spectra as accelerations."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, signal

from storeywatch.assessment.observation import Observation
from storeywatch.domain.structure import Channel
from storeywatch_models.modal.bands import USABLE_BAND
from storeywatch_models.signals.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from storeywatch_models.signals.motion import ACCELERATION

MIN_SECONDS = 5.0
"""A shorter span resolves no resonance of a building."""
MIN_SAMPLES = 64
HIGHEST_FREQUENCY = 70.0
"""Hz: above the modes of laboratory frames, let alone buildings."""

_SHORTEST_TREMOR = 100.0
"""s. A sensor's drift is far larger than tremor, and in a shorter span it leaks into the band."""
_DERIVATIVES = {"acceleration": 0, "velocity": 1, "displacement": 2}


@dataclass(frozen=True)
class Spectra:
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

    @cached_property
    def recorded(self) -> ComplexArray:
        """As `tapered`, but in each channel's own quantity, in which its noise is white."""
        spectrum = self.tapered.copy()
        if 0 in self.levels:
            spectrum[self.relative] -= spectrum[self.levels == 0].mean(axis=0)
        radians = 2 * np.pi * np.maximum(self.frequencies, self.frequencies[1])
        return np.asarray(spectrum / radians ** self.order[:, None])

    @cached_property
    def order(self) -> IntArray:
        """(channel,): how often it was differenced."""
        return np.array([_DERIVATIVES[channel.quantity] for channel in self.channels])

    @property
    def _length(self) -> int:
        return int(fft.prev_fast_len(self.values.shape[1], real=True))

    def _transform(self, taper: float | FloatArray) -> ComplexArray:
        values = self.values[:, : self._length]
        spectrum = fft.rfft((values - values.mean(axis=1, keepdims=True)) * taper)
        order = self.order
        spectrum = spectrum[:, : len(self.frequencies)]
        if order.any():
            # What a backward difference loses, in size and phase, against a derivative.
            cycles = self.frequencies / self.rate
            spectrum *= (np.exp(1j * np.pi * cycles) / np.sinc(cycles)) ** order[:, None]
        if 0 in self.levels:
            spectrum[self.relative] += spectrum[self.levels == 0].mean(axis=0)
        return np.ascontiguousarray(spectrum)

    def without(self, names: Collection[str]) -> "Spectra":
        kept = [row for row, name in enumerate(self.names) if name not in names]
        if len(kept) == len(self.channels):
            return self
        channels = tuple(self.channels[row] for row in kept)
        return replace(self, channels=channels, values=self.values[kept])

    def rows(self, *, floors: bool) -> list[int]:
        """Those of the floors' channels, or those of the ground's."""
        return [row for row, level in enumerate(self.levels) if (level > 0) == floors]

    def floors(self) -> "Spectra":
        return self.without([channel.name for channel in self.channels if not channel.level])

    def part(self, first: int, last: int) -> "Spectra":
        start = self.start + first / self.rate
        return replace(self, start=start, values=self.values[:, first:last])

    @cached_property
    def elapsed(self) -> FloatArray:
        """(time,): the share of its energy that the average channel has shown so far."""
        energy = np.cumsum((self.values - self.values.mean(axis=1, keepdims=True)) ** 2, axis=1)
        return np.asarray((energy / np.maximum(energy[:, -1:], np.finfo(float).tiny)).mean(axis=0))


def is_shaken(spectra: Spectra, observation: Observation) -> bool:
    """Whether the ground may be carrying the building, with no wind to speak of beside it."""
    long = spectra.values.shape[1] >= _SHORTEST_TREMOR * spectra.rate
    directions = observation.moved_by_ground if long else observation.driven_directions
    driven = spectra.channels[0].direction in directions
    return driven or bool(np.median(np.ptp(spectra.values, axis=1)) > 2 * observation.trigger)


def by_axis(observation: Observation) -> list[Spectra]:
    """Of the strongest span: one for each set of channels that measure along the same axis."""
    start, span = max(observation.spans, key=lambda one: one[1].duration * one[1].samples.var())
    if span.duration < MIN_SECONDS or span.samples.shape[1] < MIN_SAMPLES:
        return []
    values = span.samples.copy()
    for row, order in enumerate(span.order):
        for _ in range(ACCELERATION - order):
            values[row, 1:] = np.diff(values[row]) * span.rate
        values[row, : ACCELERATION - order] = values[row, ACCELERATION - order]
    channels, highest = observation.channels, min(USABLE_BAND * span.rate, HIGHEST_FREQUENCY)
    rows = sorted(range(len(channels)), key=lambda row: channels[row].level or 0)
    axes = dict.fromkeys(channel.axis for channel in channels)
    groups = [[row for row in rows if channels[row].axis == axis] for axis in axes]
    return [
        Spectra(tuple(channels[row] for row in own), start, span.rate, values[own], highest)
        for own in groups
    ]
