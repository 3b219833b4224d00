"""Gross faults of sensors, which no small step of a fit would reach: signs, units and swaps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from storeywatch_models.diagnosis.causes import RARITY
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray, IntArray

_SHAPE_ERROR = 0.03
"""Of a shape's largest entry, by which the expected one may be wrong."""
_SUSPECTS = 4
"""Channels, the furthest from what was expected, among which faults are tried."""
_TRIED = 4
_ANY_GAIN = 3.0
"""Minus the log of the probability that a wrong gain has the size that fits, to within 20%."""


@dataclass(frozen=True)
class Miswiring:
    gains: dict[int, float] = field(default_factory=dict)
    """What each of these channels reads, against what it should."""
    swap: tuple[int, int] | None = None

    def undone(self, modes: Sequence[Mode]) -> list[Mode]:
        count = len(modes[0].shape)
        order, factors = np.arange(count), np.ones(count)
        factors[list(self.gains)] = [1 / gain for gain in self.gains.values()]
        if self.swap:
            order[list(self.swap)] = self.swap[::-1]
        return [mode.scaled(factors).select(order) for mode in modes]

    def log_prior(self, channels: int) -> float:
        """One fault makes another likelier: the same hands installed both sensors."""
        each = [-np.log(channels) - _ANY_GAIN * (gain != -1) for gain in self.gains.values()]
        return float(np.log(RARITY) + sum(each) - 2 * np.log(channels) * bool(self.swap))


def proposals(
    modes: Sequence[Mode], expected: FloatArray, levels: IntArray, factor: float
) -> list[Miswiring]:
    """The faults that would bring the `modes` nearest to their `expected` shapes, (mode, channel).

    A gain counts only beyond that `factor`, since damage may do as much.
    """
    shapes = np.array([mode.shape for mode in modes])
    noise = np.array([np.diag(mode.covariance) for mode in modes]).clip(0)
    gains, errors = _gains(shapes, noise, expected)
    beyond = np.where(np.abs(gains) > 1, (np.abs(gains) - factor) / factor, 1 / factor - gains)
    beyond = np.where(gains < 0, np.maximum(beyond, 1 / factor - gains), beyond)
    odd = [int(row) for row in np.argsort(-beyond / errors) if beyond[row] > 2 * errors[row]]
    sizes = {
        row: -1.0 if abs(np.log(abs(gains[row]))) < np.log(factor) else float(gains[row])
        for row in odd
    }
    found = [Miswiring({row: sizes[row]}) for row in odd[:_SUSPECTS]]
    most = min(len(odd), (int(np.count_nonzero(levels)) - 1) // 2 + 1)
    found += [Miswiring({row: sizes[row] for row in odd[:n]}) for n in range(2, most + 1)]
    apart = np.sum((_scaled(shapes, expected) - expected) ** 2, axis=0)
    found += [
        Miswiring(swap=(int(a), int(b))) for a, b in combinations(np.argsort(-apart)[:_SUSPECTS], 2)
    ]
    unlike = _unlikeness(expected)
    scored = sorted(((unlike(one.undone(modes)), at) for at, one in enumerate(found)))
    return [found[at] for score, at in scored[:_TRIED] if score < unlike(modes) - 0.5]


def _unlikeness(expected: FloatArray) -> Callable[[Sequence[Mode]], float]:
    units = expected / np.linalg.norm(expected, axis=1, keepdims=True)

    def of(modes: Sequence[Mode]) -> float:
        alike = np.sum(np.array([mode.shape for mode in modes]) * units, axis=1) ** 2
        return float(np.log(1 - alike + _SHAPE_ERROR**2).sum())

    return of


def _scaled(shapes: FloatArray, expected: FloatArray) -> FloatArray:
    """`shapes` on the scale of the `expected` ones, by the median ratio of the entries."""
    scaled = []
    for shape, wanted in zip(shapes, expected, strict=True):
        ratios = shape / np.where(wanted == 0, np.inf, wanted)
        weights = np.minimum(np.abs(wanted) / np.abs(wanted).max(), 1 / 3) ** 2
        size = np.quantile(np.abs(ratios), 0.5, weights=weights, method="inverted_cdf")
        scaled.append(shape / np.copysign(size or 1.0, weights @ np.sign(ratios)))
    return np.array(scaled)


def _gains(
    shapes: FloatArray, noise: FloatArray, expected: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each channel's gain, (channel,), as all modes show it, and its error if it were 1."""
    scaled = _scaled(shapes, expected)
    sizes = np.linalg.norm(scaled, axis=1, keepdims=True)
    floor = (_SHAPE_ERROR * np.abs(expected).max(axis=1, keepdims=True)) ** 2
    gains = np.ones(shapes.shape[1])
    for _ in range(3):
        weights = 1 / (floor + noise * sizes**2 / np.maximum(gains**2, 1))
        information = np.sum(weights * expected**2, axis=0) + 1.0
        gains = (np.sum(weights * expected * scaled, axis=0) + 1.0) / information
        gains = np.where(np.abs(gains) < 1e-6, 1e-6, gains)
        # A mode with a faulty sensor at its peak may have been scaled with the wrong sign.
        scaled *= np.where(np.sum(scaled * expected * np.sign(gains), axis=1) < 0, -1, 1)[:, None]
    return gains, information**-0.5
