"""Headings that name time, and the units of time."""

import re

import numpy as np

from storeywatch.domain.units import standard_spelling
from storeywatch.records.names import name_key, split_brackets, splits
from storeywatch_models.signals.arrays import FloatArray

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60, "h": 1 / 3600}
_SPELLINGS = {
    "millis": "ms",
    "micros": "us",
    "nanos": "ns",
    "minutes": "min",
    "mins": "min",
    "hours": "h",
    "hr": "h",
}
_NAMES = re.compile(
    r"(unix|epoch|utc|elapsed|relative|rel|sample|date|date/|date-)?time(stamps?|fine)?(utc)?"
    r"(\.?\d+)?(-.*samplerate)?"
    r"|unix|epoch|utc|elapsed|seconds(elapsed)?|secs?|millis|micros|ts?"
)
_EPOCH_WORDS = re.compile(r"unix|epoch|utc|,", re.I)
_SERIAL_EPOCHS = (25_569.0, 719_529.0)
"""The first of January 1970 in the days of spreadsheets, and of MATLAB."""
_SERIAL_DAYS = 47_482.0
"""From 1970 to 2100."""
_SERIAL_ROUNDING = 2e-5
"""s: twice what MATLAB's days resolve."""


def time_unit_of(text: str) -> str | None:
    """A key of `PER_SECOND`, for any of its spellings."""
    spelling = standard_spelling(_EPOCH_WORDS.sub("", text))
    spelling = _SPELLINGS.get(spelling, spelling)
    return spelling if spelling in PER_SECOND else None


def time_heading(heading: str) -> tuple[str, str | None] | None:
    """The name and unit in a heading such as "Time (ms)"; None if it does not name time."""
    for name, rest in splits(heading):
        if _NAMES.fullmatch(name_key(name)) and (time_unit_of(rest) or split_brackets(heading)):
            return name_key(name), rest
    key = name_key(heading)
    return (key, key if time_unit_of(key) else None) if _NAMES.fullmatch(key) else None


def stated_time_unit(heading: str) -> str | None:
    """A key of `PER_SECOND`, if the heading states one."""
    _, unit = time_heading(heading) or split_brackets(heading) or ("", None)
    return time_unit_of(unit) if unit else None


def states_unknown_unit(heading: str) -> bool:
    _, unit = split_brackets(heading) or ("", "")
    return bool(_EPOCH_WORDS.sub("", unit).strip()) and not time_unit_of(unit)


def runs_like_time(column: FloatArray) -> bool:
    """Whether a column with no name rises in near-even steps, other than by counting rows."""
    steps = np.diff(column)
    if len(steps) < 3 or not (usual := np.median(steps)) > 0 or (steps == 1).all():
        return False
    return bool((steps > 0).all() and np.mean(np.abs(steps - usual) < usual / 2) > 0.9)


def serial_epoch(days: float) -> float | None:
    """The number of 1970's first day, if `days` may be a spreadsheet's or MATLAB's date."""
    return next((epoch for epoch in _SERIAL_EPOCHS if 0 < days - epoch < _SERIAL_DAYS), None)


def from_serial(days: FloatArray, epoch: float) -> FloatArray:
    """(row,), s; whole milliseconds, if they are but for the days' own rounding."""
    seconds = (days - epoch) * 86_400
    whole = seconds.round(3)
    return whole if np.abs(whole - seconds).max(initial=0.0) < _SERIAL_ROUNDING else seconds
