"""Says which measured mode is which expected one."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray

STRAY_FREQUENCY, STRAY_SHAPE = 0.3, 0.7
"""How far an unrelated mode typically lies: in the frequency's logarithm, and in radians."""
_MOST_DIMENSIONS = 3
"""Of a shape. Its misfit is smooth, so further channels add little that is independent."""
_DOMINANT = 50.0
"""The odds that the mode which dominates one record also dominates another."""
_PERSISTENT = 400.0
"""Times its strength: the odds that a sharp mode is found again, and is not replaced by a stray
peak. From how often either happens in one-minute records of 72 healthy simulated buildings."""
_SHARP = 0.005
"""Error of a log frequency. Half the peaks with twice as much are blends of modes, or chance."""

Pairs = list[tuple[int, int]]
"""The place of an expected mode, and that of the measured one."""


def odds(
    frequencies: FloatArray,
    shapes: FloatArray,
    modes: Sequence[Mode],
    frequency_tolerance: float | FloatArray,
    shape_tolerance: float | FloatArray,
) -> FloatArray:
    """(..., expected, measured): the log odds that two modes are one, against chance.

    `frequencies` is (..., expected), in Hz, and `shapes` is (expected, channel). The tolerances
    are the errors of those expectations; Student's t allows for much greater ones.
    """
    spread = np.hypot(np.reshape(frequency_tolerance, (-1, 1)), [mode.error for mode in modes])
    apart = np.log(frequencies[..., None] / [mode.frequency for mode in modes]) / spread
    by_frequency = np.log(STRAY_FREQUENCY / spread) - 2.5 * np.log1p(apart**2 / 4)
    units = shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + np.finfo(float).tiny)
    misfit = 1 - (units @ np.array([mode.shape for mode in modes]).T) ** 2
    noise = [np.trace(m.covariance) - m.shape @ m.covariance @ m.shape for m in modes]
    variance = np.minimum(np.reshape(shape_tolerance, (-1, 1)) ** 2 + np.abs(noise), STRAY_SHAPE**2)
    by_shape = np.log(STRAY_SHAPE**2 / variance) / 2 - 1.25 * np.log1p(misfit / variance / 2)
    return np.asarray(by_frequency + min(shapes.shape[1] - 1, _MOST_DIMENSIONS) * by_shape)


def prominence(expected: Sequence[Mode], measured: Sequence[Mode]) -> FloatArray:
    """(expected, measured): what it adds to the log odds that both modes stand out."""
    sizes = [np.array([mode.amplitude for mode in modes]) for modes in (expected, measured)]
    both = np.outer(*(size / (size.max() or 1.0) for size in sizes))
    return np.asarray(np.log1p(_DOMINANT * both**2))


def persistence(expected: Sequence[Mode], measured: Sequence[Mode]) -> FloatArray:
    """(expected, measured): what it adds to the log odds that both are strong and sharp.

    A strong mode seldom vanishes, and a strong peak seldom comes from nowhere. Without this, a
    mode that damage has moved far would cost nothing to leave unexplained.
    """
    old, new = (
        np.array([(m.strength, m.error) for m in modes]).T for modes in (expected, measured)
    )
    blur = 1 + np.add.outer(old[1] ** 2, new[1] ** 2) / _SHARP**2
    return np.asarray(np.log1p(_PERSISTENT * np.sqrt(np.outer(old[0], new[0])) / blur))


def pair(log_odds: FloatArray) -> tuple[Pairs, float]:
    """The likeliest pairs by `log_odds`, (expected, measured), and the sum of their log odds."""
    rows, columns = optimize.linear_sum_assignment(np.maximum(log_odds, 0), maximize=True)
    pairs = [(int(r), int(c)) for r, c in zip(rows, columns, strict=True) if log_odds[r, c] > 0]
    return pairs, float(sum(log_odds[one] for one in pairs))
