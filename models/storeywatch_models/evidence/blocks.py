"""Each block of samples is transformed once, and the modes of any span come from a sum of blocks.

A block keeps the lagged covariances of its fast bands. Slow modes ring for much of its length, so
it keeps their motion instead, on a grid of times on which neighbouring blocks join up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import signal

from storeywatch_models.modal.bands import band_by_band
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.subspace import (
    FEWEST_CYCLES,
    SLOW,
    Covariances,
    SingleArray,
    edges_between,
    modes_in,
    top_for,
)
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.vibration import Vibration

LEAD_IN = 3.0
"""s before a block, in which the filter of its slow motion settles to a millionth."""
_RATE = 25.0
"""Hz, of the slow motion."""
_PASSED = 1.25 * SLOW
"""Hz: the top of the highest slow band, beyond its core."""
_STENCIL = np.arange(-2, 4)
"""Samples about each time of the grid, through which a polynomial is laid."""
_BASIS = np.linalg.inv(np.vander(_STENCIL))


@dataclass(frozen=True)
class Block:
    fast: dict[float, Covariances]
    """By the top of each band's core, Hz."""
    first: int
    """The place of its first slow sample on the grid."""
    offsets: FloatArray
    """(channel, 1)."""
    slow: SingleArray
    """(channel, time), less the `offsets`."""

    @classmethod
    def of(cls, span: Vibration, start: float, lead: int, edges: Sequence[float]) -> Self:
        """`span` begins at the time `start`, with `lead` samples that belong to the block before.

        `edges` are those of the bands, from `edges_between`.
        """
        own = span.cut(lead, span.samples.shape[1]).detrended()
        fast = {top: Covariances.of(own, span.rate, top) for top in edges[1:] if top > SLOW}
        offsets = span.samples[:, :1].copy()
        filtered = span.samples - offsets
        if span.rate > 2 * (_RATE - _PASSED):
            filtered = signal.sosfilt(_low_pass(float(f"{span.rate:.3g}")), filtered)
        # Each block leaves to the next those times whose stencil would pass its end.
        rows = np.array([max(lead, len(_STENCIL)), span.samples.shape[1]]) - _STENCIL[-1] - 0.37
        first, last = np.ceil((start + rows / span.rate) * _RATE).astype(int).tolist()
        places = ((first / _RATE - start) + np.arange(last - first) / _RATE) * span.rate
        return cls(fast, first, offsets, _interpolated(filtered, places).astype(np.float32))

    @property
    def end(self) -> int:
        return int(self.first + self.slow.shape[1])


def modes_of_blocks(
    blocks: Sequence[Block], layout: Vibration, lowest: float, highest: float
) -> list[Mode]:
    """From `lowest` to `highest` Hz, ascending, for blocks in order of time."""
    slow = [replace(layout, samples=run).detrended() for run in _unbroken(blocks)]
    lowest = max(lowest, FEWEST_CYCLES * _RATE / sum(run.shape[1] for run in slow))

    def identify(low: float, high: float) -> list[Mode]:
        if high > SLOW:
            return modes_in([block.fast[high] for block in blocks], layout)
        return modes_in([Covariances.of(run, _RATE, top_for(low, high)) for run in slow], layout)

    edges = edges_between(lowest, min(highest, SLOW), layout.rate)
    return band_by_band(identify, [*(edges or [lowest]), *blocks[-1].fast])


def _unbroken(blocks: Sequence[Block]) -> list[FloatArray]:
    """The slow motion of each run of blocks that has no gap."""
    breaks = [at for at, (a, b) in enumerate(pairwise(blocks), 1) if a.end != b.first]
    return [
        np.hstack([block.slow + block.offsets for block in blocks[first:last]])
        for first, last in pairwise([0, *breaks, len(blocks)])
    ]


@lru_cache
def _low_pass(rate: float) -> FloatArray:
    """Flat to 0.1 dB over the slow bands, and 80 dB down where it would alias into them."""
    return np.asarray(signal.iirdesign(_PASSED, _RATE - _PASSED, 0.1, 80, output="sos", fs=rate))


def _interpolated(samples: FloatArray, places: FloatArray) -> FloatArray:
    """(channel, place), by Lagrange's polynomial."""
    whole = np.floor(places).astype(int)
    weights = np.vander(places - whole, len(_STENCIL)) @ _BASIS
    return np.asarray(np.einsum("cps,ps->cp", samples[:, whole[:, None] + _STENCIL], weights))
