"""Fits a family of buildings to measured modes that have been paired with its own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.modal.family import Observer
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray

LEAST_MODEL_ERROR = 0.0005
"""Of a frequency, relative. The misfit raises it where the building is not like its model."""
_MODEL_ERRORS = LEAST_MODEL_ERROR * 1.25 ** np.arange(26)
_SHAPE_ERROR = 3.0
"""A model's error in a shape of length 1, as a multiple of its error in the frequency."""
_GAIN_ERROR = 0.01
"""Of a sensor: gains this far off escape the sensor checks."""
_TOLERATED = 1.3
"""Misfit over its expected value that chance explains well enough."""
_TAILS = 4.0
"""Degrees of freedom of the Student's t that keeps one wrong mode from bending the fit."""

_MOST_STEPS = 30
_LONGEST_STEP = 0.5
_SETTLED = 1e-4
_NUDGE = 1e-6


@dataclass(frozen=True)
class Fit:
    parameters: FloatArray
    covariance: FloatArray
    """Of the parameters: from noise in the modes and the reference, and from model error."""
    pairs: Mapping[int, Mode]
    """The measured modes, by their row in the observer."""
    model_error: float
    """Of a frequency, relative."""


class _Misfit:
    """Each mode's misfit, along axes on which its errors are independent.

    The units make model error alike on every axis. A shape's length means nothing, so the axis
    along the shape is left out, and a mode has as many axes as there are channels.
    """

    def __init__(self, observer: Observer, pairs: Mapping[int, Mode]) -> None:
        self._observer, self._rows = observer, list(pairs)
        self._logs = np.log([mode.frequency for mode in pairs.values()])
        self._shapes = np.array([mode.shape for mode in pairs.values()])
        healthy = observer.reference.modes if observer.reference else {}
        axes, variances = [], []
        for row, mode in pairs.items():
            covariance = mode.covariance
            if before := healthy.get(observer.numbers[row]):
                signs = np.full(len(covariance), np.copysign(1, before.shape @ mode.shape))
                signs[0] = 1
                covariance = covariance + before.covariance * np.outer(signs, signs)
            across = linalg.null_space(mode.shape[None]).T * np.sqrt(len(mode.shape)) / _SHAPE_ERROR
            basis = linalg.block_diag(1.0, across)
            values, vectors = np.linalg.eigh(basis @ covariance @ basis.T)
            axes.append(vectors.T @ basis)
            variances.append(np.maximum(values, 0))
        self._axes = np.array(axes)
        self.variances = np.array(variances)
        """(mode, axis)."""
        self.of_gains = self._axes[:, :, 1:] * self._shapes[:, None, :]
        """(mode, axis, channel): the derivative of the misfit."""

    def __call__(self, parameters: FloatArray) -> FloatArray:
        """(building, mode, axis)."""
        logs, shapes = (part[:, self._rows] for part in self._observer(parameters))
        shapes *= np.copysign(1, np.sum(shapes * self._shapes, axis=2, keepdims=True))
        gaps = np.concatenate([(logs - self._logs)[:, :, None], shapes], axis=2)
        return np.asarray(np.einsum("mac,bmc->bma", self._axes, gaps))


def fit_pairs(observer: Observer, pairs: Mapping[int, Mode], start: FloatArray) -> Fit:
    """Gauss-Newton from `start`, with weights that follow from the misfit that remains."""
    misfit = _Misfit(observer, pairs)
    count, channels = len(start), len(observer.layout.levels)
    nudges = np.vstack([np.zeros(count), _NUDGE * np.eye(count)])
    estimate = np.append(start, np.zeros(channels))
    model_error, variances = 0.01, misfit.variances + 0.01**2
    for number in range(_MOST_STEPS):
        nudged = misfit(estimate[:count] + nudges)
        slopes = np.moveaxis(nudged[1:] - nudged[0], 0, 2) / _NUDGE
        slopes = np.concatenate([slopes, misfit.of_gains], axis=2)
        residual = nudged[0] + misfit.of_gains @ estimate[count:]
        precision = linalg.block_diag(
            np.linalg.inv(observer.family.spread(estimate[:count])),
            # Heavy-tailed, so that a gain that is clearly off is not blamed on the storeys.
            np.diag(1 / (_GAIN_ERROR**2 + estimate[count:] ** 2 / _TAILS)),
        )
        flat = slopes.reshape(-1, len(estimate))
        weighted = flat.T / variances.ravel()
        covariance = np.linalg.inv(weighted @ flat + precision)
        step = -covariance @ (weighted @ residual.ravel() + precision @ estimate)
        longest = np.abs(step).max()
        # Late steps are halved, which settles a fit that swings between two sets of weights.
        estimate += step * min(1 if number < 10 else 0.5, _LONGEST_STEP / max(longest, _SETTLED))
        if number > 1 and longest < _SETTLED:
            break
        freedom = 1 - np.sum(slopes @ covariance * slopes, axis=2) / variances
        model_error, variances = _reweigh(residual + slopes @ step, misfit.variances, freedom)
    return Fit(estimate[:count], covariance[:count, :count], pairs, model_error)


def _reweigh(
    residual: FloatArray, variances: FloatArray, freedom: FloatArray
) -> tuple[float, FloatArray]:
    """The least model error that explains most modes' misfit, and the variances with it.

    The arrays are (mode, axis); `freedom` is the share of each error that the fit leaves over.
    """
    expected = np.maximum(freedom.sum(axis=1), 0)
    misfits = np.sum(residual**2 / (variances + _MODEL_ERRORS[:, None, None] ** 2), axis=2)
    explained = np.median((misfits + 0.5) / (expected + 0.5), axis=1) <= _TOLERATED
    choice = np.argmax(explained) if explained.any() else -1
    doubt = np.maximum((_TAILS + misfits[choice]) / (_TAILS + expected) / _TOLERATED, 1)
    error = float(_MODEL_ERRORS[choice])
    return error, (variances + error**2) * doubt[:, None]
