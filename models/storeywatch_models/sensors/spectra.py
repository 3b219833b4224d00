"""One direction's channels on one time grid, and their spectra as accelerations."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from storeywatch_models.signals.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from storeywatch_models.signals.tapers import tukey


@dataclass(frozen=True)
class Spectra:
    """A span without gaps. Channels are in order of level."""

    names: list[str]
    direction: str
    levels: IntArray
    """(channel,)."""
    relative: BoolArray
    """(channel,). In the spectra these are absolute too, if there is a ground channel."""
    order: IntArray
    """(channel,): how often it was differenced, so 0 for an accelerometer."""
    rate: float
    values: FloatArray
    """(channel, time): accelerations; velocities and displacements are differenced to them."""
    highest: float
    """Hz, up to which the channels can be compared."""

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
        return self._transform(tukey(self._length, 0.15))

    @cached_property
    def recorded(self) -> ComplexArray:
        """As `tapered`, but in each channel's own quantity, in which its noise is white."""
        spectrum = self.tapered.copy()
        if 0 in self.levels:
            spectrum[self.relative] -= spectrum[self.levels == 0].mean(axis=0)
        radians = 2 * np.pi * np.maximum(self.frequencies, self.frequencies[1])
        return np.asarray(spectrum / radians ** self.order[:, None])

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
        if len(kept) == len(self.names):
            return self
        return replace(
            self,
            names=[self.names[row] for row in kept],
            levels=self.levels[kept],
            relative=self.relative[kept],
            order=self.order[kept],
            values=self.values[kept],
        )

    def rows(self, *, floors: bool) -> list[int]:
        """Those of the floors' channels, or those of the ground's."""
        return [row for row, level in enumerate(self.levels) if (level > 0) == floors]

    def floors(self) -> "Spectra":
        return self.without([self.names[row] for row in self.rows(floors=False)])

    def part(self, first: int, last: int) -> "Spectra":
        return replace(self, values=self.values[:, first:last])

    @cached_property
    def elapsed(self) -> FloatArray:
        """(time,): the share of its energy that the average channel has shown so far."""
        energy = np.cumsum((self.values - self.values.mean(axis=1, keepdims=True)) ** 2, axis=1)
        return np.asarray((energy / np.maximum(energy[:, -1:], np.finfo(float).tiny)).mean(axis=0))
