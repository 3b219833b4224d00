"""Fits a neighbour network. With fixed poles, that is linear least squares: a Wiener filter."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import linalg

from storeywatch_models.csnn.modes import ComplexArray
from storeywatch_models.csnn.neighbours import (
    MAX_STEP_ANGLE,
    MODES,
    WEIGHTS,
    NeighbourNetwork,
    Subset,
    pole_responses,
)
from storeywatch_models.csnn.offsets import without_offsets
from storeywatch_models.csnn.training import Samples, pieces
from storeywatch_models.csnn.verdict import TINY
from storeywatch_models.signals.arrays import FloatArray

MOST_INPUTS = 6
"""Enough to fix the rigid floors above and below. Each input costs time on the stream."""
_DAMPING = 0.5
"""Of every pole: so broad that together they cover the band, and weather does not detune them."""
_SLOWEST, _FASTEST = 0.5, 40.0
"""Of the poles, over the building's expected first frequency: all the modes that matter."""
_OFFSET_CORNER = 0.1
"""Likewise. What is slower than this is a sensor's drift, which no other sensor shares."""
_STEP_MARGIN = 0.8
"""The usual interval is this share of the longest step, so that jitter adds no step."""
_RIDGE = 1e-6
"""Of a column's own power, like noise of 0.1%: keeps nearly equal inputs from cancelling."""
_SIMULATED_WEIGHT = 0.3
"""Of simulated records against measured ones, which must decide where the two disagree."""
_PIECE, _MOST_PIECES = 5000, 8
"""Samples in a piece, and pieces in a fit: about 400 samples for each weight."""
_DIGITS = 7
"""Of a stored weight: far finer than `_RIDGE` needs, and half the size in a file."""


def fit_neighbours(
    measured: Sequence[Samples],
    simulated: Sequence[Samples],
    moves_alike: Sequence[bool],
    *,
    period: float,
    max_gap: float,
) -> NeighbourNetwork:
    """The network for one output, on the inputs that help it most. Records keep their offsets.

    `period` is roughly the building's first, s. `moves_alike` says which inputs keep their share
    of the motion in wind and in earthquakes: those on floors do, and those on the ground do not.
    """
    first, records = 2 * np.pi / period, measured or simulated
    interval = max(float(np.median(np.diff(record.time))) for record in records)
    fastest = min(_FASTEST * first, _STEP_MARGIN * MAX_STEP_ANGLE / interval)
    sizes = np.geomspace(min(_SLOWEST * first, fastest / MODES), fastest, MODES)
    poles = np.asarray(sizes * complex(-_DAMPING, np.sqrt(1 - _DAMPING**2)), np.complex128)
    offset_seconds = 1 / (_OFFSET_CORNER * min(first, sizes[0] / _SLOWEST))

    grams = [_gram(part, poles, offset_seconds) for part in (measured, simulated) if part]
    gram = grams[0] + _SIMULATED_WEIGHT * sum(grams[1:])
    chosen = _best_inputs(gram)
    # All of them, all but one, and for worse failures every pair and every single one.
    counts = {len(chosen), len(chosen) - 1, 2, 1} - {0}
    subsets = [subset for count in sorted(counts) for subset in combinations(chosen, count)]
    solved = sorted(((*_solve(gram, s), s) for s in subsets), key=lambda found: found[0])
    power = np.diag(grams[0])[WEIGHTS - 1 :: WEIGHTS] / grams[0][-1, -1]
    return NeighbourNetwork(
        poles,
        tuple(Subset(columns, _rounded(weights)) for _, weights, columns in solved),
        np.where(moves_alike, power, 0.0),
        offset_seconds,
        max_gap,
    )


def _gram(records: Sequence[Samples], poles: ComplexArray, offset_seconds: float) -> FloatArray:
    """AᵀA for the columns [each input's responses | output], with the output's power scaled to 1.

    Each piece counts by its error relative to its own power, so that one earthquake does not
    outweigh the wind. The pieces span the range from the strongest to the weakest.
    """
    parts = []
    for time, inputs, output in records:
        table = without_offsets(time, np.column_stack([inputs, output]), offset_seconds)
        parts += pieces(Samples(time, table[:, :-1], table[:, -1]), _PIECE)
    parts = sorted((p for p in parts if p.outputs.var() > TINY), key=lambda p: -p.outputs.std())
    if not parts:
        raise ValueError("the channel does not move")
    kept = np.unique(np.linspace(0, len(parts) - 1, _MOST_PIECES).round().astype(int))
    total, samples = np.zeros((1, 1)), 0
    for time, inputs, output in (parts[number] for number in kept):
        responses = [pole_responses(poles, time, column) for column in inputs.T]
        table = np.column_stack([*responses, output])
        settled = table[time > time[0] + min(-3 / poles.real.max(), np.ptp(time) / 2)]
        total, samples = total + settled.T @ settled / np.mean(output**2), samples + len(settled)
    return total / samples


def _solve(gram: FloatArray, columns: Sequence[int]) -> tuple[float, FloatArray]:
    """The power that these inputs leave unexplained, and their weights, (column, `WEIGHTS`)."""
    rows = (WEIGHTS * np.array(columns)[:, None] + np.arange(WEIGHTS)).ravel()
    size = np.sqrt(np.diag(gram)[rows])
    size[size == 0] = 1.0
    normal = gram[np.ix_(rows, rows)] / np.outer(size, size) + _RIDGE * np.eye(len(rows))
    weights = linalg.cho_solve(linalg.cho_factor(normal), gram[rows, -1] / size) / size
    return float(gram[-1, -1] - weights @ gram[rows, -1]), weights.reshape(-1, WEIGHTS)


def _best_inputs(gram: FloatArray) -> tuple[int, ...]:
    """Forward selection. An input that adds little is still useful when a better one fails."""
    chosen, left = list[int](), list(range(len(gram) // WEIGHTS))
    while left and len(chosen) < MOST_INPUTS:
        chosen.append(min(left, key=lambda column: _solve(gram, [*chosen, column])[0]))
        left.remove(chosen[-1])
    return tuple(sorted(chosen))


def _rounded(weights: FloatArray) -> FloatArray:
    digits = [float(f"{weight:.{_DIGITS}g}") for weight in weights.ravel()]
    return np.reshape(digits, weights.shape)
