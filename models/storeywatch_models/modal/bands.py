"""Takes a wide spectrum one band at a time, so that a small model serves each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from storeywatch_models.modal.modes import ALIKE, Mode, assurance

USABLE_BAND = 0.4
"""Share of the sampling rate below which anti-alias filters leave a signal whole."""
_OVERLAP = 1.05
"""Between two bands, so that a mode on their border is not lost."""


def band_edges(lowest: float, highest: float, ratio: float) -> list[float]:
    """Hz, of the fewest bands whose ends are no further apart than that `ratio`."""
    count = int(np.ceil(np.log(highest / lowest) / np.log(ratio)))
    return [float(edge) for edge in np.geomspace(lowest, highest, count + 1)]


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
    kept: list[Mode] = []
    for mode in modes:
        if not any(_are_one(mode, other) for other in kept):
            kept.append(mode)
    return sorted(kept, key=lambda mode: mode.frequency)


def _rejoined(modes: Sequence[Mode]) -> list[Mode]:
    """A short record's ragged peak may be fitted as two modes. The true one is their centroid."""

    def centred(mode: Mode) -> Mode:
        parts = [other for other in modes if other is mode or _are_one(mode, other)]
        weights = [part.strength + np.finfo(float).eps for part in parts]
        frequency = np.average([part.frequency for part in parts], weights=weights)
        return replace(mode, frequency=float(frequency))

    return [centred(mode) for mode in modes]


def _are_one(mode: Mode, other: Mode) -> bool:
    close = abs(np.log(mode.frequency / other.frequency)) < mode.damping + other.damping
    return bool(close and assurance(mode.shape, other.shape) > ALIKE)
