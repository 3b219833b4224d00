"""The accounts of the whole building that lie one step from a hypothesis."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from storeywatch_models.diagnosis.search import Hypothesis
from storeywatch_models.signals.arrays import FloatArray

_NEGLIGIBLE = 1e-4
"""Odds."""


@dataclass(frozen=True)
class Account:
    """One way to explain all of the evidence."""

    causes: dict[int, float]
    """The value of each rare cause that is at work, by its place in `Causes.rare`."""
    log_probability: float
    softening: FloatArray
    """(part,)."""
    weather: FloatArray
    """(part,): the softening that all storeys of its direction share."""


@dataclass(frozen=True)
class Reading:
    """A hypothesis in terms of each part's softening."""

    hypothesis: Hypothesis

    @cached_property
    def _fitted(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each part's softening, its gradient by the rare causes, and by the parameters."""
        posterior, causes = self.hypothesis.posterior, self.hypothesis.causes
        values, gradient = causes.softening.of(causes.building.changed(posterior.change))
        return values, causes.loading @ gradient.T, posterior.free.loading @ gradient.T

    @cached_property
    def _weather_map(self) -> FloatArray:
        """(parameter, part)."""
        causes = self.hypothesis.causes
        table = np.zeros((len(self.hypothesis.posterior.unknowns), len(causes.parts)))
        own = [1 + causes.directions.index(part.direction) for part in causes.parts]
        table[0] = table[own, np.arange(len(own))] = 1.0
        return table

    @cached_property
    def own(self) -> Account:
        best = self.hypothesis
        causes = dict(zip(best.chosen, best.values.tolist(), strict=True))
        weather = best.posterior.unknowns @ self._weather_map
        return Account(causes, best.log_probability, self._fitted[0], weather)

    @cached_property
    def covariance(self) -> FloatArray:
        """(part, part), of the softenings, if the hypothesis holds."""
        return np.asarray(
            self._fitted[2].T @ self.hypothesis.posterior.covariance @ self._fitted[2]
        )

    @cached_property
    def effects(self) -> tuple[FloatArray, FloatArray]:
        """Each (cause, part): the softening and the weather that a unit of a further cause adds,
        once the hypothesis has given way to it."""
        giving = self.hypothesis.additions.giving.T
        return self._fitted[1] - giving @ self._fitted[2], -giving @ self._weather_map

    def accounts(self) -> Iterator[Account]:
        """Its own, and those with one cause more, fewer or exchanged."""
        yield self.own
        yield from self._additions()
        for chosen in self.hypothesis.chosen:
            yield Reading(self.hypothesis.without(chosen).fitted()).own
            yield from self._swaps(chosen)

    def _additions(self) -> Iterator[Account]:
        best, own = self.hypothesis, self.own
        yield from (Reading(one).own for one in best.extensions.values())
        # The linearised odds flatter a cause, so none may beat those that were fitted in full.
        fitted = [one.log_probability - best.log_probability for one in best.extensions.values()]
        odds = np.minimum(best.log_factors + best.causes.log_priors, min([*fitted, 0.0]))
        odds[list(best.extensions)] = -np.inf
        for at in np.flatnonzero(odds > np.log(_NEGLIGIBLE)).tolist():
            value = float(best.additions.values[at])
            yield Account(
                own.causes | {at: value},
                own.log_probability + odds[at],
                own.softening + value * self.effects[0][at],
                own.weather + value * self.effects[1][at],
            )

    def _swaps(self, chosen: int) -> Iterator[Account]:
        best, own = self.hypothesis, self.own
        odds, values, pulls = best.swaps(chosen)
        # A cause that is as likely beside the chosen one explains something else, and is no rival.
        beside = np.logaddexp(0.0, np.minimum(best.log_factors + best.causes.log_priors, 0.0))
        odds -= beside
        for (cause, rival), one in best.exchanges.items():
            if cause == chosen:
                account, odds[rival] = Reading(one).own, -np.inf
                yield replace(account, log_probability=account.log_probability - beside[rival])
        column = best.posterior.covariance[best.row(chosen)]
        removed = column @ self._fitted[2], column @ self._weather_map
        others = {at: value for at, value in own.causes.items() if at != chosen}
        for at in np.flatnonzero(odds > np.log(_NEGLIGIBLE)).tolist():
            yield Account(
                others | {at: float(values[at])},
                own.log_probability + min(odds[at], 0.0),
                own.softening + values[at] * self.effects[0][at] + pulls[at] * removed[0],
                own.weather + values[at] * self.effects[1][at] + pulls[at] * removed[1],
            )
