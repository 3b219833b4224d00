"""The response spectrum of a motion."""

from functools import lru_cache

import numpy as np
from scipy import signal

from storeywatch_models.signals.arrays import FloatArray

_SAMPLES_A_CYCLE = 20
"""Of an oscillator. They find its peak to about 1%."""


def response_spectrum(
    ground: FloatArray, rate: float, periods: FloatArray, damping: float = 0.05
) -> FloatArray:
    """Pseudo-acceleration, (period,), m/s², of oscillators with `periods` in s.

    `ground` is (time,) in m/s² at `rate` Hz, with no offset. It is resampled for the fastest
    oscillators, and then taken as linear between its samples.
    """
    factors = 2 ** np.ceil(np.log2(_SAMPLES_A_CYCLE / (periods * rate))).clip(0).astype(int)
    # A slow oscillator may reach its peak after the ground has stopped.
    ground = np.pad(ground, (0, round(periods.max() * rate)))
    finer = {factor: signal.resample_poly(ground, factor, 1) for factor in set(factors.tolist())}
    peaks = [
        np.abs(signal.lfilter(*_oscillator(period * rate * factor, damping), finer[factor])).max()
        for period, factor in zip(periods, factors, strict=True)
    ]
    return np.array(peaks)


@lru_cache(maxsize=256)
def _oscillator(samples: float, damping: float) -> tuple[FloatArray, FloatArray]:
    """The filter from ground acceleration to pseudo-acceleration, for a period of `samples`.

    It is exact for an input that is linear between samples: such an input is a sum of ramps, and
    the filter's impulse response is the second difference of the response to one ramp.
    """
    radians, root = 2 * np.pi / samples, np.sqrt(1 - damping**2)
    steps = np.arange(4)
    decay, turn = np.exp(-damping * radians * steps), root * radians * steps
    ringing = decay * (2 * damping * np.cos(turn) + (2 * damping**2 - 1) / root * np.sin(turn))
    ramp = steps + (ringing - 2 * damping) / radians
    poles = np.array([1.0, -2 * decay[1] * np.cos(turn[1]), decay[2]])
    return np.convolve(np.diff(np.r_[0.0, ramp], 2), poles)[:3], poles
