"""The ground channel, where every floor is measured relative to it.

Slow motion then compares it with nothing. But near the first mode the top of a building moves
Γφ / (ω₁²/ω² − 1) times as much as the ground, and Γφ is about 1.2 in any building, damaged or not.
"""

import numpy as np

from storeywatch.assessment.sensors.calibration import GROSS
from storeywatch.assessment.sensors.spectra import Spectra
from storeywatch.assessment.sensors.wording import gain_fault, skew_fault
from storeywatch.domain.results import SensorFault

PARTICIPATION = 1.2
"""Γφ near the roof: 1 over a soft first storey, 1.27 in a shear beam, 1.57 in a cantilever."""
MIN_FACTOR = 1.6
MIN_PHASE = 0.25
"""rad. Beyond these, no building's Γφ explains the ground channel."""
NEAR_ROOF = 0.75
"""Share of the storeys that must lie below the highest channel."""
HALF_BAND = 0.2
"""Share of the first frequency over which the ground is regressed on the top."""
MAX_ERROR = 0.08
"""Of the measured Γφ, as a share of it."""


def participation_faults(
    motion: Spectra, first: float, storeys: int, yielding: bool
) -> list[SensorFault]:
    """For a span of an earthquake, whose floor channels agree. `first` is in Hz."""
    lone = motion.levels[0] == 0 and motion.relative[1:].all() and len(motion.channels) > 2
    if not lone or motion.levels[-1] < NEAR_ROOF * storeys:
        return []
    offset = motion.frequencies / first - 1
    band = np.abs(offset) < HALF_BAND
    if band.sum() < 8:
        return []
    ground = motion.tapered[0, band]
    terms = (
        np.vander(offset[band], 3, increasing=True) * (motion.tapered[-1, band] - ground)[:, None]
    )
    inverse = np.linalg.pinv(terms)
    slope = inverse[1] @ ground
    left = ground - terms @ (inverse @ ground)
    if np.linalg.norm(inverse[1] * left) >= MAX_ERROR * abs(slope):
        return []
    gain = -PARTICIPATION * slope / 2
    phase = float(np.angle(gain * np.sign(gain.real)))
    if abs(phase) > MIN_PHASE:
        return [] if yielding else [skew_fault(motion.names[0], -phase / (2 * np.pi * first))]
    factor = GROSS if yielding else MIN_FACTOR
    if not 1 / factor < gain.real < factor:
        return [gain_fault(motion.names[0], gain.real, "at the building's first mode")]
    return []
