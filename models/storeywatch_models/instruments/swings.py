"""How hard each whole second shook, from that second's samples alone, whatever the sensor.

No filter carries state from one second to the next, so the order of arrival does not matter.
"""

import numpy as np
from scipy import fft

from storeywatch_models.instruments.correction import Gain
from storeywatch_models.signals.arrays import ComplexArray, FloatArray

_HIGHEST = 5.0
"""Hz. Faster motion causes no drift, and differentiating it would mostly amplify noise."""
_RESOLVED = 1.0
"""Hz. Slower terms of one second are mostly leakage, which a geophone's gain must not magnify."""
_ABOVE_NOISE = 4.0
"""Times its white noise by which a displacement must vary before it is differentiated twice."""
_FEWEST_SAMPLES = 8
"""In a second, for a fourth difference to show the noise."""


def swings(
    time: FloatArray, values: FloatArray, derivative: int, gain: Gain | None, least: float
) -> dict[int, float]:
    """Half the range of acceleration, m/s², in each whole second where that is `least` or more.

    `values`, (sample,), in SI at `time`, are `derivative` steps short of an acceleration, and were
    recorded through `gain`.
    """
    most = 1.0
    if derivative:
        most = np.abs(_factors(np.arange(1, 2 * _HIGHEST + 1) / 2, derivative, gain)).sum()
    if not len(values) or most * np.ptp(values) < 2 * least:
        return {}
    seconds = np.floor(time)
    starts = np.flatnonzero(np.diff(seconds, prepend=-np.inf))
    sizes = (np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)) / 2
    if derivative:
        counts = np.diff(starts, append=len(values))
        possible, sizes = most * sizes >= least, np.zeros(len(sizes))
        for count in np.unique(counts[possible & (counts >= _FEWEST_SAMPLES)]):
            alike = possible & (counts == count)
            rows = starts[alike, None] + np.arange(count)
            sizes[alike] = _differentiated(time[rows], values[rows], derivative, gain)
    return {int(seconds[starts[at]]): float(sizes[at]) for at in np.flatnonzero(sizes >= least)}


def _factors(frequency: FloatArray, derivative: int, gain: Gain | None) -> ComplexArray:
    """Acceleration for a unit of what is recorded, (frequency,)."""
    recorded = gain(np.maximum(frequency, _RESOLVED)) if gain else 1.0
    return np.asarray((2j * np.pi * frequency) ** derivative / recorded)


def _differentiated(
    time: FloatArray, values: FloatArray, derivative: int, gain: Gain | None
) -> FloatArray:
    """The swing, (second,), of samples (second, sample); 0 where more of them are to come.

    A second of velocity is taken as a cosine series, which has no jump at either end.
    """
    count = values.shape[1]
    usable = (time[:, -1] - time[:, 0]) * (count + 1) / (count - 1) >= 1
    if derivative > 1:
        noise = np.sqrt(np.mean(np.diff(values, 4) ** 2, axis=1) / 70)  # squared binomial weights
        share = (time - time[:, :1]) / (time[:, -1:] - time[:, :1])
        bent = values - share * (values[:, -1:] - values[:, :1])
        usable &= bent.std(axis=1) >= _ABOVE_NOISE * noise
        values = np.diff(values) / np.diff(time)
    length = values.shape[1]
    cosines = fft.dct(values)[:, 1 : int(2 * _HIGHEST) + 1] / length
    frequency = np.arange(1, cosines.shape[1] + 1) / 2 * count / length
    waves = np.exp(2j * np.pi * frequency[:, None] * (np.arange(length) + 0.5) / count)
    acceleration = ((cosines * _factors(frequency, 1, gain)) @ waves).real
    return np.where(usable, np.ptp(acceleration, axis=1) / 2, 0.0)
