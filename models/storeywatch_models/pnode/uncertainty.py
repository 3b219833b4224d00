"""How far fitted indices may be from the truth."""

import numpy as np

from storeywatch_models.arrays import FloatArray
from storeywatch_models.pnode.descent import inverse
from storeywatch_models.pnode.spectra import ComplexArray, Spectrum
from storeywatch_models.pnode.training import Trial

PARTS = 6
"""Of the window, whose verdicts are compared: enough for a variance, yet each many cycles long."""
MODEL_ERROR = 0.05
"""Of a storey's stiffness, for each unit of variance unexplained. A wrong model also errs in ways
that leave no trace in the residual: a measured frame with a fifth unexplained scatters by 1%."""


def index_covariance(trial: Trial, count: int, explained: float) -> FloatArray:
    """(count, count), of the first `count` weights, with all else that was fitted left free."""
    columns = inverse(trial.equations[0])[:, :count]
    influence = [
        trial.columns(band) @ columns[trial.places(band, len(trial.unknowns))]
        for band in range(len(trial.responses))
    ]
    spectrum = trial.problem.spectrum
    covariance = _widened(
        columns[:count], spectrum, np.vstack(influence), np.vstack(trial.whitened)
    )
    unseen = MODEL_ERROR * (1 - explained) * (1 - trial.weights[:count])
    return covariance + np.diag(unseen**2)


def _widened(
    covariance: FloatArray, spectrum: Spectrum, influence: ComplexArray, residual: ComplexArray
) -> FloatArray:
    """`covariance`, (index, index), widened where parts of the window disagree beyond their noise.

    A model that is wrong, or a building that changes in mid-window, leaves a residual that pulls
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
        pulls = parseval * np.bincount(part, (leverage * left).sum(axis=1), PARTS)
        scatter[index] = PARTS * pulls.var(ddof=1)
    growth = np.sqrt(np.maximum(scatter / np.diag(covariance), 1.0))
    return np.asarray(covariance * np.outer(growth, growth))
