"""Evenly sampled motion of one direction of a building."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from storeywatch_models.signals.arrays import FloatArray

DISPLACEMENT, VELOCITY, ACCELERATION = 0, 1, 2
"""The values of `Motion.order`: how often a displacement is differentiated."""


@dataclass(frozen=True)
class Motion:
    """Samples with no gaps, in SI, with the sensors' offsets still in."""

    rate: float
    """Hz."""
    ground: FloatArray | None
    """(time,), m/s²; None where the ground has no sensor."""
    measured: FloatArray
    """(time, channel), the channels above the ground."""
    levels: NDArray[np.int64]
    """(channel,)."""
    order: NDArray[np.int64]
    """(channel,): 0 for displacement, 1 for velocity, 2 for acceleration."""
    relative: NDArray[np.bool_]
    """(channel,): whether it is measured against the ground."""

    @property
    def duration(self) -> float:
        """s."""
        return len(self.measured) / self.rate
