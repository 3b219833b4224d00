"""From the likeliest hypothesis to each run's softening, and the rivals that are not ruled out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from storeywatch_models.building.losses import Run, Softening
from storeywatch_models.building.model import BEAM, Building
from storeywatch_models.building.parameters import COLUMNS, Parameter, loading, springs_of
from storeywatch_models.diagnosis.causes import Cause
from storeywatch_models.diagnosis.search import Hypothesis
from storeywatch_models.signals.arrays import FloatArray, IntArray

_RUN_SPREAD = 0.3
"""Of a run's own softening, when it is set free to see how well the evidence measures it."""
_NEGLIGIBLE = 1e-4
"""Probability."""
_LOCATION_ERROR = 0.08
"""Share of a loss by which its own run and the runs beside it may be wrong, since real damage
never has quite the form of the model's."""


@dataclass(frozen=True)
class Rival:
    """One way to explain what a chosen cause explains."""

    cause: Cause | None
    """None for the everyday causes alone."""
    value: float
    probability: float
    softening: FloatArray
    """(run,), less that of the likeliest hypothesis."""
    weather: FloatArray
    """(run,), less that of the likeliest hypothesis."""


@dataclass(frozen=True)
class Diagnosis:
    hypothesis: Hypothesis

    @cached_property
    def _softening(self) -> Softening:
        return Softening(self.hypothesis.causes.building, self.hypothesis.causes.runs)

    @cached_property
    def _fitted(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each run's softening, its gradient by the model's changes, and by the parameters."""
        posterior = self.hypothesis.posterior
        values, gradient = self._softening.of(self._softening.healthy.changed(posterior.change))
        return values, gradient, (posterior.free.loading @ gradient.T).T

    @cached_property
    def _weather_map(self) -> FloatArray:
        """(run, parameter)."""
        causes = self.hypothesis.causes
        rows = np.zeros((len(causes.runs), len(self.hypothesis.posterior.unknowns)))
        for row, run in zip(rows, causes.runs, strict=True):
            row[[0, 1 + causes.directions.index(run.direction)]] = 1.0
        return rows

    @property
    def weather(self) -> FloatArray:
        """(run,): the softening that all storeys of its direction share."""
        return self._weather_map @ self.hypothesis.posterior.unknowns

    @cached_property
    def measured(self) -> tuple[FloatArray, FloatArray]:
        """Each run's softening and its standard error, (run,), with that run set free.

        So a run that the evidence says little about has a wide interval, and is not taken to be
        like the others.
        """
        shifts, errors, _ = self._freed
        return self._fitted[0] + shifts, errors

    @cached_property
    def softening(self) -> FloatArray:
        """(run,): the best estimate. It leaves the hypothesis for `measured` as far as the
        evidence says that the run differs from it, from even odds."""
        shifts, _, log_factors = self._freed
        return np.asarray(self._fitted[0] + special.expit(log_factors) * shifts)

    @cached_property
    def _freed(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """For each run set free: how far it moves, its error, and the log Bayes factor."""
        posterior, causes = self.hypothesis.posterior, self.hypothesis.causes
        values, gradient, by_parameter = self._fitted
        own = [Parameter(_inside(causes.building, run), _RUN_SPREAD, -1.0) for run in causes.runs]
        further = loading(own, causes.building.places.size)
        information, score, giving = posterior.beside(further)
        precision = information + _RUN_SPREAD**-2
        effect = np.diag(further @ gradient.T) - np.sum(by_parameter * giving.T, axis=1)
        variance = np.sum(by_parameter @ posterior.covariance * by_parameter, axis=1)
        variance += effect**2 / precision + self._misplaced(values - self.weather) ** 2
        variance += sum(r.probability * r.softening**2 for rivals in self.rivals for r in rivals)
        log_factors = (score**2 / precision - np.log(precision * _RUN_SPREAD**2)) / 2
        return effect * score / precision, np.sqrt(variance), log_factors

    def _misplaced(self, excess: FloatArray) -> FloatArray:
        lost = np.pad(-np.expm1(-np.abs(excess)), 1)
        directions = np.pad([run.direction for run in self.hypothesis.causes.runs], 1, "edge")
        beside = [
            np.roll(lost, step) * (np.roll(directions, step) == directions) for step in (-1, 1)
        ]
        return np.asarray(_LOCATION_ERROR * np.maximum(lost, np.max(beside, axis=0) / 2)[1:-1])

    @cached_property
    def rivals(self) -> list[list[Rival]]:
        """For each chosen cause: itself and what could stand in for it, the likeliest first."""
        return [self._rivals(cause) for cause in self.hypothesis.chosen]

    def _rivals(self, chosen: int) -> list[Rival]:
        best = self.hypothesis
        causes, row = best.causes, best.row(chosen)
        values, gradient, by_parameter = self._fitted
        odds, sizes, pulls = best.swaps(chosen)
        # A cause that is as likely beside the chosen one explains something else, and is no rival.
        odds -= np.logaddexp(0.0, np.minimum(best.log_factors + causes.log_priors, 0.0))
        odds[chosen] = 0.0
        rest = Diagnosis(best.without(chosen).fitted())
        none = rest.hypothesis.log_probability - best.log_probability
        shares = special.softmax(np.append(odds, none))
        rivals = [
            Rival(None, 0.0, shares[-1], rest._fitted[0] - values, rest.weather - self.weather)
        ]
        for at in np.flatnonzero(shares[:-1] > _NEGLIGIBLE):
            moved = best.posterior.covariance[:, row] * pulls[at]
            moved = (moved - best.additions.giving[:, at] * sizes[at]) * (at != chosen)
            direct = (causes.loading[[at]] @ gradient.T)[0] * sizes[at] * (at != chosen)
            value = best.posterior.unknowns[row] if at == chosen else sizes[at]
            softening, weather = by_parameter @ moved + direct, self._weather_map @ moved
            rivals.append(Rival(causes.rare[at], float(value), shares[at], softening, weather))
        return sorted(rivals, key=lambda rival: -rival.probability)

    @cached_property
    def hints(self) -> Sequence[tuple[Cause, float, float]]:
        """The causes that were not chosen: each with its value, and its odds of being at work."""
        best = self.hypothesis
        log_odds, values = best.log_factors + best.causes.log_priors, best.additions.values.copy()
        # The linearised odds flatter a cause, so none may beat those that were fitted in full.
        fitted = {at: h.log_probability - best.log_probability for at, h in best.extensions.items()}
        log_odds = np.minimum(log_odds, max(fitted.values(), default=0.0))
        for at, extension in best.extensions.items():
            log_odds[at], values[at] = fitted[at], extension.values[-1]
        odds = np.exp(np.minimum(log_odds, 0.0))
        return [
            (best.causes.rare[at], float(values[at]), float(odds[at]))
            for at in np.flatnonzero(odds > _NEGLIGIBLE)
        ]


def _inside(building: Building, run: Run) -> IntArray:
    """The places of its columns, and of the beams between its storeys."""
    columns = springs_of(building, run.direction, run.storeys, COLUMNS)
    return np.append(columns, springs_of(building, run.direction, run.storeys[:-1], [BEAM]))
