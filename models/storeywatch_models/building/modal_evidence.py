"""Measured modes as evidence on the building model."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from storeywatch_models.building.expectation import Expectation, Prediction
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.pairing import (
    STRAY_FREQUENCY,
    STRAY_SHAPE,
    Pairs,
    odds,
    pair,
    persistence,
    prominence,
)
from storeywatch_models.signals.arrays import FloatArray, IntArray

_MIXING_GAP = 0.02
"""Of frequency. Modes this close trade shapes with the slightest change, and in identification."""
_RESOLVED = 4.0
"""Standard errors of a frequency: a peak that is this vague holds its neighbours too."""
_SOIL_ERROR = 0.5
"""Share of what holding the foundation does to a mode. One sensor's faint motion sizes the soil."""


@dataclass(frozen=True)
class Tolerance:
    """What a model may be wrong by, beyond the errors of measurement."""

    frequency: float
    """Of its logarithm."""
    shape: float
    """Of each entry, against the shape's RMS."""
    of_change: float
    """Share of a mode's change, as damage is never quite what the model has it be."""
    pairing: tuple[float, float]
    """In frequency and in shape, within which modes are paired before the model is fitted."""
    uneven: float = 0.0
    """Share of the lowest mode's shift by which each other frequency may differ from it."""
    season: float = np.inf
    """The most of that shift, in log frequency, that counts as the weather's."""


@dataclass(frozen=True)
class _Observation:
    """One measured mode, with what makes its differences from an expected one standard."""

    mode: Mode
    error: float
    whitener: FloatArray
    """(channel − 1, channel); blind to the shape's length."""
    log_odds: float


@dataclass(frozen=True)
class ModalEvidence:
    """A `posterior.Evidence`."""

    expectation: Expectation
    modes: Sequence[Mode]
    fixed_base: bool
    tolerance: Tolerance
    with_shapes: bool = True
    seen_before: bool = False
    """Whether the expected modes were measured, and are not a model's."""
    pairs: Pairs = field(default_factory=list)
    """With modes that the model lacks too."""
    origin: FloatArray | float = 0.0
    """The change that the expectation's model already has."""
    _known: dict[tuple[int, int], _Observation] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> int:
        return self.expectation.dynamics.building.places.size

    @cached_property
    def fitted_pairs(self) -> Pairs:
        return [one for one in self.pairs if self.expectation.numbers[one[0]] >= 0]

    @cached_property
    def observations(self) -> list[_Observation]:
        for one in self.fitted_pairs:
            if one not in self._known:
                self._known[one] = self._observe(*one)
        return [self._known[one] for one in self.fitted_pairs]

    @cached_property
    def blocks(self) -> IntArray:
        """By turns, a mode's frequency and its shape."""
        sizes = [size for one in self.observations for size in (1, len(one.whitener))]
        return np.array(sizes, dtype=np.int64)

    @property
    def log_odds(self) -> float:
        return sum(one.log_odds for one in self.observations)

    def odds(self, prediction: Prediction, factors: FloatArray | float = 1.0) -> FloatArray:
        """Of each pair, with the predicted frequencies multiplied by `factors`."""
        frequency, shape = self.tolerance.pairing
        errors = np.hypot(frequency, [mode.error for mode in self.expectation.modes])
        table = odds(prediction.frequencies * factors, prediction.shapes, self.modes, errors, shape)
        return table + self._prominence

    @cached_property
    def _prominence(self) -> FloatArray:
        both = self.expectation.modes, self.modes
        return np.maximum(prominence(*both), persistence(*both) * self.seen_before)

    def revised(self, change: FloatArray) -> Self:
        pairs = pair(self.odds(self.against(change).prediction))[0]
        return self if pairs == self.pairs else replace(self, pairs=pairs)

    def against(self, change: FloatArray) -> "_Misfit":
        return _Misfit(self, self.expectation.after(change - self.origin, self.fixed_base))

    def _rebased(self, expected: int) -> tuple[float, FloatArray]:
        """By how much a mode's log frequency and shape may be off, if measured on another base."""
        old = self.expectation.modes[expected]
        if self.fixed_base == self.expectation.dynamics.fixed_base:
            return 0.0, np.zeros_like(old.shape)
        other = self.expectation.on_other_base
        moved = (other.shapes[expected] - old.shape) * other.dynamics.responds
        rise = np.log(other.frequencies[expected] / old.frequency)
        return _SOIL_ERROR * rise, _SOIL_ERROR * moved

    def _observe(self, expected: int, measured: int) -> _Observation:
        old, new, tolerance = self.expectation.modes[expected], self.modes[measured], self.tolerance
        shifts = [
            math.log(self.modes[m].frequency / self.expectation.modes[e].frequency)
            for e, m in self.fitted_pairs
        ]
        common = statistics.median(shifts)
        own = tolerance.of_change * (np.log(new.frequency / old.frequency) - common)
        uneven = tolerance.uneven * min(abs(common), abs(shifts[0]), tolerance.season)
        uneven *= expected != self.fitted_pairs[0][0]
        parts = (old.error, new.error, tolerance.frequency, own, uneven)
        soil_frequency, soil_shape = self._rebased(expected)
        error = float(np.linalg.norm([*parts, soil_frequency]))
        log_odds = float(np.log(STRAY_FREQUENCY / error) + self._prominence[expected, measured])
        count = len(new.shape)
        if not self.with_shapes or count == 1:
            return _Observation(new, error, np.empty((0, count)), log_odds)
        covariance = old.covariance + new.covariance + np.outer(soil_shape, soil_shape)
        blurred = max(_MIXING_GAP, _RESOLVED * new.error)
        gaps = np.abs(np.log(self.expectation.frequencies / old.frequency)).clip(blurred)
        gaps[expected], others = np.inf, self.expectation.shapes
        covariance += others.T * (blurred / gaps) ** 4 @ others
        # Householder's reflection takes the first axis to the shape, and the others across it.
        mirror = new.shape + np.copysign(np.eye(1, count)[0], new.shape[0])
        across = (np.eye(count) - np.outer(mirror, 2 * mirror / (mirror @ mirror)))[:, 1:]
        variances, axes = np.linalg.eigh(across.T @ covariance @ across)
        variances, turn = np.maximum(variances, 0.0), (old.shape @ across @ axes) ** 2
        # What chance or a close mode can have turned it by is no change for the model to miss.
        turned = turn @ (1 + variances * count / (turn.sum() + np.finfo(float).eps)) ** -2
        errors = np.sqrt(variances + (tolerance.shape**2 + tolerance.of_change**2 * turned) / count)
        stray = STRAY_SHAPE / np.sqrt(count - 1)
        log_odds += float(np.sum(np.log(np.maximum(stray / errors, 1)) + 0.5))
        return _Observation(new, error, (across @ axes / errors).T, log_odds)


