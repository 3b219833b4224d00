"""How far fitted indices may be from the truth."""

import numpy as np

from storeywatch_models.fitting.least_squares import inverse, stacked
from storeywatch_models.pnode.spectra import ComplexArray, Spectrum
from storeywatch_models.pnode.training import Trial
from storeywatch_models.signals.arrays import FloatArray

PARTS = 6
"""The window is compared in this many parts: enough for a variance, yet each many cycles long."""
MODEL_ERROR = 0.05
"""Standard deviation of an index for each unit of unexplained variance. A wrong model also errs in
ways that leave no trace in the residual: a measured frame with a fifth unexplained scatters by 1%.
"""


def covariance_of(trial: Trial, gradient: FloatArray, errors: FloatArray | None) -> FloatArray:
    """(index, index), of indices with this `gradient`, (weight, index), by the trial's weights.

    `errors` are the prior's. How far they move an index depends on the modes that this motion
    excites, so it cannot be known beforehand.
    """
    columns = inverse(trial.equations[0])[:, : len(gradient)] @ gradient
    influence = [
        trial.columns(band) @ columns[trial.places(band, len(trial.unknowns))]
        for band in range(len(trial.responses))
    ]
    by_noise = gradient.T @ columns[: len(gradient)]
    residual = np.vstack(trial.whitened)
    covariance = _widened(by_noise, trial.problem.spectrum, np.vstack(influence), residual)
    if errors is None:
        return covariance
    shifts = np.zeros((len(covariance), len(errors)))
    for band, response in enumerate(trial.responses):
        misfit = response.to_errors(errors, trial.states(band, corrected=False))
        shifts += stacked(influence[band]).T @ stacked(trial.whiteners[band] @ misfit)
    return covariance + shifts @ shifts.T


def model_error(indices: FloatArray, explained: float) -> FloatArray:
    """(index,): a standard deviation for what a model that explains so much may still get wrong."""
    return MODEL_ERROR * (1 - explained) * (1 - explained * indices)


def _widened(
    covariance: FloatArray, spectrum: Spectrum, influence: ComplexArray, residual: ComplexArray
) -> FloatArray:
    """`covariance`, (index, index), widened where parts of the window disagree beyond their noise.

    A model that is wrong, or a building that changes in mid-window, leaves a residual that scores
    an index one way for seconds on end, and then the other. `influence`, (line, channel, index),
    is how far a unit of the whitened `residual`, (line, channel), moves each index.
    """
    left = spectrum.series(residual)
    # Turns a sum over samples into the sum over lines that it equals (Parseval).
    parseval = len(left) / (2 * spectrum.rate**2)
    scatter = np.empty(len(covariance))
    for index in range(len(covariance)):
        leverage = spectrum.series(influence[..., index])
        weight = np.cumsum((leverage**2).sum(axis=1))
        part = (PARTS * weight / (weight[-1] + 1e-300)).astype(int).clip(max=PARTS - 1)
        scores = parseval * np.bincount(part, (leverage * left).sum(axis=1), PARTS)
        scatter[index] = PARTS * scores.var(ddof=1)
    growth = np.sqrt(np.maximum(scatter / np.diag(covariance), 1.0))
    return np.asarray(covariance * np.outer(growth, growth))
