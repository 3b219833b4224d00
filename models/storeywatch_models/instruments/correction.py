"""Takes a sensor's response out of its samples."""

from collections.abc import Callable

import numpy as np
from scipy import fft, interpolate

from storeywatch_models.signals.arrays import ComplexArray, FloatArray
from storeywatch_models.signals.resampling import resample, usual_interval

Gain = Callable[[FloatArray], ComplexArray]
"""What is recorded of a unit of motion, (frequency,), at frequencies in Hz."""

WATER_LEVEL = 1e-3
"""Of the passband's gain: 60 dB, as in ObsPy. What a sensor weakens more is lost in its noise."""
_BAND = np.geomspace(0.02, 50.0, 200)
"""Hz: from below the tallest building's first mode to above any mode that is tracked."""
_LONGEST_HOLE = 0.25
"""s. A longer one is not bridged: the correction starts afresh after it."""
_FEWEST_SAMPLES = 8


def lowest_frequency(gain: Gain) -> float:
    """Hz, down to which the motion can be restored."""
    size = np.abs(gain(_BAND))
    return float(_BAND[np.argmax(size >= WATER_LEVEL * size.max())])


def corrected(time: FloatArray, values: FloatArray, gain: Gain, lowest: float) -> FloatArray:
    """The motion above `lowest` Hz, (sample,), that was recorded as `values` at `time`, s."""
    cuts = np.flatnonzero(np.diff(time) > _LONGEST_HOLE) + 1
    runs = zip(np.split(time, cuts), np.split(values, cuts), strict=True)
    return np.concatenate([_run(at, run, gain, lowest) for at, run in runs])


def _run(time: FloatArray, values: FloatArray, gain: Gain, lowest: float) -> FloatArray:
    if len(time) < _FEWEST_SAMPLES:
        return np.asarray(values - values.mean())
    since = time - time[0]
    grid = np.linspace(0, since[-1], round(since[-1] / usual_interval(since)) + 1)
    even = _deconvolved(resample(since, values, grid), grid, gain, lowest)
    return np.asarray(interpolate.CubicSpline(grid, even)(since))


def _deconvolved(values: FloatArray, since: FloatArray, gain: Gain, lowest: float) -> FloatArray:
    """Divides by the gain, under a zero-phase high-pass filter, and tapers nothing.

    The motion beyond the ends is unknown. All that it can leave within them is that filter's
    own free decay from either end, which is fitted and removed.
    """
    length = fft.next_fast_len(len(values), real=True)
    frequency = fft.rfftfreq(length, since[1])
    recorded = gain(frequency)
    inverse = recorded.conj() / (np.abs(recorded) ** 2 + (WATER_LEVEL / 10) ** 2)
    passed = frequency**4 / (frequency**4 + lowest**4)
    spectrum = fft.rfft(values - values.mean(), length) * inverse * passed
    motion = fft.irfft(spectrum, length)[: len(values)]
    decay = np.exp((1j - 1) * np.sqrt(2) * np.pi * lowest * since)
    tails = np.column_stack([decay.real, decay.imag, decay.real[::-1], decay.imag[::-1]])
    return np.asarray(motion - tails @ np.linalg.lstsq(tails, motion)[0])
