"""Modes and their errors from the response alone: covariance-driven subspace identification.

The channels' lagged covariances give a state-space model, weighted by canonical variates. Its
poles hold the building's modes, and also whatever colours the excitation: wind, soil, machines.
The spectrum is taken band by band, each moved down to zero frequency, so that a small model
serves each band and slow drift reaches none.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from storeywatch_models.modal.bands import band_by_band, band_edges
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.realisation import Band, beyond_chance, modes_of, realise
from storeywatch_models.modal.tones import without_tones
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.vibration import Vibration

_SAMPLES_A_SHIFT = 24
"""A band's sampling rate over its lowest frequency: it reaches from 1 to 13 times that."""
_CORE_TOP, _CORE_RATIO = 10.4, 6.0
"""Modes are taken from a band's core alone, as its square edges bend those beside them."""
_FEWEST_CYCLES = 10
"""Of a mode, in the record."""

_USUAL_LAGS = 16
_FEWEST_LAGS = 4
_FEWEST_ROWS, _MOST_ROWS = 48, 144
"""Of the Hankel matrix, whose cost grows with their cube. A band holds up to a dozen modes."""
_MOST_COMPONENTS = 12
"""Principal components of the channels that the state is estimated from."""
_USUAL_CHANCE, _MOST_CHANCE = 0.65, 0.92
"""Chance correlations: rows are cut to stay under the first; past the second, nothing counts."""


def ambient_modes(spans: Sequence[Vibration], lowest: float, highest: float) -> list[Mode]:
    """The lightly damped modes from `lowest` to `highest` Hz, ascending.

    The spans share their channels, and nothing is assumed of the time between them.
    """
    lowest = max(lowest, _FEWEST_CYCLES / sum(span.duration for span in spans))
    highest = min(highest, spans[0].rate / (_SAMPLES_A_SHIFT + 2) * _CORE_TOP)
    if lowest >= highest:
        return []
    detrended = [span.detrended() for span in spans]
    return band_by_band(
        lambda _, high: _in_band(spans[0], detrended, high),
        band_edges(lowest, highest, _CORE_RATIO),
    )


def _in_band(layout: Vibration, detrended: Sequence[FloatArray], top: float) -> list[Mode]:
    """The modes of the band whose core reaches up to `top` Hz."""
    cycle = fft.prev_fast_len(int(layout.rate * _CORE_TOP / top), real=True)
    cycle = max(cycle, _SAMPLES_A_SHIFT + 2)
    spans = [_moved_down(samples, cycle) for samples in detrended]
    samples = np.concatenate(spans)
    size = np.sqrt(np.mean(samples**2, axis=0))
    if not (size.all() and np.isfinite(size).all()):
        return []
    count = _effective_count(samples / size, 2 * _SAMPLES_A_SHIFT)
    affordable = count / beyond_chance(min(len(size), _MOST_COMPONENTS)) ** 2
    rows = min(affordable * _USUAL_CHANCE**2, _MOST_ROWS)
    components = int(np.clip(rows / (1.5 * _FEWEST_LAGS), min(3, len(size)), len(size)))
    components = min(components, _MOST_COMPONENTS)
    lags = int(
        max(min(max(_USUAL_LAGS, _FEWEST_ROWS / components), rows / components), _FEWEST_LAGS)
    )
    if lags * components > affordable * _MOST_CHANCE**2:
        return []
    covariances = sum(_lagged(span / size, 2 * lags + 1) for span in spans) / len(samples)
    shift = layout.rate / cycle
    band = Band(_SAMPLES_A_SHIFT * shift, shift, count, size)
    return modes_of(realise(np.asarray(covariances), components, count), band, layout)


def _moved_down(samples: FloatArray, cycle: int) -> FloatArray:
    """(time, channel): the band whose lowest frequency takes `cycle` samples, less its tones."""
    length = samples.shape[1]
    tapered = min(0.25, 2 * cycle / length)
    shift = fft.next_fast_len(-(-length // cycle), real=True)
    windowed = samples * signal.windows.tukey(length, tapered)
    spectrum = fft.rfft(windowed, shift * cycle, norm="forward")
    padded = shift * _SAMPLES_A_SHIFT
    kept = -(-length * _SAMPLES_A_SHIFT // cycle)
    band = fft.irfft(spectrum[:, shift : shift + padded // 2 + 1], padded, norm="forward")
    moved = np.ascontiguousarray(band[:, :kept].T)
    return without_tones(moved, signal.windows.tukey(kept, tapered), length / cycle)


def _effective_count(samples: FloatArray, block: int) -> float:
    """The number of steady samples that these are worth: a burst outweighs the rest."""
    power = np.add.reduceat(np.sum(samples**2, axis=1), np.arange(0, len(samples), block))
    return float(min(len(samples), block * power.sum() ** 2 / (power @ power)))


def _lagged(samples: FloatArray, lags: int) -> FloatArray:
    """Σ y(t + lag) y(t)ᵀ, (lag, channel, channel)."""
    length = len(samples)
    return np.array([samples[lag:].T @ samples[: max(length - lag, 0)] for lag in range(lags)])
