"""Finds the parts of a span in which the channels stand to one another as they do not in the rest.

A fault that begins or ends midway blurs the whole span, but one such part lies wholly inside it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from storeywatch_models.signals.arrays import ComplexArray
from storeywatch_models.signals.vibration import Vibration

_PARTS = ((0.78, 1.0), (0.55, 1.0), (0.92, 1.0), (0.0, 0.35))
"""Shares of the motion's energy, since that is what sways an assessment."""
_SLICES = 8
_BAND = 0.15
"""Share of a mode's frequency, to either side, in which it rules the motion."""
_GROWTH = 8.0
"""Of the share that the first modes' shapes leave unexplained, from one slice to another."""
_LEAST = 1e-3
"""Share of the power: what a gain error of 10% in one of ten channels leaves."""


def odd_parts(span: Vibration, firsts: Sequence[float]) -> list[tuple[float, float]]:
    """In s from its start; none if it is steady. `firsts` are the first modes, in Hz."""
    if len(span.samples) < 2 or not firsts:
        return []
    samples = span.detrended()[:, : fft.prev_fast_len(span.samples.shape[1], real=True)]
    low, high = np.array([(1 - _BAND) * min(firsts), (1 + _BAND) * max(firsts)]) / span.rate
    lines = fft.rfft(samples)[:, int(low * samples.shape[1]) : int(high * samples.shape[1]) + 1]
    if lines.shape[1] < 2 * _SLICES or not lines.any(axis=1).all():
        return []
    modal = fft.ifft(lines, 4 * lines.shape[1])
    energy = np.cumsum(np.abs(modal) ** 2, axis=1)
    floors = span.levels > 0
    elapsed = (energy / energy[:, -1:])[floors].mean(axis=0)
    slices = np.split(modal, elapsed.searchsorted(np.arange(1, _SLICES) / _SLICES), axis=1)
    if _is_steady([one / np.median(np.abs(modal[floors])) for one in slices], len(firsts)):
        return []
    seconds = samples.shape[1] / span.rate * elapsed.searchsorted(_PARTS) / len(elapsed)
    return [
        (first, last if shares[1] < 1 else np.inf)
        for (first, last), shares in zip(seconds, _PARTS, strict=True)
    ]


def _is_steady(slices: Sequence[ComplexArray], modes: int) -> bool:
    """Whether the first and the last slices have the same shapes, and follow them as closely."""
    powers = np.array([one @ one.conj().T / (np.vdot(one, one).real or 1.0) for one in slices])
    for own, others in ((powers[:2], powers[-2:]), (powers[-2:], powers[:2])):
        across = np.linalg.eigh(own.mean(axis=0))[1][:, : max(len(own[0]) - modes, 1)]
        left = [
            np.trace(across.conj().T @ p @ across, axis1=1, axis2=2).real for p in (own, others)
        ]
        least = np.linalg.eigvalsh(others.mean(axis=0))[: across.shape[1]].sum()
        turned = left[1].mean() - least > left[0].mean() + _LEAST
        if turned or left[1].max() > _GROWTH * left[0].mean() + _LEAST:
            return False
    return True
