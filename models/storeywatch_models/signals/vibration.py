"""Evenly sampled horizontal motion of a whole building."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from storeywatch_models.signals.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Vibration:
    """Samples with no gaps, in SI, with the sensors' offsets still in."""

    rate: float
    """Hz."""
    samples: FloatArray
    """(channel, time)."""
    levels: IntArray
    """(channel,); 0 is the ground."""
    axes: FloatArray
    """(channel, 2): the unit vector in plan along which it measures."""
    order: IntArray
    """(channel,): 0 for displacement, 1 for velocity, 2 for acceleration."""
    relative: BoolArray
    """(channel,): whether it is measured against the ground."""

    @property
    def duration(self) -> float:
        """s."""
        return float(self.samples.shape[1] / self.rate)

    def cut(self, first: int, last: int) -> Self:
        return replace(self, samples=self.samples[:, first:last])

    def select(self, channels: Sequence[int] | IntArray) -> Self:
        rows = np.asarray(channels, dtype=np.int64)
        return type(self)(
            self.rate,
            self.samples[rows],
            self.levels[rows],
            self.axes[rows],
            self.order[rows],
            self.relative[rows],
        )

    def detrended(self) -> FloatArray:
        """(channel, time): each channel less its straight line."""
        count = self.samples.shape[1]
        lines = np.ones((2, count))
        lines[1] = np.arange(count) - (count - 1) / 2
        trend = self.samples @ lines.T / [count, lines[1] @ lines[1]] @ lines
        return np.asarray(np.subtract(self.samples, trend, out=trend))
