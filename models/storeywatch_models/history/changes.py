"""Finds the steps and drifts in a history that neither the seasons nor the weather explain."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import stats

from storeywatch_models.history.cells import DAY, LEVEL, SLOPE, YEAR, Cells
from storeywatch_models.history.kalman import Filter
from storeywatch_models.history.wander import SPELL, learn_wander
from storeywatch_models.signals.arrays import BoolArray, FloatArray

FALSE_STEPS, FALSE_DRIFTS = 1 / 10, 1 / 40
"""A year, in a healthy building, before `SMALLEST` takes most of them away."""
LEAST_CELLS, LEAST_SPAN = 12, 6 * DAY
"""Fewer cells, or a shorter span in s, give no variogram."""

SMALLEST = 0.01
"""Of log frequency: what a change must have come to in some mode. Less needs no loss of stiffness,
since tenants, stores and moisture move a building's mass by 2%."""

_RECENT = 16
"""Cells at which a step, or a passing dip, may have begun: four days of an unbroken history."""
_DRIFT_GRIDS = ((15 * DAY, 12), (90 * DAY, 12))
"""The spacing and number of the times at which a drift may have begun."""
_KINDS = np.repeat(["step", "dip", "drift"], [_RECENT, _RECENT, sum(n for _, n in _DRIFT_GRIDS)])
_LASTED = DAY * np.select([_KINDS == "step", _KINDS == "dip"], [0.7, 2.0], 30.0)
"""s for which a candidate must have been watched. A step must outlast the day's own cycle, and a
dip must have been seen to end."""
_STRAY = 1e-3
"""One cell as unlikely as this is passed over, though not two running. It is mistracked, or a step
fell within it and left each mode's median on another side."""
_LEAST_SEEN = 3
"""Cells, likewise: fewer cannot tell a step from a stray value."""
_WINTER = 120 * DAY
"""s for which a gain, as from frost, may be undone without that being a loss."""
_UNDONE = 2 / 3
"""The share of a step that a gain must make up for: the sizes of both are known to a sixth."""
_GROWTH = 1.5
"""The wander is learnt again whenever the history has grown by this factor, until it has a year."""
_CONFIDENCE = 0.9
"""With which the learnt wander is no smaller than the true one."""
_NAMED = 3.0
"""Standard errors at which a mode is named as part of a change that another has shown."""
_LARGEST = 0.5
"""Of log frequency, and of that a year: the prior spread of a change's size."""


@dataclass(frozen=True)
class Change:
    kind: Literal["step", "drift"]
    start: float
    found: float
    sizes: FloatArray
    """(mode,), of log frequency: the step, or the drift in a year. NaN for a mode with no part."""
    covariance: FloatArray
    """(mode, mode), of the sizes."""
    undone: float | None = None
    """When a later gain was found to have made up for a step."""

    def by(self, time: float) -> FloatArray:
        """(mode,): what it has come to by then."""
        years = (time - self.start) / YEAR
        return np.nan_to_num(self.sizes) * (1.0 if self.kind == "step" else years)


@dataclass(frozen=True)
class Findings:
    changes: list[Change]
    """Losses, oldest first. The last drift has its size as the newest cell gives it."""
    expected: FloatArray
    """(cell, mode): the values that the calendar and the weather give the healthy building."""
    learnt_until: float
    """s. Learning until then gives these findings again, at less cost."""


def can_learn(cells: Cells) -> bool:
    return len(cells) >= LEAST_CELLS and float(np.ptp(cells.time)) >= LEAST_SPAN


def find_changes(cells: Cells, learn_until: float) -> Findings:
    """Judges each cell from `learn_until` on by the cells before it, of which `can_learn` holds.

    A short history says little of other seasons, so learning goes on until a year is known. It
    stops for good at the first loss.
    """
    learnt = int(cells.last.searchsorted(learn_until))
    while True:
        span = cells.time[learnt - 1] - cells.time[0]
        grown = int(cells.time.searchsorted(cells.time[0] + min(_GROWTH * span, YEAR))) + 1
        again = len(cells) if span > YEAR - LEAST_SPAN else min(grown, int(_GROWTH * learnt))
        search = _Search(cells, learnt)
        search.run(again)
        while again < len(cells) and search.awaits_thaw(cells.time[again]):
            search.run(again := again + 1)
        if search.changes or again >= len(cells):
            search.run(len(cells))
            return search.findings()
        learnt = again


