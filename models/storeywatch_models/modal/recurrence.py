"""The modes that recur from one record to the next, with the scatter that they really show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.pairing import Pairs, odds, pair, prominence
from storeywatch_models.signals.arrays import FloatArray

_SHIFTS = np.linspace(-0.2, 0.2, 41)
"""Of the frequencies' logarithms: as far as weather and amplitude move a healthy building."""
_TOLERANCE = (0.015, 0.1)
"""In frequency and in shape, within which a mode recurs."""
_LEAST_SEEN = 1 / 3
"""Share of the records. A mode that shows less often would seldom be there to compare."""


def likeliest_pairs(modes: Sequence[Mode], others: Sequence[Mode]) -> tuple[Pairs, float]:
    """Which of `others` each mode is, if all may have shifted together; and the log odds."""
    if not modes or not others:
        return [], 0.0
    frequencies = np.array([mode.frequency for mode in modes]) * np.exp(_SHIFTS)[:, None]
    errors = np.hypot(_TOLERANCE[0], [mode.error for mode in modes])
    table = odds(frequencies, np.array([m.shape for m in modes]), others, errors, _TOLERANCE[1])
    table += prominence(modes, others)
    return pair(table[np.argmax(table.clip(0).max(axis=2).sum(axis=1) - 5 * np.abs(_SHIFTS))])


def recurring(
    anchor: Sequence[Mode], records: Sequence[Sequence[Mode]], anchored: float
) -> tuple[list[Mode], float]:
    """Those of the `anchor` modes that the `records` show too, in the records' average weather.

    `anchored` is the share of the records that the anchor itself was identified from. Also returns
    the standard deviation of the change in log stiffness that all modes share.
    """
    sightings: list[list[tuple[Mode, float]]] = [[] for _ in anchor]
    shifts = []
    for modes in records:
        if pairs := likeliest_pairs(anchor, modes)[0]:
            apart = [np.log(modes[m].frequency / anchor[a].frequency) for a, m in pairs]
            weights = [1 / (modes[m].error ** 2 + _TOLERANCE[0] ** 2) for _, m in pairs]
            shifts.append(float(np.average(apart, weights=weights)))
            for (a, m), own in zip(pairs, apart, strict=True):
                sightings[a].append((modes[m], own - shifts[-1]))
    if len(shifts) < 2:
        return list(anchor), 0.0
    dominant = max(mode.amplitude for mode in anchor)
    kept = [
        _averaged(mode, seen or [(mode, 0.0)], float(np.mean(shifts)), anchored)
        for mode, seen in zip(anchor, sightings, strict=True)
        # Two close first modes may show as one in every shorter record.
        if len(seen) >= _LEAST_SEEN * len(shifts) or mode.amplitude > dominant / 2
    ]
    return kept, 2 * float(np.std(shifts, ddof=1))


def _averaged(
    mode: Mode, seen: Sequence[tuple[Mode, float]], shift: float, anchored: float
) -> Mode:
    """Scatter beyond the formal errors will be in later records too, so it does not average out."""
    variances = np.array([one.error**2 for one, _ in seen])
    apart = np.array([own for _, own in seen])
    offset, excess = _mean_and_excess(apart[:, None], variances)
    shapes = np.array([one.shape * np.sign(one.shape @ mode.shape) for one, _ in seen])
    noise = np.array([np.trace(one.covariance) for one, _ in seen])
    turn, turning = _mean_and_excess(shapes - mode.shape, noise)
    shape = mode.shape + (1 - anchored) * turn
    remaining = max(anchored, 1 / len(seen))
    return replace(
        mode,
        frequency=mode.frequency * float(np.exp(shift + (1 - anchored) * offset[0])),
        error=float(np.sqrt(remaining * mode.error**2 + excess[0, 0])),
        damping=float(np.median([mode.damping, *(one.damping for one, _ in seen)])),
        shape=shape / np.linalg.norm(shape),
        covariance=remaining * mode.covariance + turning,
        amplitude=float(np.median([one.amplitude for one, _ in seen])),
    )


def _mean_and_excess(values: FloatArray, variances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The weighted mean of `values`, (record, entry), and the covariance that their `variances`,
    (record,), summed over the entries, do not account for."""
    weights = 1 / (variances + np.median(variances) + np.finfo(float).tiny)
    weights /= weights.sum()
    mean = weights @ values
    scatter = (values - mean).T * weights @ (values - mean) * len(values) / max(len(values) - 1, 1)
    unexplained = 1 - weights @ variances / (np.trace(scatter) + 1e-30)
    return mean, max(unexplained, 0.0) * scatter
