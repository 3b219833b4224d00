"""From indices and their errors to the change that all storeys share, and `damaged`."""

import numpy as np

from storeywatch.domain.structure import Monitor
from storeywatch_models.signals.arrays import BoolArray, FloatArray

INTERVAL = 1.96
"""Standard errors on either side of an index: 95%."""

_EVIDENCE = 4.0
"""Standard errors by which a loss must stand out. A monitor tests every storey thousands of
times a day, so a 95% test would cry wolf hourly."""

_ALIKE = 0.01
"""Weather never moves two storeys exactly alike: indices this close count as the same."""


def decide(
    indices: FloatArray, covariance: FloatArray, monitor: Monitor
) -> tuple[float, BoolArray]:
    """The common change, within the environmental band, and which of the `indices` are damage."""
    errors = np.sqrt(np.diag(covariance))
    weights = _sharing(indices, errors)
    shared = float(weights @ indices)
    band = monitor.environmental_band
    common = float(np.clip(shared, -band, band))

    contrast = np.eye(len(indices)) - (weights if common == shared else 0.0)
    contrast_errors = np.sqrt(np.abs(np.diag(contrast @ covariance @ contrast.T)))
    rest = (indices - common) / (1 - common)
    damaged = (rest > monitor.threshold) & (indices - common > _EVIDENCE * contrast_errors)
    if np.count_nonzero(weights) == 1 or shared < -band:
        # A storey that stiffened, or a building beyond the band, proves no loss in the others.
        damaged &= indices > INTERVAL * errors

    shared_error = np.sqrt(weights @ covariance @ weights)
    beyond = shared - INTERVAL * shared_error > max(band, monitor.threshold)
    if beyond and shared > _EVIDENCE * shared_error:
        damaged |= indices > max(band, monitor.threshold)
    return common, damaged


def _sharing(indices: FloatArray, errors: FloatArray) -> FloatArray:
    """Weights, (group,), that average the least changed storeys: theirs is the change all share."""
    spread = np.hypot(errors, _ALIKE / 2)
    # The lower quartile, not the least, so that one stray storey does not accuse all the others.
    anchor = np.argsort(indices + spread)[(len(indices) - 1) // 4]
    alike = np.abs(indices - indices[anchor]) <= 3 * np.hypot(spread, spread[anchor])
    weights = alike / spread**2
    return np.asarray(weights / weights.sum())
