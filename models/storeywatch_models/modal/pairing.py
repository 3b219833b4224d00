"""Finds which measured mode is which, even when a large loss has moved them all."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from storeywatch_models.modal.family import Observer
from storeywatch_models.modal.fitting import Fit, fit_pairs
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray

_FREQUENCY_WIDTH = 0.06
"""Relative difference in frequency at which two modes start to look unlike."""
_SHAPE_WIDTH = 0.12
"""The same for one minus their modal assurance criterion."""
_DAMPING_WIDTH = 2.0
"""The same for the logarithm of their damping, which is loosely known and grows with shaking."""
_UNLIKE = 0.05
"""Likeness, from 0 to 1, under which two modes are not paired."""
_SHIFT_STEP = 0.02
_SKIPPED = 0.5
"""What a pairing loses for each mode that it needs, below one that it uses, and nobody saw."""
_UNEVEN = 0.4
"""What it loses for each unit of scatter among the springs' log flexibilities."""
_MOVED, _NEAR = 0.5, 0.3
"""What it loses, at most, as their mean goes further than `_NEAR` from where it was expected."""
_OTHER = 0.9
"""What a mode counts for that is known not to be sway: it has no shape to confirm it."""
_MOST_ROUNDS = 4


def pair_and_fit(
    observer: Observer, found: Sequence[Mode], shifts: tuple[float, float]
) -> Fit | None:
    """The building that accounts best for the `found` modes; None if none is like any of its own.

    `shifts` bounds the logarithm of the factor by which all frequencies may have moved.
    """
    if not found:
        return None
    search = _Search(observer, found, shifts)
    best, best_score = None, -np.inf
    centre = observer.origin
    for _ in range(_MOST_ROUNDS):
        improved = False
        for start in search.starts(centre):
            fit = search.settle(start)
            if fit and (score := search.score(fit.parameters)) > best_score + 0.01:
                best, best_score, improved = fit, score, True
        if (
            best is None
            or not improved
            or len(best.pairs) == min(len(found), len(observer.numbers))
        ):
            break
        centre = best.parameters
    return best


class _Search:
    def __init__(self, observer: Observer, found: Sequence[Mode], shifts: tuple[float, float]):
        self._observer, self._found = observer, found
        self._logs = np.log([mode.frequency for mode in found])
        self._shapes = np.array([mode.shape for mode in found])
        strengths = np.array([mode.strength for mode in found])
        self._weights = (strengths / strengths.max()) ** 0.05
        self._shifts = np.arange(*shifts, _SHIFT_STEP)
        self._uniform = np.arange(len(observer.origin)) < observer.family.springs
        self._first = observer(observer.origin[None])[0][0, 0]
        self._tried: set[tuple[tuple[int, int], ...]] = set()
        self._others = np.log(observer.reference.others if observer.reference else ())
        self._damping_cost = np.zeros((len(observer.numbers), len(found)))
        if observer.reference and observer.reference.modes:
            before = [observer.reference.modes[number].damping for number in observer.numbers]
            ratios = np.divide.outer(before, [mode.damping for mode in found])
            self._damping_cost = (np.log(ratios) / _DAMPING_WIDTH) ** 2

    def starts(self, centre: FloatArray) -> list[FloatArray]:
        """`centre`, and the most promising buildings one move and one shift away from it."""
        buildings = centre + np.vstack([np.zeros(len(centre)), self._observer.family.moves])
        logs, shapes = self._observer(buildings)
        candidates = []
        for building, its_logs, its_shapes in zip(buildings, logs, shapes, strict=True):
            shifts = self._shifts + (self._first - logs[0, 0])
            shifted = building - 2 * np.outer(shifts, self._uniform)
            scores = self._scores(shifted, its_logs + shifts[:, None], its_shapes)
            candidates.append((scores.max(), shifted[scores.argmax()]))
        candidates.sort(key=lambda candidate: -candidate[0])
        return [centre, *(building for _, building in candidates[:3])]

    def settle(self, start: FloatArray) -> Fit | None:
        """Pairs and fits in turn, until a pairing comes up that has been fitted already."""
        fit = None
        for _ in range(_MOST_ROUNDS):
            logs, shapes = self._observer(start[None])
            likeness = self._likeness(logs, shapes[0])[0]
            rows, columns = optimize.linear_sum_assignment(likeness * self._weights, maximize=True)
            pairing = tuple(
                (int(row), int(column))
                for row, column in zip(rows, columns, strict=True)
                if likeness[row, column] > _UNLIKE
            )
            if not pairing or pairing in self._tried:
                break
            self._tried.add(pairing)
            pairs = {row: self._found[column] for row, column in pairing}
            fit = fit_pairs(self._observer, pairs, start)
            start = fit.parameters
        return fit

    def score(self, building: FloatArray) -> float:
        logs, shapes = self._observer(building[None])
        return float(self._scores(building[None], logs, shapes[0])[0])

    def _likeness(self, logs: FloatArray, shapes: FloatArray) -> FloatArray:
        """(building, mode, found), for buildings that share their `shapes`."""
        cost = (1 - (shapes @ self._shapes.T) ** 2) / _SHAPE_WIDTH + self._damping_cost
        gaps = (logs[:, :, None] - self._logs) / _FREQUENCY_WIDTH
        return np.asarray(np.exp(-(cost + gaps**2) / 2))

    def _scores(self, buildings: FloatArray, logs: FloatArray, shapes: FloatArray) -> FloatArray:
        """(building,): about the number of found modes that each accounts for."""
        likeness = self._likeness(logs, shapes)
        seen = likeness.max(axis=2)
        needed = np.maximum.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
        accounted = likeness.max(axis=1)
        if len(self._others):
            # Torsion softens with sway, so the two cannot trade places unnoticed.
            others = self._others + (logs[:, :1] - self._first)
            gaps = (others[:, :, None] - self._logs) / _FREQUENCY_WIDTH
            accounted = np.maximum(accounted, _OTHER * np.exp(-(gaps**2) / 2).max(axis=1))
        springs = buildings[:, self._uniform]
        distance = _UNEVEN * springs.std(axis=1)
        distance += _MOVED * np.tanh(np.abs(springs.mean(axis=1)) / _NEAR)
        skipped = np.sum(needed - seen, axis=1)
        return np.asarray(accounted @ self._weights - _SKIPPED * skipped - distance)