class _Search:
    def __init__(self, cells: Cells, learnt: int) -> None:
        self._cells, self._learnt, self._at = cells, learnt, 0
        self._filter = Filter(cells, learn_wander(cells.select(slice(learnt))), len(_KINDS))
        modes = cells.values.shape[1]
        self._patterns = np.unique(np.vstack([np.eye(modes), np.ones(modes)]), axis=0)
        """(pattern, mode): each mode alone, and all together."""
        self._onsets = np.full(len(_KINDS), -1)
        """The first cell of each candidate; −1 while there is none."""
        self._healthy_steps: list[FloatArray] = []
        self._limits, self._strayed = np.empty(0), False
        self._gains: list[Change] = []
        self._coefficients: FloatArray | None = None
        self.changes: list[Change] = []

    def run(self, until: int) -> None:
        time = self._cells.time
        for cell in range(self._at, min(until, len(time))):
            self._filter.advance(time[cell] - time[max(cell - 1, 0)])
            self._propose(cell)
            self._strayed = not self._filter.observe(cell, 0.0 if self._strayed else _STRAY)
            if cell < self._learnt:
                self._note_healthy(cell)
            else:
                self._judge(cell)
            self._at = cell + 1

    def awaits_thaw(self, time: float) -> bool:
        """Whether a gain may yet be undone. Learning it now would make that a loss."""
        return any(time - gain.found < _WINTER for gain in self._gains)

    def _propose(self, cell: int) -> None:
        time, years = self._cells.time, self._cells.terms[cell, SLOPE]
        jumps = {cell % _RECENT: {LEVEL: 1.0}, _RECENT + cell % _RECENT: {self._filter.terms: 1.0}}
        if self._strayed:  # the step proposed at that cell is the same as one from here
            jumps[cell % _RECENT] = {}
        first = 2 * _RECENT
        for spacing, count in _DRIFT_GRIDS:
            if not cell or time[cell] // spacing > time[cell - 1] // spacing:
                jumps[first + int(time[cell] // spacing) % count] = {LEVEL: -years, SLOPE: 1.0}
            first += count
        for candidate, jump in jumps.items():
            self._filter.propose(candidate, jump)
            self._onsets[candidate] = cell

    def _scores(self, cell: int) -> tuple[FloatArray, BoolArray]:
        """(candidate, pattern): sizes in standard errors; (candidate,): whether it has lasted."""
        patterns, time, onsets = self._patterns, self._cells.time, self._onsets
        information = np.sum(self._filter.information @ patterns.T * patterns.T, axis=1)
        scores = self._filter.scores @ patterns.T / np.sqrt(information + _LARGEST**-2)
        lasted = (time[cell] - time[onsets] >= _LASTED) & (cell - onsets + 1 >= _LEAST_SEEN)
        return scores, lasted & (onsets >= 0)

    def _note_healthy(self, cell: int) -> None:
        if cell >= _RECENT // 2 and (cell % 2 or cell == self._learnt - 1):
            self._healthy_steps.append(self._scores(cell)[0][(cell - _RECENT // 4) % _RECENT])
        if cell == self._learnt - 1:
            self._limits = self._learn_limits()

    def _learn_limits(self) -> FloatArray:
        """(candidate, pattern): the scores that a healthy building passes at the stated rates.

        From day to day, weather has exponential tails. Over months it is close to normal.
        """
        time, patterns = self._cells.time[: self._learnt], len(self._patterns)
        days = len(np.unique(time // DAY))
        seen = np.sqrt(np.mean(np.square(self._healthy_steps), axis=0)).clip(1.0)
        step = stats.laplace.isf(FALSE_STEPS * DAY / YEAR / patterns, scale=np.sqrt(0.5))
        drift = stats.norm.isf(FALSE_DRIFTS * SPELL / YEAR / patterns)
        spells = np.clip(np.ptp(time) / SPELL, 3, days)
        limits = drift * _at_most(spells), step * _at_most(days) * seen
        return np.asarray(np.where((_KINDS == "drift")[:, None], *limits))

    def _judge(self, cell: int) -> None:
        scores, lasted = self._scores(cell)
        passed = (np.abs(scores) > self._limits) & lasted[:, None]
        if not passed.any():
            return
        # Something has happened. Take the account that fits best, once that one has lasted.
        sizes = np.linalg.solve(self._information, self._filter.scores[..., None])[..., 0]
        best = int(np.argmax(np.sum(sizes * self._filter.scores, axis=1)))
        years = (self._cells.time[cell] - self._cells.time[self._onsets[best]]) / YEAR
        reached = np.abs(sizes[best]).max() * (years if _KINDS[best] == "drift" else 1.0)
        if not lasted[best] or reached < SMALLEST:
            return
        if _KINDS[best] != "dip":
            self._record(best, cell, int(np.argmax(np.abs(scores[best]) / self._limits[best])))
        self._filter.accept(best, sizes[best], np.linalg.inv(self._information[best]))
        self._onsets[:] = -1
        if not any(change.kind == "drift" for change in self.changes):
            # Only a reported drift may go on unquestioned. Any other ends where it has come to.
            self._filter.fold(SLOPE, LEVEL, self._cells.terms[cell, SLOPE])

    @property
    def _information(self) -> FloatArray:
        return self._filter.information + np.eye(self._patterns.shape[1]) / _LARGEST**2

    def _record(self, candidate: int, cell: int, pattern: int) -> None:
        cells, onset = self._cells, self._onsets[candidate]
        information, scores = self._information[candidate], self._filter.scores[candidate]
        free = np.linalg.inv(information)
        moved = (self._patterns[pattern] > 0) | ((free @ scores) ** 2 > _NAMED**2 * np.diag(free))
        covariance = np.zeros_like(free)
        covariance[np.ix_(moved, moved)] = np.linalg.inv(information[np.ix_(moved, moved)])
        sizes, errors = covariance @ scores, np.sqrt(np.diag(covariance))
        change = Change(
            kind="step" if _KINDS[candidate] == "step" else "drift",
            start=float(cells.first[onset]),
            found=float(cells.last[cell]),
            sizes=np.where(moved, sizes, np.nan),
            covariance=covariance,
        )
        self._gains = [one for one in self._gains if change.found - one.found < _WINTER]
        gained = sum((one.by(change.found) for one in self._gains), np.zeros(len(sizes))).clip(0)
        doubt = replace(change, sizes=_NAMED * errors).by(change.found) * (gained > 0)
        lost = moved & (change.by(change.found) + gained + doubt < 0)
        if np.any(lost & (change.by(change.found) < -SMALLEST / 2)):  # and not as a gain's error
            if self._coefficients is None:
                self._coefficients = self._filter.state_without(candidate, sizes)
            self.changes.append(replace(change, sizes=np.where(lost, sizes, np.nan)))
        elif not self._undoes(change):
            self._gains.append(replace(change, kind="step", sizes=change.by(change.found)))

    def _undoes(self, gain: Change) -> bool:
        for at, step in enumerate(self.changes):
            lost = -step.by(gain.found)
            back = np.minimum(gain.by(gain.found), lost)
            if step.kind == "step" and step.undone is None and back.sum() > _UNDONE * lost.sum():
                self.changes[at] = replace(step, undone=gain.found)
                return True
        return False

    def findings(self) -> Findings:
        cells, changes, state = self._cells, list(self.changes), self._filter.state
        if drifts := [at for at, change in enumerate(changes) if change.kind == "drift"]:
            last = changes[drifts[-1]]
            rates = np.where(np.isnan(last.sizes), np.nan, state[SLOPE])
            covariance = self._filter.covariance_of(SLOPE)
            if np.nanmax(rates + _NAMED * np.sqrt(np.diag(covariance))) < 0:  # it still goes on
                changes[drifts[-1]] = replace(last, sizes=rates, covariance=covariance)
        coefficients = state if self._coefficients is None else self._coefficients
        expected = cells.terms @ coefficients[: self._filter.terms]
        return Findings(
            changes, expected, float(np.nextafter(cells.last[self._learnt - 1], np.inf))
        )


def _at_most(samples: float) -> float:
    """How far the true standard deviation may lie above that of so many samples."""
    return float(np.sqrt(samples / stats.chi2.ppf(1 - _CONFIDENCE, samples)))
