"""Reads a table of frequencies over months, as this and other monitoring systems write it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.limits import MAX_HISTORY_BYTES, MAX_VALUE
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import SI_UNITS, UNITS, measure_of, standard_spelling
from storeywatch.history.table import (
    CELSIUS,
    MOTION,
    WATCHED,
    Table,
    channel_heading,
    is_index,
    mode_heading,
)
from storeywatch.records.files import MAX_RECORD_BYTES, Limits, RecordFiles
from storeywatch.records.names import is_unit, name_key, split_brackets, splits
from storeywatch.records.reading import hints_for
from storeywatch.records.trace import Trace
from storeywatch_models.signals.arrays import FloatArray

_MOST_VALUES = 20e6
_MOST_COLUMNS = 500

_MODE = re.compile(r"(f|fn|mode|freq[a-z]*)[\s_.-]*[xyzt]?\d*[xyzt]?|.*freq.*", re.IGNORECASE)
_TEMPERATURE = re.compile(r"t\d*([\s_].*)?|.*(temp|therm).*", re.IGNORECASE)
_WEATHER = re.compile(r"rh\d*|.*(humid|wind|rain|snow|sun|solar|pressure).*", re.IGNORECASE)
_ANSWER = re.compile(r".*(damp|zeta|error|std|index|tilt|strain|crack).*|(mac|xi)[\W_\d]*", re.I)
"""What the building does, or how well that was measured. Explaining by it would hide damage."""


def read_history(
    path: Path,
    structure: Structure | None = None,
    *,
    name: str | None = None,
    modes: Sequence[str] = (),
) -> tuple[Table, list[str]]:
    """The table under the history's own headings, and those of them that hold weather.

    `modes` names the columns in Hz, if their headings do not say. Rows may be in any order and
    repeat a time. `structure` is given for an upload, and `name` stands for its path.
    """
    limits = Limits(MAX_HISTORY_BYTES if structure else MAX_RECORD_BYTES, _MOST_VALUES)
    files = RecordFiles(path, hints_for(structure, None, modes), name=name, limits=limits)
    traces = [trace for trace in files.traces() if not trace.is_empty]
    time = traces[0].time if traces else None
    if time is None or not np.isfinite(time).all():
        raise BadInputError(f"{files.label} needs a time in each row, and columns of numbers")
    if len(traces) > _MOST_COLUMNS:
        raise BadInputError(f"{files.label} has more than {_MOST_COLUMNS} columns")
    labels = [_label(trace) for trace in traces]
    asked = {name_key(mode) for mode in modes}
    if missing := asked - {name_key(name) for name, _ in labels}:
        raise BadInputError(f"{files.label} has no column {min(missing)!r}")
    in_hertz = _modes(labels, asked, structure)
    order, columns, weather = np.argsort(time, kind="stable"), {}, []
    for trace, label in zip(traces, labels, strict=True):
        if trace.time is None or not np.array_equal(trace.time, time):
            raise BadInputError(f"{files.label} must be one table, with one column of times")
        if label in in_hertz and trace.problem:
            raise BadInputError(f"{trace.label}: {trace.problem}")
        values = np.where(np.abs(trace.values) <= MAX_VALUE, trace.values, np.nan)[order]
        if label in in_hertz:  # trackers write 0 or −999 for a mode that they did not find
            heading, values = mode_heading(label[0]), np.where(values > 0, values, np.nan)
        else:
            heading, values = _in_si(
                replace(trace, name=label[0], unit=label[1]), values, structure
            )
            weather += [heading] if _is_weather(heading) and not trace.problem else []
        if heading in columns:
            raise BadInputError(f"{files.label} has two columns {heading!r}")
        columns[heading] = values
    return Table(time[order], columns), weather


def _label(trace: Trace) -> tuple[str, str | None]:
    heading = trace.name.removeprefix("'")  # as a spreadsheet marks text
    stated = [pair for pair in splits(heading) if is_unit(pair[1]) or pair[1].casefold() == "hz"]
    return next(iter(stated), None) or split_brackets(heading) or (heading, trace.unit)


def _modes(
    labels: Sequence[tuple[str, str | None]], asked: set[str], structure: Structure | None
) -> list[tuple[str, str | None]]:
    """Those asked for; or else in Hz; or else named like modes; or else any that is no other."""
    channels = {name_key(c.name) for c in structure.slow_channels} if structure else set()
    bare = [one for one in labels if not one[1] and name_key(one[0]) not in channels]
    bare = [one for one in bare if not (_ANSWER.fullmatch(one[0]) or is_index(one[0]))]
    in_hertz = [one for one in labels if (one[1] or "").casefold() == "hz"]
    return (
        [one for one in labels if name_key(one[0]) in asked]
        or [one for one in in_hertz if not _ANSWER.fullmatch(one[0])]
        or [one for one in bare if _MODE.fullmatch(one[0])]
        or [
            one
            for one in bare
            if not (_TEMPERATURE.fullmatch(one[0]) or _WEATHER.fullmatch(one[0]))
        ]
    )


def _in_si(trace: Trace, values: FloatArray, structure: Structure | None) -> tuple[str, FloatArray]:
    """A column that is named after a slow channel continues it."""
    name, unit = trace.name, trace.unit
    slow = structure.slow_channels if structure else ()
    channel = next((one for one in slow if name_key(one.name) == name_key(name)), None)
    if unit and standard_spelling(unit) == "degf":
        values, unit = (values - 32) / 1.8, "degC"
    if channel:
        kind = UNITS[channel.unit][0]
        in_si = unit == SI_UNITS[channel.quantity]
        measure = (kind, 1.0) if in_si else measure_of(unit or channel.unit)
        if measure is None or SI_UNITS[measure[0]] != SI_UNITS[kind]:
            raise BadInputError(f"{trace.label} is in {unit!r}, but its channel in {channel.unit}")
        return channel_heading(channel), values * measure[1]
    if standard_spelling(unit) == "degC" if unit else _TEMPERATURE.fullmatch(name):
        return name + CELSIUS, values
    return f"{name} ({unit})" if unit else name, values


def _is_weather(heading: str) -> bool:
    name, unit = split_brackets(heading) or (heading, "")
    if heading in (MOTION, WATCHED) or is_index(heading) or _ANSWER.fullmatch(name):
        return False
    if measure := measure_of(unit):
        return measure[0] in ("temperature", "humidity", "wind", "velocity")
    return unit.casefold() != "hz" and not _MODE.fullmatch(name)
