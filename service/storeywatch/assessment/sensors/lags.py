"""Clock skew too long for phases to measure: the delay is found by correlation."""

from dataclasses import replace

import numpy as np

from storeywatch.assessment.sensors.calibration import SURE, carried_by_ground
from storeywatch.assessment.sensors.coherence import (
    RELATED,
    best_delay,
    correlation,
    nearest,
    slow_band,
)
from storeywatch.assessment.sensors.motion import Motion
from storeywatch.assessment.sensors.resonances import Resonance
from storeywatch.assessment.sensors.wording import skew_fault
from storeywatch.domain.results import SensorFault


def displaced_floors(motion: Motion, first: Resonance) -> list[SensorFault]:
    """A floor channel whose clock is out by half a period or more, in ground motion."""
    whitened = np.exp(1j * np.angle(motion.tapered))
    for row in motion.rows(floors=True):
        near = nearest(motion, row)[:2]
        delays = [best_delay(motion, correlation(whitened[row], whitened[r])) for r in near]
        delay = float(np.mean(delays))
        far = len(near) > 1 and abs(delay) > max(0.5 / first.frequency, 3 * np.ptp(delays))
        if far and _fits_when_advanced(motion, row, delay):
            return [skew_fault(motion.names[row], delay)]
    return []


def displaced_ground(motion: Motion, edge: float, yielding: bool) -> list[SensorFault]:
    """Ground channels that show, at another time, what carries the floors below `edge` Hz."""
    band = slow_band(motion, edge)
    if band is None:
        return []
    faults, lowest = [], motion.tapered[motion.rows(floors=True)[0]] * band
    for row in motion.rows(floors=False):
        match = correlation(motion.tapered[row] * band, lowest)
        delay = best_delay(motion, match)
        elsewhere = match.max() > RELATED and match[0] < 0.7 * match.max()
        # A storey that yields holds the floors back by a part of their period.
        held_back = yielding and -0.5 < delay * edge < 0
        if elsewhere and not held_back and _fits_when_advanced(motion, row, delay):
            faults.append(skew_fault(motion.names[row], delay))
    return faults


def _fits_when_advanced(motion: Motion, row: int, delay: float) -> bool:
    """A wave's real journey up the building is a delay too, but undoing it explains nothing."""
    steps, values = round(delay * motion.rate), motion.values.copy()
    if abs(steps) > values.shape[1] / 3:
        return False
    values[row] = np.roll(values[row], -steps)
    advanced = replace(motion, values=values).part(max(-steps, 0), values.shape[1] - max(steps, 0))
    carried = carried_by_ground(advanced, None)
    if carried is None or carried.fit.log_gain.errors.max() > 2 * SURE:
        return False
    return bool(np.abs(carried.fit.delay.values).max() < 0.4 * abs(delay))
