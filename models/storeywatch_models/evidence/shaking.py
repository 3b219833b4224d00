"""Tells the shaking in a span from the steady vibration around it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION
from storeywatch_models.signals.vibration import Vibration

BURST = 5.0
"""Response, as a multiple of the usual, that marks shaking. Steady vibration never reaches it."""
AROUND_A_BURST = 10.0
"""s before and after, in which the response is still far from steady."""
_STRETCH = 2.0
"""s over which the response's size is taken."""


@dataclass(frozen=True)
class Sizes:
    """The response's standard deviation in each short stretch of time."""

    ends: FloatArray
    """(stretch,), s."""
    values: FloatArray

    @classmethod
    def of(cls, samples: FloatArray, start: float, rate: float) -> Self:
        """Of `samples`, (channel, time), taken together."""
        length = min(max(round(_STRETCH * rate), 2), samples.shape[1])
        whole = samples[:, : samples.shape[1] // length * length].reshape(len(samples), -1, length)
        ends = start + np.arange(1, whole.shape[1] + 1) * length / rate
        return cls(ends, np.sqrt(whole.var(axis=2).sum(axis=0)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate(each) for each in zip(*(vars(p).values() for p in parts), strict=True))
        )

    def bursts(self, usual: float) -> FloatArray:
        """The times at which the response was shaking, beside its `usual` size."""
        return self.ends[self.values > BURST * usual]


def filled(span: Vibration) -> float:
    """The share of the span that its energy fills."""
    # Differences favour the higher modes. The first swells and fades in a steady wind too.
    power = np.diff(span.samples, axis=1) ** 2
    power = (power / (power.mean(axis=1, keepdims=True) + np.finfo(float).tiny)).sum(axis=0)
    parts = np.add.reduceat(power, np.arange(0, len(power), round(_STRETCH * span.rate) or 1))
    return float(parts.mean() ** 2 / (np.mean(parts**2) + np.finfo(float).tiny))


def peak_acceleration(span: Vibration) -> float:
    """m/s², of the channel that reads most."""
    steps = ACCELERATION - span.order
    return max(
        float(np.ptp(np.diff(samples, count)) * span.rate**count / 2)
        for samples, count in zip(span.samples, steps.tolist(), strict=True)
    )
