"""Clock skew from modes: in a mode, all floors pass through rest at the same instant."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import ComplexArray, FloatArray, IntArray

PHASE_TOLERANCE = 0.025
"""Of a shape's largest entry: the imaginary part that non-proportional damping can give."""
MIN_DELAY = 0.007
"""s. Healthy wireless sensors are up to half a sample apart."""
MAX_DELAY = 1.0
"""s: as far as the search goes. A longer delay is still found, but sized wrongly."""
MIN_EVIDENCE = 14.0
"""Twice the log-likelihood ratio."""
MOST_SKEWED = 3


def modal_delays(
    levels: IntArray, directions: NDArray[np.str_], modes: Sequence[Mode]
) -> list[dict[int, float]]:
    """s by which channels are late, if one delay puts each in phase with the others in every mode.

    The arrays are (channel,). Each fault has its channel's row, or two rows if it may be in either.
    Each direction has its own phase, since close modes move a floor in an ellipse.
    """
    floors = Counter(directions[levels > 0])
    rows = [row for row, level in enumerate(levels) if level and floors[directions[row]] > 1]
    if len(rows) < 2 or not modes:
        return []
    shapes = np.array([mode.shape + 1j * mode.quadrature for mode in modes])
    radians = 2 * np.pi * np.array([mode.frequency for mode in modes])
    variance = np.array([np.diag(mode.covariance).clip(0) for mode in modes])
    variance += (PHASE_TOLERANCE * np.abs(shapes).max(axis=1, keepdims=True)) ** 2
    # Non-proportional damping mixes neighbouring modes in, out of phase; the closer, the more.
    damping = np.array([[mode.damping] for mode in modes])
    gaps = np.abs(np.log(radians[:, None] / radians)) + np.diag(np.full(len(modes), np.inf))
    variance += (damping / np.maximum(gaps, damping) / 2) ** 2 @ np.abs(shapes) ** 2

    def cost(kept: list[int]) -> float:
        lag = _in_step(shapes, variance, kept, directions)[:, kept].imag
        return float(_cost(lag**2 / variance[:, kept]).sum())

    before, count = cost(rows), len(rows)
    faults: list[dict[int, float]] = []
    while before > MIN_EVIDENCE and len(faults) < min(MOST_SKEWED, max((count - 1) // 2, 1)):
        rests = sorted((cost([r for r in rows if r != row]), row) for row in rows)
        trials = []
        for rest, row in rests[:3]:
            others = [r for r in rows if r != row]
            turned = _in_step(shapes, variance, others, directions)[:, row]
            delay, left = _best_delay(turned, radians, variance[:, row])
            trials.append((rest + left, row, delay))
        after, row, delay = min(trials)
        if cost(rows) - after < MIN_EVIDENCE or abs(delay) < MIN_DELAY:
            break
        peers = [r for r in rows if r != row and directions[r] == directions[row]]
        faults.append({row: delay, peers[0]: -delay} if len(peers) == 1 else {row: delay})
        if after < 0.35 * before:
            return faults
        rows.remove(row)
    return []


def _in_step(
    shapes: ComplexArray, variance: FloatArray, rows: list[int], directions: NDArray[np.str_]
) -> ComplexArray:
    """`shapes`, (mode, channel), turned so that each direction's channels in `rows` are real."""
    phase = np.angle((shapes**2 / variance)[:, rows] @ (directions[rows, None] == directions)) / 2
    return np.asarray(shapes * np.exp(-1j * phase))


def _best_delay(
    turned: ComplexArray, radians: FloatArray, variance: FloatArray
) -> tuple[float, float]:
    """The delay in s that makes a channel's entries, (mode,), most nearly real; and its cost."""
    step = min(0.05 / radians.max(), 0.001)
    delays = np.arange(-MAX_DELAY, MAX_DELAY, step)
    phases = (np.outer(delays, radians) + np.angle(turned)).astype(np.float32)
    lag = np.abs(turned) * np.sin(phases)
    # Of the many delays that fit a few modes, the shortest is the likeliest.
    costs = _cost(lag**2 / variance).sum(axis=1) + 2 * np.log1p(np.abs(delays) / 0.02)
    return float(delays[costs.argmin()]), float(costs.min()) - 2.0


def _cost(squared: FloatArray) -> FloatArray:
    """Student's t with 6 degrees of freedom, so that no single mode decides."""
    return np.asarray(7 * np.log1p(squared / 6))
