"""How a healthy building's modes wander, alone and together, over hours, days and months.

What the calendar and the weather leave is taken as a sum of Ornstein-Uhlenbeck processes, each with
its own covariance between the modes. They are fitted to the cross-variogram, as in Goulard and
Voltz's linear model of coregionalisation (1992), which needs neither even times nor whole rows.
"""

from dataclasses import dataclass

import numpy as np

from storeywatch_models.history.cells import DAY, SLOPE, YEAR, Cells, regress
from storeywatch_models.signals.arrays import FloatArray

TIMES = DAY * np.array([0.15, 0.8, 4.0, 20.0, 200.0])
"""s for which each process remembers: from sunshine, through fronts and spells, to a hard year."""
SPELL = 20 * DAY
"""s after which the weather is a new sample, as far as a drift is concerned."""

_LEAST = 0.0003
"""Of log frequency, for each process. Furniture and people alone move a building so much."""
_MEASURED = 15.0
"""Time constants that a history must span to give a process's variance to within a third."""
_UNMEASURED = 0.5
"""The variance that a process is given until then, as a share of all the faster ones'. Weather has
about as much variance in each decade of time."""
_YEAR_TO_YEAR = 0.05
"""The same share once a year is known, whose harmonics take the slow part. Yearly mean temperatures
differ by about 0.7 °C, where days differ from their season by 3 °C."""
_OUTLIER = 8.0
"""Median absolute changes, 5.4 standard deviations, at which a change is capped."""
_CLEAN = 0.85
"""The share of cells that are taken to hold no mistracked row."""
_SWEEPS = 60


@dataclass(frozen=True)
class Wander:
    covariances: FloatArray
    """(process, mode, mode), of log frequency."""
    row_variance: FloatArray
    """(mode,): a cell's median has this variance, over the number of its rows."""


def learn_wander(cells: Cells) -> Wander:
    modes, span = cells.values.shape[1], float(np.ptp(cells.time))
    row_variance = np.array([_typical(one[~np.isnan(one)]) for one in cells.scatter.T])
    white = row_variance / cells.counts.clip(1)
    found = np.zeros((len(TIMES), modes, modes))
    found[:-1] = _fit(*_variogram(cells.time, _residuals(cells), white))
    share = np.interp(span, [0, YEAR], [_UNMEASURED, _YEAR_TO_YEAR])
    measured = max(int(np.sum(span >= _MEASURED * TIMES[:-1])), 2)
    least = share * found[: measured + 1].sum(axis=0)
    for at in range(measured, len(TIMES)):
        found[at] += _positive(least - found[at])
    # Correlations from few samples are too strong, and would let one mode vouch for another.
    own = min(modes / min(span / DAY, len(cells)), 1.0)
    found += own * (found * np.eye(modes) - found)
    return Wander(found + _LEAST**2 * np.eye(modes), row_variance)


def _typical(scatter: FloatArray) -> float:
    """The mean, without the mistracked rows that a cell's median sheds."""
    return float(scatter.clip(max=np.quantile(scatter, _CLEAN)).mean()) if len(scatter) else 0.0


def _residuals(cells: Cells) -> FloatArray:
    """(cell, mode). A steady drift is taken out too, so that it is not learnt as wander."""
    spreads = cells.spreads.copy()
    spreads[SLOPE] = spreads[SLOPE + 1]
    residuals = cells.values.copy()
    for column in residuals.T:
        seen = ~np.isnan(column)
        # Cells within a day or two of each other share their errors.
        repeats = max(seen.sum() * 2 * DAY / np.ptp(cells.time), 1.0)
        noise = float(max(np.std(column[seen]), _LEAST) * np.sqrt(repeats))
        column -= cells.terms @ regress(cells.terms[seen], spreads, column[seen], noise)
    return residuals


def _variogram(
    time: FloatArray, residuals: FloatArray, white: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Half the covariance of changes, (lag, mode, mode); each process's share, (lag, process)."""
    lags = np.unique(np.geomspace(1, max(len(time) / 6, 3), 16).astype(int))
    halves, shares = [], []
    for lag in lags:
        changes = residuals[lag:] - residuals[:-lag]
        seen = ~np.isnan(changes)
        cap = _OUTLIER * np.ma.median(np.ma.masked_invalid(np.abs(changes)), axis=0).filled(0.0)
        changes = np.nan_to_num(changes).clip(-cap, cap)
        counts = seen.sum(axis=0).clip(1)
        # Scaled so, pairs that are seldom seen together count as less alike, never as more.
        products = changes.T @ changes / np.sqrt(np.outer(counts, counts))
        errors = np.sum((white[lag:] + white[:-lag]) * seen, axis=0) / counts
        halves.append((products - np.diag(np.minimum(errors, 0.8 * np.diag(products)))) / 2)
        shares.append(-np.expm1(-(time[lag:] - time[:-lag])[:, None] / TIMES[:-1]).mean(axis=0))
    return np.array(halves), np.array(shares)


def _fit(halves: FloatArray, shares: FloatArray) -> FloatArray:
    """(process, mode, mode): each in turn takes what the others leave, kept positive."""
    # Fitted in units of the mean covariance, the modes' differences count as much as their sum.
    modes, mean = halves.shape[1], _positive(halves.mean(axis=0))
    root = np.linalg.cholesky(mean + np.diag(np.diag(mean)) / 100 + _LEAST**2 * np.eye(modes))
    halves = np.linalg.solve(root, np.linalg.solve(root, halves).transpose(0, 2, 1))
    weights = (np.einsum("lii->l", halves) / modes).clip(0.05) ** -2.0
    found = np.repeat(halves.mean(axis=0)[None] / shares.shape[1], shares.shape[1], axis=0)
    for _ in range(_SWEEPS):
        for at, share in enumerate(shares.T):
            left = halves - np.tensordot(shares, found, 1)
            step = np.tensordot(weights * share, left, 1) / (weights @ share**2)
            found[at] = _positive(found[at] + step)
    return np.asarray(root @ found @ root.T)


def _positive(matrix: FloatArray) -> FloatArray:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * values.clip(0) @ vectors.T)