@dataclass(frozen=True)
class _Misfit:
    evidence: ModalEvidence
    prediction: Prediction

    @cached_property
    def _scaled(self) -> list[tuple[int, _Observation, float]]:
        """Each pair's expected mode and observation, and what gives the shape length 1."""
        scaled = []
        for (row, _), seen in zip(
            self.evidence.fitted_pairs, self.evidence.observations, strict=True
        ):
            shape = self.prediction.shapes[row]
            length = np.linalg.norm(shape) + np.finfo(float).tiny
            scaled.append((row, seen, float(np.copysign(1 / length, shape @ seen.mode.shape))))
        return scaled

    @cached_property
    def residuals(self) -> FloatArray:
        parts = [np.empty(0)]
        for row, seen, scale in self._scaled:
            fall = np.log(seen.mode.frequency / self.prediction.frequencies[row]) / seen.error
            parts += [np.array([fall]), seen.whitener @ self.prediction.shapes[row] * -scale]
        return np.concatenate(parts)

    @cached_property
    def jacobian(self) -> FloatArray:
        predicted = self.prediction
        rows = [row for row, _, _ in self._scaled]
        derivatives = predicted.dynamics.derivatives(predicted.numbers[rows])
        gains = predicted.dynamics.building.places.gains
        parts = [np.empty((0, self.evidence.size))]
        for (row, seen, scale), slopes in zip(self._scaled, derivatives, strict=True):
            unit = predicted.shapes[row] * scale
            across = seen.whitener - np.outer(seen.whitener @ unit, unit)
            of_shape = (across * predicted.gains * (predicted.scales[row] * scale)) @ slopes[1:]
            of_shape[:, gains] = across * unit
            parts += [slopes[:1] / seen.error, of_shape]
        return np.concatenate(parts)
