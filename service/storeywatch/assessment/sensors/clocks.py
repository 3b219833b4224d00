"""Clock skew from modes: in a mode, all floors pass through rest at the same instant."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from storeywatch.assessment.sensors.wording import either, skew_fault
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Channel
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import ComplexArray, FloatArray

PHASE_TOLERANCE = 0.025
"""Of a shape's largest entry: how far out of step uneven damping puts a healthy floor."""
MIN_DELAY = 0.007
"""s. Healthy wireless sensors are up to half a sample apart."""
MAX_DELAY = 1.0
"""s: as far as the search goes. A longer delay is still found, but sized wrongly."""
MIN_EVIDENCE = 14.0
"""Twice the log-likelihood ratio."""
MOST_SKEWED = 3


def skew_faults(channels: Sequence[Channel], modes: Sequence[Mode]) -> list[SensorFault]:
    """Channels that one delay brings into step in every mode, while the others are in step.

    Each direction keeps its own step, since close modes move a floor in an ellipse.
    """
    floors = Counter(channel.direction for channel in channels if channel.level)
    rows = [row for row, c in enumerate(channels) if c.level and floors[c.direction] > 1]
    if len(rows) < 2 or not modes:
        return []
    names = [channel.name for channel in channels]
    directions = np.array([channel.direction for channel in channels])
    shapes = np.array([mode.shape + 1j * mode.quadrature for mode in modes])
    radians = 2 * np.pi * np.array([mode.frequency for mode in modes])
    variance = np.array([np.diag(mode.covariance).clip(0) for mode in modes])
    variance += (PHASE_TOLERANCE * np.abs(shapes).max(axis=1, keepdims=True)) ** 2
    # Uneven damping mixes into a mode, out of step, the more of another the closer that is.
    damping = np.array([[mode.damping] for mode in modes])
    gaps = np.abs(np.log(radians[:, None] / radians)) + np.diag(np.full(len(modes), np.inf))
    variance += (damping / np.maximum(gaps, damping) / 2) ** 2 @ np.abs(shapes) ** 2

    def cost(kept: list[int]) -> float:
        lag = _in_step(shapes, kept, directions)[:, kept].imag
        return float(_cost(lag**2 / variance[:, kept]).sum())

    before, count = cost(rows), len(rows)
    faults: list[SensorFault] = []
    while before > MIN_EVIDENCE and len(faults) < min(MOST_SKEWED, max((count - 1) // 2, 1)):
        rests = sorted((cost([r for r in rows if r != row]), row) for row in rows)
        trials = []
        for rest, row in rests[:3]:
            turned = _in_step(shapes, [r for r in rows if r != row], directions)[:, row]
            delay, left = _best_delay(turned, radians, variance[:, row])
            trials.append((rest + left, row, delay))
        after, row, delay = min(trials)
        if cost(rows) - after < MIN_EVIDENCE or abs(delay) < MIN_DELAY:
            break
        faults.append(skew_fault(names[row], delay))
        peers = [r for r in rows if r != row and channels[r].direction == channels[row].direction]
        if len(peers) == 1:
            faults = either([*faults, skew_fault(names[peers[0]], -delay)])
        if after < 0.35 * before:
            return faults
        rows.remove(row)
    return []


def _in_step(shapes: ComplexArray, rows: list[int], directions: NDArray[np.str_]) -> ComplexArray:
    """`shapes`, (mode, channel), turned so that each direction's channels in `rows` are real."""
    phase = np.angle(shapes[:, rows] ** 2 @ (directions[rows, None] == directions)) / 2
    return np.asarray(shapes * np.exp(-1j * phase))


def _best_delay(
    turned: ComplexArray, radians: FloatArray, variance: FloatArray
) -> tuple[float, float]:
    """The delay in s that makes a channel's entries, (mode,), most nearly real; and its cost."""
    step = min(0.05 / radians.max(), 0.001)
    delays = np.arange(-MAX_DELAY, MAX_DELAY, step)
    lag = (turned * np.exp(1j * np.outer(delays, radians))).imag
    # Of the many delays that fit a few modes, the shortest is the likeliest.
    costs = _cost(lag**2 / variance).sum(axis=1) + 2 * np.log1p(np.abs(delays) / 0.02)
    return float(delays[costs.argmin()]), float(costs.min()) - 2.0


def _cost(squared: FloatArray) -> FloatArray:
    """Student's t with 6 degrees of freedom, so that no single mode decides."""
    return np.asarray(7 * np.log1p(squared / 6))
