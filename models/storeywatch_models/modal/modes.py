"""Modes of vibration as sensors see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from storeywatch_models.signals.arrays import BoolArray, FloatArray, IntArray

MOST_MODES = 12
"""Higher modes of a real building overlap, and no longer behave as one mass to a floor."""


@dataclass(frozen=True)
class Layout:
    """Where the channels of a mode shape are."""

    levels: IntArray
    """(channel,); 0 is the ground."""
    relative: BoolArray
    """(channel,): whether it is measured against the ground."""

    def select(self, channels: Sequence[int]) -> Self:
        return type(self)(self.levels[list(channels)], self.relative[list(channels)])


@dataclass(frozen=True)
class Mode:
    frequency: float
    """Hz."""
    damping: float
    """Ratio of critical."""
    shape: FloatArray
    """(channel,): displacements, of length 1."""
    covariance: FloatArray
    """(1 + channel, 1 + channel), of the frequency's logarithm and the shape."""
    strength: float
    """The mode's share of the channels' variance."""

    def select(self, channels: Sequence[int]) -> Self:
        """The mode as only those channels see it."""
        shape = self.shape[list(channels)]
        rows = [0, *(channel + 1 for channel in channels)]
        length = max(float(np.linalg.norm(shape)), 1e-9)
        scale = np.append(1.0, np.full(len(shape), 1 / length))
        covariance = self.covariance[np.ix_(rows, rows)] * np.outer(scale, scale)
        return replace(self, shape=shape / length, covariance=covariance)


@dataclass(frozen=True)
class Foundation:
    """A mass that sways on the soil. The ground sensor stands on it."""

    flexibility: float
    """m/N."""
    mass: float
    """kg."""


@dataclass(frozen=True)
class Reference:
    """The healthy building's measured modes."""

    modes: Mapping[int, Mode]
    """By their place among the prior's modes, from 0."""
    others: tuple[float, ...] = ()
    """Hz: modes that the sensors see but that are not this sway, such as torsion."""
    foundation: Foundation | None = None

    def select(self, channels: Sequence[int]) -> Self:
        return replace(self, modes={n: mode.select(channels) for n, mode in self.modes.items()})


def average(sightings: Sequence[Mode]) -> Mode:
    """One mode from independent sightings of it, each weighted by its precision."""
    first = sightings[0]
    weights = np.array([1 / np.trace(mode.covariance) for mode in sightings])
    weights /= weights.sum()
    signs = [np.where(np.arange(len(first.covariance)), _sign(m, first), 1.0) for m in sightings]
    shape = weights @ [_sign(mode, first) * mode.shape for mode in sightings]
    covariance = np.einsum(
        "s,si,sij,sj->ij", weights**2, signs, [mode.covariance for mode in sightings], signs
    )
    return Mode(
        frequency=float(weights @ [mode.frequency for mode in sightings]),
        damping=float(weights @ [mode.damping for mode in sightings]),
        shape=shape / np.linalg.norm(shape),
        covariance=covariance,
        strength=float(weights @ [mode.strength for mode in sightings]),
    )


def _sign(mode: Mode, other: Mode) -> float:
    return float(np.copysign(1.0, mode.shape @ other.shape))
