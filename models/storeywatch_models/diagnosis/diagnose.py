"""Each part's softening and its bounds, over all the accounts that the evidence allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from storeywatch_models.building.losses import frameness
from storeywatch_models.building.model import BEAM, BENDING
from storeywatch_models.diagnosis.accounts import Account, Reading
from storeywatch_models.diagnosis.causes import Causes
from storeywatch_models.diagnosis.search import Hypothesis
from storeywatch_models.signals.arrays import BoolArray, FloatArray

_POSSIBLE = 0.05
"""The probability from which a hypothesis has a say in the bounds."""
_STIFFENING = 0.15
"""The spread of a storey's gain of log stiffness, as from a repair. Losses reach much further."""
_LOCATION_ERROR = 0.08
"""Share of a loss by which its own storeys and those beside it may be wrong, since real damage
never has quite the form of the model's."""
_LOCATION_TAILS = 2.0
"""That error has heavy tails, so the bounds take it this many times."""
_MEASURED_ERROR, _INFERRED_ERROR = 0.1, 0.2
"""Share by which the model may misjudge what a storey's loss does to a mode. That effect goes with
the storey's drift in the mode, which sensors either measure or leave to the model."""
_SPLIT_ERROR = 2.0
"""Times the shares of strain energy in bending and in beams: about 0.25 in a dual system."""


@dataclass(frozen=True)
class Diagnosis:
    """Arrays are (part,), for `Causes.parts`, and softenings are −ln(1 − index)."""

    hypotheses: Sequence[Hypothesis]
    """The likeliest first."""

    @property
    def best(self) -> Hypothesis:
        return self.hypotheses[0]

    @property
    def causes(self) -> Causes:
        return self.best.causes

    @cached_property
    def _readings(self) -> list[Reading]:
        return [Reading(one) for one in self.hypotheses]

    @cached_property
    def accounts(self) -> list[Account]:
        found = {
            (at, frozenset(account.causes)): account
            for at, reading in enumerate(self._readings)
            for account in reading.accounts()
        }
        return sorted(found.values(), key=lambda one: -one.log_probability)

    @cached_property
    def probabilities(self) -> FloatArray:
        """(account,)."""
        return np.asarray(special.softmax([one.log_probability for one in self.accounts]))

    @cached_property
    def table(self) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Each (account, part): its softening, its weather, and whether a rare loss lies in it."""
        figures = np.array([(one.softening, one.weather) for one in self.accounts])
        return figures[:, 0], figures[:, 1], self._with_loss(self.causes.touches)

    @cached_property
    def placed(self) -> BoolArray:
        """(account, part): whether a rare loss is known to lie in it."""
        return self._with_loss(self.causes.places)

    def _with_loss(self, related: BoolArray) -> BoolArray:
        """(account, part), from (cause, part)."""
        table = np.zeros((len(self.accounts), len(self.causes.parts)), dtype=bool)
        for row, account in zip(table, self.accounts, strict=True):
            for cause, value in account.causes.items():
                row |= related[cause] & (value > 0)
        return table

    @cached_property
    def _weights(self) -> FloatArray:
        """(account,): of those with a rare loss, or those without, whichever are likelier.

        The mean of both would be a figure that no account gives.
        """
        struck = self.table[2].any(axis=1)
        weights = self.probabilities * (struck == (self.probabilities @ struck > 0.5))
        return np.asarray(weights / weights.sum())

    @cached_property
    def weather(self) -> FloatArray:
        return np.asarray(self._weights @ self.table[1])

    @cached_property
    def softening(self) -> FloatArray:
        """The best estimate. A run between two sensors is measured by itself, so it leaves the
        accounts as far as the evidence says that it differs from them, from even odds."""
        added, effects = self.best.additions, self._readings[0].effects[0]
        mean = self._weights @ self.table[0]
        for part, cause in self.causes.of_runs.items():
            alone = (
                self._readings[0].own.softening[part] + added.values[cause] * effects[cause, part]
            )
            mean[part] += special.expit(added.log_factors[cause]) * (alone - mean[part])
        return np.asarray(mean)

    @cached_property
    def covariance(self) -> FloatArray:
        """(part, part): from the evidence's errors, the rival accounts and the model's form."""
        apart = self.table[0] - self.softening
        between = apart.T * self.probabilities @ apart
        return np.asarray(self._readings[0].covariance + between + np.diag(self._misplaced**2))

    @cached_property
    def _misplaced(self) -> FloatArray:
        lost = -np.expm1(-np.abs(self.softening - self.weather))
        beside = (self.causes.neighbours * lost).max(axis=1)
        return np.asarray(_LOCATION_ERROR * np.maximum(lost, beside / 2))

    @cached_property
    def _mixed(self) -> FloatArray:
        """The standard error of the logarithm of a loss, where walls and frames share a direction.

        The healthy modes do not show how much of the frames' give is their columns', nor how much
        of the twist the walls resist. Both scale what a loss does to every mode alike.
        """
        errors = {
            direction: _SPLIT_ERROR * own[BENDING] * own[BEAM] * (1 - frameness(own[BENDING]))
            for direction, own in self.causes.softening.shares.items()
        }
        return np.array([errors[part.direction] for part in self.causes.parts])

    def bounds(self, errors: float, beyond_weather: bool = False) -> tuple[FloatArray, FloatArray]:
        """The least and the most softening, at so many standard `errors`.

        They hold if a part alone has changed, in whichever way its sensors see least. So a storey
        of which the evidence says little is not taken to be like the others.
        """
        centre = self.softening - beyond_weather * self.weather
        reach = errors * np.sqrt(np.diag(self.covariance))
        low, high, forms = centre - reach, centre + reach, self.causes.forms
        misfit = np.where(self.causes.measured, _MEASURED_ERROR, _INFERRED_ERROR)
        for reading in self._readings:
            hypothesis, own = reading.hypothesis, reading.own
            if hypothesis.log_probability - self.best.log_probability < np.log(_POSSIBLE):
                continue
            effects = reading.effects[0] - beyond_weather * reading.effects[1]
            fixed = np.diag(reading.covariance) + (_LOCATION_TAILS * self._misplaced) ** 2
            precisions, values = hypothesis.additions.precisions, hypothesis.additions.values
            tighter = precisions + _STIFFENING**-2
            ends = []
            for value, precision, sign in (
                (*hypothesis.largest(errors, misfit), 1),
                (values, precisions, -1),
                (values * precisions / tighter, tighter, -1),
            ):
                spread = np.sqrt(fixed + effects**2 / precision[:, None])
                end = effects * value[:, None] + sign * errors * spread
                ends.append(own.softening - beyond_weather * own.weather + end)
            high = np.maximum(high, ends[0].max(axis=0, where=forms, initial=-np.inf))
            low = np.minimum(low, np.maximum(*ends[1:]).min(axis=0, where=forms, initial=np.inf))
        loss = np.maximum(high - (not beyond_weather) * self.weather, 0.0)
        margins = np.array([self.causes.margins.get(part, 1.0) for part in self.causes.parts])
        return low, high + loss * (margins * np.exp(errors * self._mixed) - 1)
