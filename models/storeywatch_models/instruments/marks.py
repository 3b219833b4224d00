"""The numbers that loggers write in place of a missing value."""

import numpy as np

from storeywatch_models.signals.arrays import BoolArray, FloatArray

_EITHER_SIGN = (999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 9999.99, 99_999, 999_999, 9_999_999)
_MARKS = np.array(
    [*_EITHER_SIGN, *np.negative(_EITHER_SIGN), -99, -99.9, -99.99, -32_767, -32_768, -(2**31)],
    np.float32,
)
"""Campbell's ±6999 and ±7999, runs of nines, and the least integers. In single precision, as many
files keep them."""
_LEAST_MARK, _HUGE = 98.0, 9e36
"""From `_HUGE` up, every number is a mark: netCDF's 9.97e36, SCPI's 9.9e37, the greatest float."""
_AROUND = 50
"""Samples either side of a mark that show where the signal is."""


def marks(values: FloatArray) -> BoolArray:
    """Which of `values`, (sample,), are marks. One that the signal could have reached is a value.

    That is one within the signal's own range of where it is around them, as counts may well be.
    """
    size = np.abs(values)
    if not (size > _LEAST_MARK).any():
        return np.zeros(len(values), bool)
    huge = (size >= _HUGE) & np.isfinite(values)
    found = np.isin(np.where(size < _HUGE, values, 0).astype(np.float32), _MARKS)
    if found.any() and len(others := np.flatnonzero(~(found | huge | np.isnan(values)))):
        rows = np.flatnonzero(found)
        places, which = np.unique(others.searchsorted(rows), return_inverse=True)
        near = [values[others[max(at - _AROUND, 0) : at + _AROUND]] for at in places]
        low, high = np.array([(each.min(), each.max()) for each in near])[which].T
        reach = np.maximum(high - low, 1.0)
        found[rows] = (values[rows] < low - reach) | (values[rows] > high + reach)
    return np.asarray(found | huge)


def without_marks(values: FloatArray) -> FloatArray:
    """(sample,), with NaN for each mark."""
    return np.where(found, np.nan, values) if (found := marks(values)).any() else values
