"""The ground channel, where every floor is measured relative to it.

Slow motion then compares it with nothing. But near the first mode the top of a building moves
Γφ / (1 − ω²/ω₁²) times as much as the ground, and Γφ is about 1.2 in any building, damaged or not.
"""

import numpy as np

from storeywatch.analysis.sensors.calibration import GROSS
from storeywatch.analysis.sensors.motion import Motion
from storeywatch.analysis.sensors.resonances import Resonance
from storeywatch.analysis.sensors.wording import gain_fault, skew_fault
from storeywatch.results import SensorFault

PARTICIPATION = 1.2
"""Γφ near the roof: 1 over a soft first storey, 1.27 in a shear beam, 1.57 in a cantilever."""
MIN_FACTOR = 1.6
MIN_PHASE = 0.25
"""rad. Beyond these, no building's Γφ explains the ground channel."""
NEAR_ROOF = 0.75
"""Share of the storeys that must lie below the highest channel."""
MAX_ERROR = 0.1
"""Of the measured Γφ, as a share of it."""


def participation_faults(
    motion: Motion, first: Resonance, storeys: int, yielding: bool
) -> list[SensorFault]:
    """For a span of an earthquake, whose floor channels agree with one another."""
    floors = (first.shape[1:] / first.shape[-1]).real
    lone = motion.levels[0] == 0 and motion.relative[1:].all() and len(floors) > 1
    if not lone or motion.levels[-1] < NEAR_ROOF * storeys or floors.min() <= 0:
        return []
    if np.sqrt(first.scatter[0, 0]) / first.width > MAX_ERROR * abs(first.slope[0]):
        return []
    gain = -PARTICIPATION * first.slope[0] / (2 * first.shape[-1])
    phase = float(np.angle(gain * np.sign(gain.real)))
    if abs(phase) > MIN_PHASE:
        return (
            []
            if yielding
            else [skew_fault(motion.names[0], -phase / (2 * np.pi * first.frequency))]
        )
    factor = GROSS if yielding else MIN_FACTOR
    if not 1 / factor < gain.real < factor:
        return [gain_fault(motion.names[0], gain.real, "at the building's first mode")]
    return []
