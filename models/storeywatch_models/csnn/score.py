"""The figures by which the CSNN paper judges a prediction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from storeywatch_models.signals.arrays import FloatArray


@dataclass(frozen=True)
class Score:
    correlation: float
    """Pearson's r. It is 0 for a constant prediction."""
    error: float
    """RMS error over the measured RMS. Unlike r, it shows a wrong scale or offset."""

    @classmethod
    def of(cls, predicted: FloatArray, measured: FloatArray) -> Self | None:
        """Both are (sample,). None if the measurement does not vary."""
        if not len(measured) or not np.ptp(measured):
            return None
        correlation = np.corrcoef(predicted, measured)[0, 1] if np.ptp(predicted) else 0.0
        error = np.linalg.norm(predicted - measured) / np.linalg.norm(measured)
        return cls(float(correlation), float(error))


def nonlinear_ratio(linear: FloatArray, nonlinear: FloatArray) -> FloatArray:
    """0 to 1 for each column: the nonlinear part's RMS over the sum of both parts' (Eqs. 6, 7)."""
    first, second = (np.linalg.norm(part, axis=0) for part in (linear, nonlinear))
    return np.asarray(second / np.maximum(first + second, np.finfo(float).tiny))
