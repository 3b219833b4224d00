"""Finds the few rare causes that the evidence calls for, by their marginal likelihood."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from storeywatch_models.building.posterior import Posterior
from storeywatch_models.diagnosis.causes import Causes
from storeywatch_models.signals.arrays import FloatArray

_MOST_CAUSES = 8
_TRIED = 3
"""Causes that are fitted in full at each step, of those that look best when linearised."""
_WORTH_TRYING = 1.5
"""The logarithm of a linearised Bayes factor, below which a full fit would not choose a cause."""
_RIVALS = 4
"""Of each chosen cause, that are fitted in full: a storey, a pair, and those on either side."""
_HOPELESS = -12.0
"""The linearised log odds of a rival that a full fit would not bring into play."""
_ROUNDS = 8
"""Of the iteration for a bound whose error depends on the bound."""
_STIFFENING = 0.05
"""The probability that a change of stiffness is a gain, as from a repair."""


@dataclass(frozen=True)
class Additions:
    """Each rare cause, added on its own to a linearised hypothesis. Arrays are (cause,)."""

    values: FloatArray
    precisions: FloatArray
    giving: FloatArray
    """(parameter, cause): how far each present parameter gives way for a unit of the cause."""
    log_factors: FloatArray
    """Of the Bayes factor, if either sign were as likely."""


@dataclass(frozen=True)
class Hypothesis:
    """The everyday causes, and some rare ones, fitted to the evidence."""

    causes: Causes
    posterior: Posterior
    chosen: tuple[int, ...] = ()
    """Places in `causes.rare`. Their parameters are the posterior's last, in this order."""

    @property
    def values(self) -> FloatArray:
        """(chosen,)."""
        return self.posterior.unknowns[len(self.posterior.unknowns) - len(self.chosen) :]

    def row(self, cause: int) -> int:
        """The place of a chosen cause among the posterior's parameters."""
        return len(self.posterior.unknowns) - len(self.chosen) + self.chosen.index(cause)

    @cached_property
    def log_probability(self) -> float:
        """Against the evidence being chance."""
        chosen = list(self.chosen)
        signs = np.where(self.causes.structural[chosen], log_sign(np.sign(self.values) * 9), 0.0)
        return self.posterior.log_evidence + float((self.causes.log_priors[chosen] + signs).sum())

    def adding(self, cause: int, value: float) -> Self:
        extended = self.posterior.extended([self.causes.rare[cause].parameter], [value])
        return replace(self, posterior=extended, chosen=(*self.chosen, cause))

    def without(self, cause: int) -> Self:
        posterior = self.posterior.without(self.causes.rare[cause].parameter)
        return replace(
            self, posterior=posterior, chosen=tuple(c for c in self.chosen if c != cause)
        )

    def fitted(self) -> Self:
        return replace(self, posterior=self.posterior.fitted())

    @cached_property
    def additions(self) -> Additions:
        information, score, giving = self.posterior.beside(self.causes.loading)
        precisions = information + self.causes.spreads**-2
        factors = (score**2 / precisions - np.log(precisions * self.causes.spreads**2)) / 2
        factors[list(self.chosen)] = -np.inf
        return Additions(score / precisions, precisions, giving, factors)

    @cached_property
    def log_factors(self) -> FloatArray:
        """(cause,): of the Bayes factor for adding each."""
        added = self.additions
        signs = log_sign(added.values * np.sqrt(added.precisions))
        relief = self.posterior.relief(self.causes.loading, added.giving, added.values)
        return added.log_factors + relief / 2 + signs * self.causes.structural

    @cached_property
    def _leverage(self) -> FloatArray:
        return self.posterior.leverage(self.causes.loading, self.additions.giving)

    def largest(self, errors: float, misfit: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The value and the precision of each further cause, as they are if it is the largest that
        so many standard `errors` allow, and the model is off by a share `misfit` of its effects.

        That error grows with the cause, as in Fieller's (1954) interval. So a loss that differs
        from the weather by less than the model may be wrong is never ruled out.
        """
        added, prior = self.additions, self.causes.spreads**-2
        information = added.precisions - prior
        blur = misfit * self._leverage / np.sqrt(np.maximum(information, np.finfo(float).eps))
        values, precisions = added.values, added.precisions
        for _ in range(_ROUNDS):
            reach = np.maximum(values + errors / np.sqrt(precisions), 0.0)
            trust = 1 / (1 + (blur * reach) ** 2)
            precisions = prior + trust * information
            values = trust * added.values * added.precisions / precisions
        return values, precisions

    @cached_property
    def extensions(self) -> dict[int, Self]:
        """With each of the causes that look best added, and fitted in full."""
        if len(self.chosen) == _MOST_CAUSES or not self.causes.rare:
            return {}
        best = np.argsort(-(self.log_factors + self.causes.log_priors))[:_TRIED].tolist()
        values = self.additions.values.clip(-1, 1)
        worthy = [cause for cause in best if self.log_factors[cause] > _WORTH_TRYING]
        return {cause: self.adding(cause, values[cause]).fitted() for cause in worthy}

    @cached_property
    def exchanges(self) -> dict[tuple[int, int], Self]:
        """With each chosen cause replaced by its nearest rivals, and fitted in full.

        Linearising wrongs a rival whose loss would have to be much heavier, as one storey's
        against a pair's.
        """
        found = {}
        for cause in self.chosen:
            odds, values, _ = self.swaps(cause)
            rest = self.without(cause)
            for rival in np.argsort(-odds)[:_RIVALS].tolist():
                if odds[rival] > _HOPELESS:
                    found[cause, rival] = rest.adding(rival, values[rival].clip(-3, 3)).fitted()
        return found

    def swaps(self, cause: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each rare cause in place of a chosen one, linearised.

        Returns its log odds against this hypothesis, its value, and the multiple of the chosen
        cause's column of the covariance by which the parameters move. Each is (cause,).
        """
        causes, added, row = self.causes, self.additions, self.row(cause)
        giving, own = added.giving[row], self.posterior.covariance[row, row]
        mean = self.posterior.unknowns[row] - giving * added.values
        variance = own + giving**2 / added.precisions
        values = added.values + giving / added.precisions * mean / variance
        # The Savage-Dickey ratio gives the evidence with the chosen cause held at zero.
        removal = np.log(causes.spreads[cause] / np.sqrt(variance)) - mean**2 / variance / 2
        sizes = values * np.sqrt(added.precisions + giving**2 / own)
        odds = added.log_factors + removal + log_sign(sizes) * causes.structural
        odds += causes.log_priors - causes.log_priors[cause]
        odds -= log_sign(self.posterior.unknowns[row] / np.sqrt(own)) * causes.structural[cause]
        return odds, values, -mean / variance


def log_sign(sizes: FloatArray) -> FloatArray:
    """What it adds to a log Bayes factor that softenings, in standard errors, have their sign."""
    softer = special.ndtr(sizes)
    return np.asarray(np.log(2 * (softer * (1 - _STIFFENING) + (1 - softer) * _STIFFENING)))


def search(start: Hypothesis) -> Hypothesis:
    """Adds, exchanges and removes causes for as long as that makes the hypothesis likelier."""
    best = start
    for _ in range(2 * _MOST_CAUSES):
        better = _best_of(best, best.extensions.values())
        better = better or _best_of(best, [*best.exchanges.values(), *_reductions(best)])
        if better is None:
            break
        best = better
    return best


def _best_of(present: Hypothesis, trials: Iterable[Hypothesis]) -> Hypothesis | None:
    best = max(trials, key=lambda one: one.log_probability, default=None)
    return best if best and best.log_probability > present.log_probability + 0.1 else None


def _reductions(present: Hypothesis) -> Iterator[Hypothesis]:
    """Without each cause that may not be worth its rarity."""
    for cause in present.chosen:
        row = present.row(cause)
        size = present.posterior.unknowns[row] ** 2 / present.posterior.covariance[row, row]
        if size / 2 < -2 * present.causes.log_priors[cause]:
            yield present.without(cause).fitted()
