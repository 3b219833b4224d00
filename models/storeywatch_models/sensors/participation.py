"""The ground channel, where every floor is measured relative to it.

Slow motion then compares it with nothing. But near the first mode the top of a building moves
Γφ / (ω₁²/ω² − 1) times as much as the ground, and Γφ is about 1.2 in any building, damaged or not.
"""

import numpy as np

from storeywatch_models.sensors.spectra import Spectra

PARTICIPATION = 1.2
"""Γφ near the roof: 1 over a soft first storey, 1.27 in a shear beam, 1.57 in a cantilever."""
NEAR_ROOF = 0.75
"""Share of the storeys that must lie below the highest channel."""
HALF_BAND = 0.2
"""Share of the first frequency over which the ground is regressed on the top."""
MAX_ERROR = 0.08
"""Of the measured Γφ, as a share of it."""


def ground_gain(motion: Spectra, first: float, storeys: int) -> complex | None:
    """The ground channel's complex gain at `first` Hz; None if the span does not measure it.

    It is for a span of an earthquake, whose floor channels agree.
    """
    lone = motion.levels[0] == 0 and motion.relative[1:].all() and len(motion.names) > 2
    if not lone or motion.levels[-1] < NEAR_ROOF * storeys:
        return None
    offset = motion.frequencies / first - 1
    band = np.abs(offset) < HALF_BAND
    if band.sum() < 8:
        return None
    ground = motion.tapered[0, band]
    terms = (
        np.vander(offset[band], 3, increasing=True) * (motion.tapered[-1, band] - ground)[:, None]
    )
    inverse = np.linalg.pinv(terms)
    slope = inverse[1] @ ground
    left = ground - terms @ (inverse @ ground)
    if np.linalg.norm(inverse[1] * left) >= MAX_ERROR * abs(slope):
        return None
    return complex(-PARTICIPATION * slope / 2)
