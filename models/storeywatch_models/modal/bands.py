"""Takes a wide spectrum one band at a time, so that a small model serves each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from storeywatch_models.modal.modes import ALIKE, Mode
from storeywatch_models.signals.arrays import BoolArray

USABLE_BAND = 0.4
"""Share of the sampling rate below which anti-alias filters leave a signal whole."""
_OVERLAP = 1.05
"""Between two bands, so that a mode on their border is not lost."""


def band_edges(lowest: float, highest: float, ratio: float) -> list[float]:
    """Hz, of the fewest bands whose ends are no further apart than that `ratio`."""
    count = int(np.ceil(np.log(highest / lowest) / np.log(ratio)))
    return [*(float(lowest * (highest / lowest) ** (at / count)) for at in range(count)), highest]


def band_by_band(
    identify: Callable[[float, float], list[Mode]], edges: Sequence[float]
) -> list[Mode]:
    """The modes that `identify` finds between each two `edges`, ascending, and each once."""
    modes = [
        mode
        for low, high in pairwise(edges)
        for mode in _rejoined(identify(low, high))
        if low / _OVERLAP < mode.frequency < high * _OVERLAP
    ]
    return each_once(sorted(modes, key=lambda mode: mode.error))


def each_once(modes: Sequence[Mode]) -> list[Mode]:
    """Ascending. Of two sightings of one mode, the earlier in `modes` is kept."""
    same, kept = _are_one(modes).tolist(), list[int]()
    for at, row in enumerate(same):
        if not any(row[other] for other in kept):
            kept.append(at)
    return sorted((modes[at] for at in kept), key=lambda mode: mode.frequency)


def _rejoined(modes: Sequence[Mode]) -> list[Mode]:
    """A short record's ragged peak may be fitted as two modes. The true one is their centroid."""
    weights = _are_one(modes) * [mode.strength + np.finfo(float).eps for mode in modes]
    centroids = weights @ [mode.frequency for mode in modes] / weights.sum(axis=1)
    return [replace(m, frequency=f) for m, f in zip(modes, centroids.tolist(), strict=True)]


def _are_one(modes: Sequence[Mode]) -> BoolArray:
    """(mode, mode)."""
    logs, damping = np.log([m.frequency for m in modes]), np.array([m.damping for m in modes])
    shapes = np.array([mode.shape for mode in modes], ndmin=2)[: len(modes)]
    close = np.abs(logs[:, None] - logs) < damping[:, None] + damping
    return np.asarray(close & ((shapes @ shapes.T) ** 2 > ALIKE))
