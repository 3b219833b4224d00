"""Modes and their errors from the response alone: covariance-driven subspace identification.

The channels' lagged covariances give a state-space model, weighted by canonical variates. Its
poles hold the building's modes, and also whatever colours the excitation: wind, soil, machines.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from storeywatch_models.modal.modes import Layout, Mode
from storeywatch_models.modal.realisation import beyond_chance, modes_of, realise
from storeywatch_models.modal.tones import without_tones
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION, Motion

_SAMPLES_A_CYCLE = 2.6
"""Of the highest mode, after decimation. More would lengthen the horizon for nothing."""
_USUAL_LAGS = 16
_MOST_ROWS = 400
"""Of the Hankel matrix, whose cost grows with their cube."""
_USUAL_CHANCE, _MOST_CHANCE = 0.65, 0.92
"""Chance correlations: lags are cut to stay under the first; past the second, nothing counts."""
_FEWEST_LAGS = 3
_MOST_COMPONENTS = 20
"""Principal components of the channels that the state is estimated from."""

_BAND_RATIO = 5.0
_LOWEST_BAND = 0.2
"""Hz, at its top: it then reaches below the first mode of the tallest towers."""
_FEWEST_CYCLES = 20


def layout_of(motion: Motion) -> Layout:
    """The channels of `identify_modes`' shapes: those measured, then the ground if it has one."""
    if motion.ground is None:
        return Layout(motion.levels, motion.relative)
    return Layout(np.append(motion.levels, 0), np.append(motion.relative, False))


def identify_modes(motions: Sequence[Motion], lowest: float, highest: float) -> list[Mode]:
    """The lightly damped modes from about `lowest` to `highest` Hz, ascending.

    The motions share their channels, and nothing is assumed of the time between them.
    """
    first = motions[0]
    rate = first.rate / max(1, int(first.rate / (_SAMPLES_A_CYCLE * highest)))
    spans = [_decimated(motion, rate, lowest) for motion in motions]
    samples = np.concatenate(spans)
    size = np.sqrt(np.mean(samples**2, axis=0))
    if not size.all():
        return []
    count = _effective_count(samples / size, max(round(3 * rate / lowest), 64))
    components = min(len(size), _MOST_COMPONENTS)
    wanted = max(rate / lowest, _USUAL_LAGS, 48 / components)
    affordable = count / components / beyond_chance(components) ** 2
    lags = int(min(wanted, _MOST_ROWS / components, affordable * _USUAL_CHANCE**2))
    lags = max(lags, _FEWEST_LAGS)
    if lags > affordable * _MOST_CHANCE**2:
        return []
    covariances = sum(_lagged(span / size, 2 * lags + 1) for span in spans) / len(samples)
    model = realise(np.asarray(covariances), components, count)
    order = first.order if first.ground is None else np.append(first.order, ACCELERATION)
    return sorted(
        modes_of(model, rate, count, size, order, len(first.order)), key=lambda mode: mode.frequency
    )


def survey_modes(motions: Sequence[Motion]) -> list[Mode]:
    """The modes of a building of which nothing is known, ascending: band by band, downwards."""
    duration = sum(motion.duration for motion in motions)
    highest = motions[0].rate / _SAMPLES_A_CYCLE
    modes: list[Mode] = []
    while highest * duration > _FEWEST_CYCLES and highest > _LOWEST_BAND:
        lowest = highest / _BAND_RATIO
        found = identify_modes(motions, lowest, highest)
        modes += [mode for mode in found if 0.9 * lowest < mode.frequency < 1.1 * highest]
        highest = lowest
    # The bands overlap: of two sightings of one mode, keep the more precise.
    kept: list[Mode] = []
    for mode in sorted(modes, key=lambda mode: mode.covariance[0, 0]):
        if not any(_same(mode, other) for other in kept):
            kept.append(mode)
    return sorted(kept, key=lambda mode: mode.frequency)


def _same(mode: Mode, other: Mode) -> bool:
    close = abs(np.log(mode.frequency / other.frequency)) < mode.damping + other.damping
    return bool(close and abs(mode.shape @ other.shape) > 0.9)


def _decimated(motion: Motion, rate: float, lowest: float) -> FloatArray:
    """(time, channel) at `rate`, tapered, less tones and drift far below `lowest` Hz."""
    columns = motion.measured.T
    if motion.ground is not None:
        columns = np.vstack([columns, motion.ground])
    length = columns.shape[1]
    ramp = np.linspace(-1, 1, length)
    columns = columns - columns.mean(axis=1, keepdims=True)
    columns -= np.outer(columns @ ramp / (ramp @ ramp), ramp)
    tapered = min(0.25, 4 / lowest / motion.duration)
    columns *= signal.windows.tukey(length, tapered)

    kept = int(np.ceil(length * rate / motion.rate))
    padded = fft.next_fast_len(kept, real=True)
    spectrum = fft.rfft(columns, round(padded * motion.rate / rate), norm="forward")
    # Cut square, as a filter's slope would cost states. The high-pass is alike on all channels.
    spectrum = spectrum[:, : padded // 2 + 1]
    delay = np.exp(-2j * np.pi * np.arange(spectrum.shape[1]) / padded)
    spectrum *= (1 - delay) / (1 - np.exp(-2 * np.pi * lowest / 4 / rate) * delay)
    samples = np.ascontiguousarray(fft.irfft(spectrum, padded, norm="forward")[:, :kept].T)
    return without_tones(samples, signal.windows.tukey(kept, tapered))


def _effective_count(samples: FloatArray, block: int) -> float:
    """The number of steady samples that these are worth: a burst outweighs the rest."""
    power = np.add.reduceat(np.sum(samples**2, axis=1), np.arange(0, len(samples), block))
    return float(min(len(samples), block * power.sum() ** 2 / (power @ power)))


def _lagged(samples: FloatArray, lags: int) -> FloatArray:
    """Σ y(t + lag) y(t)ᵀ, (lag, channel, channel)."""
    length = len(samples)
    return np.array([samples[lag:].T @ samples[: max(length - lag, 0)] for lag in range(lags)])
