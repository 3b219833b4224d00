"""Named arrays to traces, for the formats that hold variables: MAT, HDF5, Parquet and NumPy's."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from storeywatch.domain.errors import TooLargeError
from storeywatch.records.names import is_unit, split_brackets
from storeywatch.records.pairing import beside, rises, same_pace, subject_of, words_of
from storeywatch.records.tables.header import MAX_COLUMNS
from storeywatch.records.tables.times import (
    PER_SECOND,
    runs_like_time,
    stated_time_unit,
    time_heading,
)
from storeywatch.records.trace import NotARecordError, Trace, check_count, even_times
from storeywatch_models.signals.arrays import FloatArray

ZONED = " (UTC)"
"""Ends the name of a vector of dates that are known to be in UTC. NumPy's have no zone."""
_DEWESOFT = re.compile(r"^Data\d+_(?=.)")
"""What Dewesoft puts before each channel's name."""
_RATE = re.compile(
    r"(?<![a-z])(?:(dt|delta_?t)|fs|sampl(?:e|ing)[ _]?(?:rate|freq[a-z]*)|rate)"
    r"(?:_?hz|\d*)(?![a-z])",
    re.I,
)


@dataclass(frozen=True)
class _Clock:
    """A vector of times, or a scalar that gives the interval."""

    name: str
    subject: frozenset[str]
    """The words that name what it is the clock of: its struct, or the rest of its own name."""
    times: Trace | None = None
    interval: float = 0.0

    def of(self, count: int) -> Trace:
        return self.times or Trace("", even_times(0.0, self.interval, count), np.empty(0))


def traces_of(variables: Mapping[str, Any], *, ordered: bool = False) -> list[Trace]:
    """A vector is a trace, and so is each column of a matrix, along its longer side.

    Times come from a vector named as a table's time column is, from a scalar `fs` or `dt`, or
    from a matrix's first column if that rises evenly. Of several, that nearest by name is used,
    or else, where the variables are `ordered` as a table's columns are, by place.
    """
    arrays = dict(_flattened("", variables))
    check_count(sum(array.size for array in arrays.values()))
    clocks = [clock for name, array in arrays.items() if (clock := _clock(name, array))]
    signals = {
        name: array
        for name, array in arrays.items()
        if array.ndim in (1, 2) and array.size and array.dtype.kind != "M"
    }
    signals = {name: a for name, a in signals.items() if all(c.name != name for c in clocks)}
    words = [words_of(name) for name in signals]
    claimed = {c.name for c in clocks if c.subject and any(c.subject <= each for each in words)}
    places = {name: at for at, name in enumerate(arrays)}
    traces = []
    for name, array in signals.items():
        columns, count = _columns(name, np.asarray(array, np.float64)), max(array.shape)
        nearest, timed = _nearest(name, count, clocks, claimed), Trace("", None, np.empty(0))
        if ordered and len(nearest) > 1 and nearest[0].times:
            at = beside(
                places[name], [places[c.name] for c in nearest], [places[n] for n in signals]
            )
            if at - 1 not in (places[clock.name] for clock in nearest):
                nearest = [clock for clock in nearest if places[clock.name] == at]
        if nearest:
            timed = _agreed(nearest, count)
        elif len(columns) > 1 and runs_like_time(next(iter(columns.values()))):
            timed = replace(timed, time=columns.pop(next(iter(columns))), seconds_assumed=True)
        for label, values in columns.items():
            bracketed = split_brackets(label)
            own, unit = bracketed if bracketed and is_unit(bracketed[1]) else (label, None)
            aliases, own = (label, _leaf(own)), _DEWESOFT.sub("", own)
            traces.append(replace(timed, name=own, values=values, unit=unit, aliases=aliases))
    if not traces:
        raise NotARecordError("it holds no vector or matrix of real numbers")
    return traces


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each array of numbers or dates, in its own type."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, list):  # an array of structs, or of cells
        value = {str(number): inner for number, inner in enumerate(value, 1)}
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}" if name else key, inner)
    elif isinstance(value, np.ndarray | np.number | int | float):
        array = np.squeeze(value)
        if array.dtype.kind in "iufM":
            yield name, array


def _clock(name: str, array: Any) -> _Clock | None:
    leaf = _leaf(name)
    if array.ndim == 0 and array.dtype.kind != "M" and (found := _RATE.search(leaf)) and array:
        rest = words_of(f"{_parent(name)} {_RATE.sub(' ', leaf)}")
        return _Clock(name, rest, interval=float(array) if found[1] else 1 / float(array))
    if array.ndim != 1:
        return None
    subject, times = subject_of(name), Trace("", None, np.empty(0))
    if array.dtype.kind == "M":
        seconds = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        times = replace(times, time=seconds, local=None if leaf.endswith(ZONED) else "each")
    # A capital T is more often a temperature.
    elif leaf != "T" and (time_heading(leaf) or (subject_of(leaf) is not None and rises(array))):
        unit = stated_time_unit(leaf)
        seconds = np.asarray(array, np.float64) / PER_SECOND[unit or "s"]
        times = replace(times, time=seconds, seconds_assumed=unit is None)
    else:
        return None
    own = words_of(_parent(name)) if subject is None or time_heading(leaf) else subject
    return _Clock(name, own, times)


def _nearest(name: str, count: int, clocks: list[_Clock], claimed: set[str]) -> list[_Clock]:
    """Those that name most of the signal; else those that are no other's; else times that fit."""
    words, ranks = words_of(name), {}
    for clock in clocks:
        own = len(clock.subject) if clock.subject <= words else -1
        if clock.times is None:
            if own >= 0 or (clock.name not in claimed and _RATE.fullmatch(_leaf(clock.name))):
                ranks[clock] = own, False
        elif clock.times.time is not None and len(clock.times.time) == count:
            ranks[clock] = (own if clock.name in claimed else max(own, 0)), True
    return [clock for clock in ranks if ranks[clock] == max(ranks.values())]


def _agreed(clocks: list[_Clock], count: int) -> Trace:
    """The times of the first, with a problem if another gives another span."""
    first, *others = (clock.of(count) for clock in clocks)
    for clock, other in zip(clocks[1:], others, strict=True):
        ours, theirs = (float(np.ptp(t.time)) for t in (first, other) if t.time is not None)
        if not same_pace(ours, theirs) if clock.times else not np.isclose(ours, theirs, rtol=1e-4):
            problem = (
                f"either {clocks[0].name!r} or {clock.name!r} may give its times; put each with "
                "its signals in a struct, or name it after them, as in 'time_roof'"
            )
            return replace(first, problem=problem)
    return first


def _leaf(name: str) -> str:
    return name.rpartition(".")[2]


def _parent(name: str) -> str:
    return name.rpartition(".")[0]


def _columns(name: str, array: FloatArray) -> dict[str, FloatArray]:
    if array.ndim == 1:
        return {name or "1": array}
    if min(array.shape) > MAX_COLUMNS:
        raise TooLargeError(f"a matrix has more than {MAX_COLUMNS} columns")
    columns = array.T if array.shape[0] >= array.shape[1] else array
    return {f"{name}.{n}" if name else str(n): column for n, column in enumerate(columns, 1)}
