"""Clock skew from resonances: in a mode, all floors pass through rest at the same instant."""

import numpy as np

from storeywatch.assessment.sensors.motion import ComplexArray, Motion
from storeywatch.assessment.sensors.resonances import Resonance
from storeywatch.assessment.sensors.wording import either, skew_fault
from storeywatch.domain.results import SensorFault
from storeywatch_models.signals.arrays import FloatArray

PHASE_TOLERANCE = 0.025
"""Of a shape's largest entry: how far out of step uneven damping puts a healthy floor."""
DAMPING = 0.04
"""A generous ratio. The other modes put a floor out of step in proportion to it."""
MIN_DELAY = 0.007
"""s. Healthy wireless sensors are up to half a sample apart."""
MAX_DELAY = 1.0
"""s: as far as the search goes. A longer delay is still found, but sized wrongly."""
MIN_EVIDENCE = 14.0
"""Twice the log-likelihood ratio."""
MOST_SKEWED = 3


def skew_faults(motion: Motion, resonances: list[Resonance]) -> list[SensorFault]:
    """Channels that one delay brings into step at every peak, while the others are in step."""
    rows = motion.rows(floors=True)
    if len(rows) < 2 or not resonances:
        return []
    shapes = np.array([peak.shape for peak in resonances])
    radians = 2 * np.pi * np.array([peak.frequency for peak in resonances])
    largest = np.abs(shapes).max(axis=1, keepdims=True)
    variance = np.array([np.diag(p.scatter) + (DAMPING * np.abs(p.slope)) ** 2 for p in resonances])
    blur = np.array([[0.3 / peak.prominence] for peak in resonances])
    variance += ((PHASE_TOLERANCE + blur) * largest) ** 2
    if 0 in motion.levels:
        # Ground motion that is left in a shape puts the floors out of step by as much.
        variance += np.minimum(np.abs(shapes[:, :1]), 0.2 * largest) ** 2

    def cost(kept: list[int]) -> float:
        lag = _in_step(shapes, kept)[:, kept].imag
        return float(_cost(lag**2 / variance[:, kept]).sum())

    before, count = cost(rows), len(rows)
    faults: list[SensorFault] = []
    while before > MIN_EVIDENCE and len(faults) < min(MOST_SKEWED, max((count - 1) // 2, 1)):
        rests = sorted((cost([r for r in rows if r != row]), row) for row in rows)
        trials = []
        for rest, row in rests[:3]:
            turned = _in_step(shapes, [r for r in rows if r != row])[:, row]
            delay, left = _best_delay(turned, radians, variance[:, row])
            trials.append((rest + left, row, delay))
        after, row, delay = min(trials)
        if cost(rows) - after < MIN_EVIDENCE or abs(delay) < MIN_DELAY:
            break
        faults.append(skew_fault(motion.names[row], delay))
        if count == 2:
            faults = either([*faults, skew_fault(motion.names[sum(rows) - row], -delay)])
        if after < 0.35 * before:
            return faults
        rows.remove(row)
    return []


def _in_step(shapes: ComplexArray, rows: list[int]) -> ComplexArray:
    """`shapes`, (peak, channel), each turned so that the channels in `rows` are real."""
    phase = np.angle((shapes[:, rows] ** 2).sum(axis=1, keepdims=True)) / 2
    return np.asarray(shapes * np.exp(-1j * phase))


def _best_delay(
    turned: ComplexArray, radians: FloatArray, variance: FloatArray
) -> tuple[float, float]:
    """The delay in s that makes a channel's entries, (peak,), most nearly real; and its cost."""
    step = min(0.05 / radians.max(), 0.001)
    delays = np.arange(-MAX_DELAY, MAX_DELAY, step)
    lag = (turned * np.exp(1j * np.outer(delays, radians))).imag
    # Of the many delays that fit a few peaks, the shortest is the likeliest.
    costs = _cost(lag**2 / variance).sum(axis=1) + 2 * np.log1p(np.abs(delays) / 0.02)
    return float(delays[costs.argmin()]), float(costs.min()) - 2.0


def _cost(squared: FloatArray) -> FloatArray:
    """Student's t with 6 degrees of freedom, so that no single peak decides."""
    return np.asarray(7 * np.log1p(squared / 6))
