"""How far fitted indices may be from the truth."""

import numpy as np

from storeywatch_models.arrays import FloatArray
from storeywatch_models.pnode.spectra import ComplexArray, Spectrum

PARTS = 6
"""Of the window, whose verdicts are compared: enough for a variance, yet each many cycles long."""


def widened(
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
