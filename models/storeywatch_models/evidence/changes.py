"""Finds where a sum of blocks must be cut, because the building changed.

Each block gives a rough frequency and shape for every healthy mode, from its own spectrum. These
are turned into one reading for each way in which the building may change. A step in any reading,
against the scatter of all, is a change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import ComplexArray, FloatArray

_REACH = 0.2
"""Of a mode's log frequency, to either side: weather and a storey's loss of half stay within it."""
_FAINT = 0.02
"""Share of a mode's power that is taken to come from all else, in every direction."""
_FALSE_CUTS = 1e-3
"""Of healthy spans. A false cut leaves just those blocks that chance made odd, and the diagnosis
would take them at face value."""


@dataclass(frozen=True)
class Readings:
    """Of one block, in standard errors of a comparison with the baseline."""

    duration: float
    values: FloatArray
    """(2 · way,): each in phase, and then in quadrature, where a late clock shows."""
    variances: FloatArray
    """Likewise: as the scatter of its own spectral lines gives them."""


@dataclass(frozen=True)
class Gauge:
    modes: Sequence[Mode]
    """Healthy."""
    weights: FloatArray
    """(mode, 1 + channel, way): from a mode's log frequency and its shape to the readings."""

    @cached_property
    def _filters(self) -> FloatArray:
        """(mode, channel): each gives its mode's motion, and little of the modes near it."""
        shapes = np.array([mode.shape for mode in self.modes])
        logs = np.log([mode.frequency for mode in self.modes])
        near = 1 / (1 + ((logs[:, None] - logs) / _REACH) ** 4)
        others = (shapes.T * near[:, None, :]) @ shapes + _FAINT * np.eye(shapes.shape[1])
        filters = np.linalg.solve(others, shapes[..., None])[..., 0]
        return np.asarray(filters / np.sum(filters * shapes, axis=1, keepdims=True))

    def read(self, frequencies: FloatArray, lines: ComplexArray, duration: float) -> Readings:
        """From a block's spectrum of displacement, (line, channel), at `frequencies` in Hz."""
        values, variances = np.zeros((2, 2, self.weights.shape[2]))
        for mode, spatial, weights in zip(self.modes, self._filters, self.weights, strict=True):
            own = slice(*frequencies.searchsorted(mode.frequency * np.exp([-_REACH, _REACH])))
            offsets, motion = np.log(frequencies[own] / mode.frequency), lines[own] @ spatial
            taper = np.cos(np.pi / 2 * offsets / _REACH) * frequencies[own] ** 2
            power = taper * np.abs(motion) ** 2
            if (total := power.sum()) > 0:
                shapes = lines[own] * (taper * motion.conj())[:, None]
                parts = np.column_stack([power * offsets, shapes]) / total
                parts = np.array([parts.real, parts.imag])
                sums = parts.sum(axis=1, keepdims=True)
                parts -= (power / total)[:, None] * sums
                values += sums[:, 0] @ weights
                variances += np.sum(parts.mT @ parts @ weights * weights, axis=1)
        return Readings(duration, values.T.ravel(), variances.T.ravel())


def since_last_change(readings: Sequence[Readings]) -> int:
    """The place of the first block that belongs with the last."""
    first = 0
    while cut := _likeliest_cut(readings[first:]):
        first += cut
    # The change may lie inside the first block after the cut, if that can be spared.
    return first + (0 < first < len(readings) - 2)


def _likeliest_cut(readings: Sequence[Readings]) -> int:
    """The place of the block after the clearest step; 0 if chance explains every step."""
    count = len(readings)
    if count < 2:
        return 0
    durations = np.array([[one.duration] for one in readings])
    values = np.array([one.values for one in readings])
    values -= np.average(values, axis=0, weights=durations[:, 0])
    before = np.cumsum(durations)[:-1, None]
    weight = before * (1 - before / durations.sum())
    steps = np.cumsum(durations * values, axis=0)[:-1] / weight
    left = (np.sum(durations * values**2, axis=0) - weight * steps**2) / max(count - 2, 1)
    variances = np.array([one.variances for one in readings])
    pooled = np.maximum(left, np.mean(durations * variances, axis=0)) / weight
    # A block in which a mode is hardly excited reads far worse than the others do.
    sums = np.cumsum(durations**2 * variances, axis=0)
    own = sums[:-1] / before**2 + (sums[-1] - sums[:-1]) / (durations.sum() - before) ** 2
    # A step smaller than the baseline's own error is not worth a cut.
    squares = np.nan_to_num(steps**2 / (np.maximum(pooled, own) + 1))
    limit = special.ndtri(_FALSE_CUTS / squares.size / 2) ** 2
    return int(squares.max(axis=1).argmax()) + 1 if squares.max() > limit else 0
