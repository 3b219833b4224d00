"""Damage indices that another estimator measured, as evidence on the building model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from storeywatch_models.building.losses import Softening
from storeywatch_models.signals.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class _Misfit:
    residuals: FloatArray
    jacobian: FloatArray


@dataclass(frozen=True)
class IndexEvidence:
    """A `posterior.Evidence`."""

    softening: Softening
    measured: FloatArray
    """(run,): softenings."""
    covariance: FloatArray
    """(run, run)."""
    log_odds: float = 0.0

    @property
    def size(self) -> int:
        return self.softening.healthy.places.size

    @property
    def blocks(self) -> IntArray:
        return np.array([len(self.measured)])

    @cached_property
    def _whitener(self) -> FloatArray:
        return np.linalg.inv(np.linalg.cholesky(self.covariance))

    def against(self, change: FloatArray) -> _Misfit:
        values, gradient = self.softening.of(self.softening.healthy.changed(change))
        return _Misfit(self._whitener @ (self.measured - values), self._whitener @ gradient)

    def revised(self, change: FloatArray) -> Self:
        return self
