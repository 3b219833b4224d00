"""Named arrays to traces, for the formats that hold variables: MAT and NumPy's."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from storeywatch.domain.errors import TooLargeError
from storeywatch.records.names import name_key
from storeywatch.records.tables.header import MAX_COLUMNS
from storeywatch.records.tables.times import (
    PER_SECOND,
    runs_like_time,
    stated_time_unit,
    time_heading,
)
from storeywatch.records.trace import NotARecordError, Trace, even_times
from storeywatch_models.signals.arrays import FloatArray

_RATES = ("fs", "rate", "samplerate", "samplingrate", "samplingfrequency")


def traces_of(variables: Mapping[str, Any]) -> list[Trace]:
    """A vector is a trace, and so is each column of a matrix, along its longer side.

    Times come from a vector named as a table's time column is, from a scalar `fs` or `dt`, or
    from a matrix's first column if that rises evenly.
    """
    arrays = dict(_flattened("", variables))
    clocks = {name: a for name, a in arrays.items() if a.ndim == 1 and _names_time(name)}
    interval = _interval(arrays)
    traces = []
    for name, array in arrays.items():
        if array.ndim not in (1, 2) or not array.size or name in clocks:
            continue
        columns = _columns(name, array)
        count = max(array.shape)
        fitting = [clock for clock in clocks if len(clocks[clock]) == count]
        time, assumed = None, False
        if fitting:
            # Prefer the clock in the same struct.
            clock = max(fitting, key=lambda each: _parent(each) == _parent(name))
            unit = stated_time_unit(_leaf(clock))
            time, assumed = clocks[clock] / PER_SECOND[unit or "s"], unit is None
        elif interval:
            time = even_times(0.0, interval, count)
        elif len(columns) > 1 and runs_like_time(next(iter(columns.values()))):
            time, assumed = columns.pop(next(iter(columns))), True
        traces += [
            Trace(label, time, values, aliases=(_leaf(label),), seconds_assumed=assumed)
            for label, values in columns.items()
        ]
    if not traces:
        raise NotARecordError("it holds no vector or matrix of real numbers")
    return traces


def _flattened(name: str, value: Any) -> Iterator[tuple[str, FloatArray]]:
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}" if name else key, inner)
    elif isinstance(value, np.ndarray | int | float):
        array = np.squeeze(value)
        if array.dtype.kind == "M":
            array = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if array.dtype.kind in "iuf":
            yield name, np.asarray(array, np.float64)


def _leaf(name: str) -> str:
    return name.rpartition(".")[2]


def _parent(name: str) -> str:
    return name.rpartition(".")[0]


def _names_time(name: str) -> bool:
    """A capital T is more often a temperature."""
    return _leaf(name) != "T" and bool(time_heading(_leaf(name)))


def _interval(arrays: Mapping[str, FloatArray]) -> float | None:
    scalars = {name_key(_leaf(name)): float(a) for name, a in arrays.items() if a.ndim == 0}
    rate = next((scalars[key] for key in _RATES if scalars.get(key)), None)
    return 1 / rate if rate else scalars.get("dt")


def _columns(name: str, array: FloatArray) -> dict[str, FloatArray]:
    if array.ndim == 1:
        return {name or "1": array}
    if min(array.shape) > MAX_COLUMNS:
        raise TooLargeError(f"a matrix has more than {MAX_COLUMNS} columns")
    columns = array.T if array.shape[0] >= array.shape[1] else array
    return {f"{name}.{n}" if name else str(n): column for n, column in enumerate(columns, 1)}
