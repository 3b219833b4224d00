"""Tells a storey's permanent set from the slow error of integration, with no law for the storey.

Both are slow, but they differ in when they change. The error grows all the time, as the sensors'
noise dictates. The set, which is the drift's mean over a cycle, moves for good only while the force
is near its greatest, and otherwise scatters about its level by a share of the loop's width.
How far it does either is chosen for each record, by marginal likelihood.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import linalg, ndimage, signal

from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.drift import high_passed
from storeywatch_models.signals.integration_error import integration_error
from storeywatch_models.signals.storey import StoreyMotion, at_rest

_SCATTERS = (0.35, 0.6, 1.0)
"""The set's scatter, over the RMS of the drift that the force does not explain."""
_SLIPS = (0.15, 0.4, 1.0)
"""Its lasting step in a cycle at the greatest force, over the peak of that drift."""
_POWERS = (2, 4, 8)
"""In other cycles, that step falls as the force over its greatest, raised to one of these."""
_FOLDED = (0.0, 0.1, 0.4)
"""As for `integration_error`: from a digitiser with a good filter to one with none."""
_MOST_CYCLES = 300
"""A record with more cycles takes them several at a time, to bound the work."""
_LEAST_SCATTER = 3e-4
"""The share of the peak drift that the spline of the error cannot follow."""
_CREEP = 0.08
"""The standard error, over the peak drift, that no fit sees: a degrading storey creeps in weak
cycles, which looks like the sensors' noise. It is the RMS on 30 OpenSees storeys."""
_SETTLING = 0.01
"""Likewise, of how far it settles after the record, which displacement sensors miss too."""


@dataclass(frozen=True)
class Residual:
    """A permanent drift and its standard error, m."""

    size: float
    error: float


@dataclass(frozen=True)
class Restored:
    drift: FloatArray
    """(time,), m, from where the storey stood at first."""
    force: FloatArray
    """(time,), N."""
    residual: Residual


def residual_of(motion: StoreyMotion, drift: FloatArray, error: float) -> Residual:
    """Of a restored `drift`, (time,), m, whose fit gives its end that standard `error`."""
    unseen = (_CREEP if motion.integrations else _SETTLING) * np.abs(drift).max()
    return Residual(float(at_rest(motion) @ drift), float(np.hypot(error, unseen)))


def restored(motion: StoreyMotion) -> Restored:
    """With no law for the storey. Displacement sensors have lost nothing."""
    drift, error = motion.difference, 0.0
    if motion.integrations:
        found = restore_drift(motion)
        drift, error = found.drift, found.error(at_rest(motion))
    return Restored(drift, motion.shear, residual_of(motion, drift, error))


@dataclass(frozen=True)
class RestoredDrift:
    """The true drift is `drift + basis @ c`, and `whitener @ c` is a vector of unit normals."""

    drift: FloatArray
    """(time,), m, from where the storey stood at first."""
    basis: FloatArray
    """(time, coefficient), m."""
    whitener: FloatArray
    """(coefficient, coefficient)."""

    def error(self, weights: FloatArray) -> float:
        """m: the standard deviation of the drift's sum with those `weights`, (time,)."""
        slopes = linalg.solve_triangular(self.whitener, weights @ self.basis, trans="T")
        return float(np.linalg.norm(slopes))


def restore_drift(motion: StoreyMotion) -> RestoredDrift:
    """Of a storey whose record starts before it yields."""
    rate, count = motion.rate, len(motion.difference)
    cycle = max(rate / motion.frequency, count / _MOST_CYCLES)
    at = np.arange(2 * cycle, count - 2 * cycle, cycle).astype(int)

    def mean(values: FloatArray, cycles: float = 0.5) -> FloatArray:
        reach = round(4 * cycles * cycle)
        bell = signal.windows.gaussian(2 * reach + 1, cycles * cycle)
        padded = np.pad(values.T, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "edge")
        kernel = np.reshape(bell / bell.sum(), (1,) * (values.ndim - 1) + (-1,))
        return np.asarray(signal.fftconvolve(padded, kernel, "valid", axes=-1).T)

    def peak(values: FloatArray) -> FloatArray:
        return np.asarray(ndimage.maximum_filter1d(np.abs(values), round(2 * cycle))[at])

    pair = np.column_stack([motion.difference, motion.shear])
    sway, force = high_passed(pair, rate, motion.frequency / 4).T
    power = mean(force**2, 1) + 1e-12 * force.var() + np.finfo(float).tiny
    flexibility = mean(sway * force, 1) / power
    inelastic = sway - flexibility * force
    usual = np.median(flexibility[power >= np.median(power)])
    width, reach = np.sqrt(np.abs(mean(inelastic**2, 1)))[at], peak(inelastic)
    load = peak(motion.shear) / np.abs(motion.shear).max()

    errors = [integration_error(motion.difference, rate, motion.integrations, f) for f in _FOLDED]
    # Only the slow part of a leak matters. The rest could be mistaken for the storey's sway.
    leaks = motion.leaks - high_passed(motion.leaks, rate, motion.frequency / 2)
    basis = np.column_stack([errors[0].basis, leaks])
    trend = np.pad(np.linalg.lstsq(errors[0].basis, motion.difference)[0], (0, leaks.shape[1]))
    rough = motion.difference - basis @ trend
    sets = mean(np.column_stack([basis, rough - usual * motion.shear]))[at]
    whiteners = [linalg.block_diag(error.whitener, np.eye(leaks.shape[1])) for error in errors]
    priors = [
        (np.column_stack([whitener, -whitener @ trend]), error.log_scale)
        for whitener, error in zip(whiteners, errors, strict=True)
    ]
    least = _LEAST_SCATTER * np.abs(sway).max()
    observed = [
        _whitened(sets, np.hypot(scatter * width, least), slip * reach * load**exponent)
        for scatter, slip, exponent in product(_SCATTERS, _SLIPS, _POWERS)
    ]
    _, factor = min((_fit(*pair) for pair in product(observed, priors)), key=lambda fit: fit[0])
    whitener = factor[:-1, :-1]
    error = basis @ linalg.solve_triangular(whitener, factor[:-1, -1])
    return RestoredDrift(rough - error, basis, whitener)


_Rows = tuple[FloatArray, float]
"""Equations with errors of unit variance, (row, coefficient + 1), whose last column is the right
side; and the logarithm of the determinant by which they were scaled."""


def _whitened(sets: FloatArray, scatter: FloatArray, steps: FloatArray) -> _Rows:
    """For a random walk from zero by `steps`, (cycle,), that is seen with `scatter`, (cycle,)."""
    walked = np.cumsum(steps**2)
    covariance = np.minimum.outer(walked, walked) + np.diag(scatter**2)
    factor = np.linalg.cholesky(covariance)
    return linalg.solve_triangular(factor, sets, lower=True), -float(np.log(np.diag(factor)).sum())


def _fit(observed: _Rows, prior: _Rows) -> tuple[float, FloatArray]:
    """Minus the logarithm of the marginal likelihood, and the triangular factor of all rows."""
    factor = np.asarray(np.linalg.qr(np.vstack([observed[0], prior[0]]), mode="r"))
    diagonal = np.abs(np.diag(factor))
    return diagonal[-1] ** 2 / 2 + np.log(diagonal[:-1]).sum() - observed[1] - prior[1], factor
