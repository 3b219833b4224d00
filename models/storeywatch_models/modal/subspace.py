"""Modes and their errors from the response alone: covariance-driven subspace identification.

The channels' lagged covariances give a state-space model, weighted by canonical variates. Its
poles hold the building's modes, and also whatever colours the excitation: wind, soil, machines.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, signal

from storeywatch_models.arrays import FloatArray, IntArray
from storeywatch_models.modal.modes import Layout, Mode
from storeywatch_models.modal.tones import without_tones
from storeywatch_models.motion import ACCELERATION, Motion

_SAMPLES_A_CYCLE = 2.6
"""Of the highest mode, after decimation. More would lengthen the horizon for nothing."""
_USUAL_LAGS = 16
_MOST_ROWS = 400
"""Of the Hankel matrix, whose cost grows with their cube."""
_SAMPLES_A_ROW = 16
"""With fewer, chance correlations rival the real ones; with under half, they drown them."""
_FEWEST_LAGS = 3
_MOST_COMPONENTS = 20
"""Principal components of the channels that the state is estimated from."""
_NOISE_FLOOR = 1e-4
"""Share of a channel's variance added as white noise: no building is linear to better than 1%."""
_BEYOND_CHANCE = 2.6
"""Canonical correlations of pure noise stay under this many times √(rows / samples)."""
_WORTH_A_STATE = 1.6
"""The same multiple, for keeping a state. A few states of noise do no harm, while a weak one that
is left out, such as the soil's, bends the modes."""

_BAND_RATIO = 5.0
_LOWEST_BAND = 0.2
"""Hz, at its top: it then reaches below the first mode of the tallest towers."""
_FEWEST_CYCLES = 20

_LEAST_DAMPING = 0.0012
"""A sharper peak is a machine's tone."""
_MOST_DAMPING = 0.15
"""A broader peak belongs to the soil, the wind or a filter."""
_MOST_ERROR = 0.03
"""Of a frequency, relative: a pole known no better is noise."""


@dataclass(frozen=True)
class _Model:
    """x⁺ = A x + w, y = C x + e, with states of unit covariance."""

    transition: FloatArray
    output: FloatArray
    noise: FloatArray
    """Covariance of [w; e]."""
    correlations: FloatArray
    """(state,): how well the past predicts the future along each state."""
    chance: float
    """The most that noise alone would give."""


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
    lags = int(min(wanted, _MOST_ROWS / components, count / _SAMPLES_A_ROW / components))
    lags = max(lags, _FEWEST_LAGS)
    if count < lags * components * _SAMPLES_A_ROW / 2:
        return []
    covariances = sum(_lagged(span / size, 2 * lags + 1) for span in spans) / len(samples)
    model = _realise(np.asarray(covariances), components, count)
    order = first.order if first.ground is None else np.append(first.order, ACCELERATION)
    return sorted(_modes(model, rate, count, size, order), key=lambda mode: mode.frequency)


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


def _realise(covariances: FloatArray, components: int, count: float) -> _Model:
    """The state-space model with as many states as the correlations support."""
    lags, channels = len(covariances) // 2, covariances.shape[1]
    covariances[0] += _NOISE_FLOOR * np.eye(channels)
    axes = linalg.eigh(covariances[0])[1][:, -components:]
    ahead = axes.T @ covariances @ axes
    both = np.concatenate([ahead[:0:-1].transpose(0, 2, 1), ahead])

    def between(rows: IntArray, columns: IntArray) -> FloatArray:
        """The covariance of the components stacked at the times `rows` with those at `columns`."""
        blocks = both[rows[:, None] - columns + 2 * lags]
        return blocks.transpose(0, 2, 1, 3).reshape(len(rows) * components, -1)

    future, past = np.arange(lags), -1 - np.arange(lags)
    of_future, of_past = (
        linalg.solve_triangular(
            linalg.cholesky(between(times, times), lower=True),
            np.eye(lags * components),
            lower=True,
        )
        for times in (future, past)
    )
    left, correlations, right = linalg.svd(of_future @ between(future, past) @ of_past.T)
    unit = np.sqrt(lags * components / count)
    kept = correlations > _WORTH_A_STATE * unit
    kept[max(len(kept) // 2, 2 * components) :] = False
    states = right[kept] @ of_past
    observed = left[:, kept].T @ of_future / correlations[kept, None]
    transition = observed @ between(future + 1, past) @ states.T

    output = np.hstack(list(covariances[1 : lags + 1] @ axes)) @ states.T
    next_with_output = states @ np.vstack(list(axes.T @ covariances[:lags].transpose(0, 2, 1)))
    carried = states @ between(past + 1, past) @ states.T @ transition.T
    process = np.eye(len(states)) - carried - carried.T + transition @ transition.T
    cross = next_with_output - states @ between(past + 1, past) @ states.T @ output.T
    noise = np.block([[process, cross], [cross.T, covariances[0] - output @ output.T]])
    return _Model(transition, output, noise, correlations[kept], _BEYOND_CHANCE * unit)


def _modes(
    model: _Model, rate: float, count: float, size: FloatArray, order: IntArray
) -> list[Mode]:
    """Each mode, with the error that regressing [x⁺; y] on x leaves in it."""
    if not len(model.correlations):
        return []
    steps, vectors = np.linalg.eig(model.transition)
    inverse = np.linalg.pinv(vectors)
    shapes = model.output @ vectors
    state_covariance = inverse @ inverse.conj().T
    modes = []
    for index in np.flatnonzero(steps.imag > 0):
        step = steps[index]
        pole = np.log(step) * rate
        damping = -pole.real / abs(pole)
        predictable = np.average(model.correlations**2, weights=np.abs(inverse[index]) ** 2) ** 0.5
        if not _LEAST_DAMPING < damping < _MOST_DAMPING or predictable < model.chance:
            continue
        gaps = np.where(np.arange(len(steps)) == index, np.inf, step - steps)
        of_pole = np.append(inverse[index] * rate / (step * pole), np.zeros(len(size)))
        of_shape = np.hstack([shapes / gaps @ inverse, np.eye(len(size))])
        # To displacements in SI, turned so that the channels are as nearly in phase as can be.
        turn = pole ** -order.astype(float)
        turn *= np.exp(
            -0.5j * np.angle(np.sum((shapes[:, index] * turn * abs(pole) ** order) ** 2))
        )
        shape = (shapes[:, index] * turn * size).real
        length = np.linalg.norm(shape)
        sensitivity = np.vstack([of_pole, of_shape * (turn * size / length)[:, None]])
        leverage = np.sum(np.abs(vectors[:, index] / model.correlations) ** 2) / count
        covariance = leverage / 2 * (sensitivity @ model.noise @ sensitivity.conj().T).real
        strength = 2 * state_covariance[index, index].real * np.mean(np.abs(shapes[:, index]) ** 2)
        if covariance[0, 0] < _MOST_ERROR**2:
            frequency = abs(pole) / (2 * np.pi)
            covariance = (covariance + covariance.T) / 2
            modes.append(Mode(frequency, damping, shape / length, covariance, min(strength, 1.0)))
    return modes
