"""Removes a sensor's offset by a running mean, in the same way in training and in the stream."""

import numpy as np
from numba import types

from storeywatch_models.compilation.kernels import GIVEN, TABLE, compiled, inner
from storeywatch_models.signals.arrays import FloatArray

OFFSET_SECONDS = 10.0
"""Memory of the running mean: a corner at 0.016 Hz, far below any building's modes."""


@inner
def offset_gain(count: float, least: float) -> float:
    """The weight of sample `count`: that of a plain mean, until it falls to interval / memory."""
    return max(1 / count, min(1.0, least))


@compiled(GIVEN, TABLE, types.float64)
def _remove_offsets(time: FloatArray, values: FloatArray, seconds: float) -> None:
    for j in range(values.shape[1]):
        offset = 0.0
        for i in range(len(time)):
            gain = offset_gain(i + 1, (time[i] - time[i - 1]) / seconds)
            offset += gain * (values[i, j] - offset)
            values[i, j] -= offset


def without_offsets(
    time: FloatArray, values: FloatArray, seconds: float = OFFSET_SECONDS
) -> FloatArray:
    """`values`, (sample, column), as a network sees them when its stream starts with them."""
    result = np.array(values, dtype=float, order="C")
    if time.shape != result.shape[:1]:
        raise ValueError("there must be one time for each row of values")
    _remove_offsets()(time, result, seconds)
    return result
