"""A table's time column: which it is, its unit, and its cells as seconds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.units import standard_spelling
from storeywatch.records.names import name_key, split_brackets, splits
from storeywatch.records.trace import Trace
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
    r"(unix|epoch|utc|elapsed|relative|rel|sample|date|date/|date-)?time(stamp|fine)?(utc)?"
    r"|unix|epoch|utc|elapsed|seconds(elapsed)?|secs?|millis|micros|ts?"
)
_EPOCH_WORDS = re.compile(r"unix|epoch|utc|,", re.I)
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d{8}T\d")
_TIME_OF_DAY = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_DAY = 86_400.0
_LAST_UNIX_SECOND = 1e10
"""In 2286. A greater time is in a smaller unit."""
_FIRST_UNIX_NANOSECOND = 1e17
"""In 1973. In any larger unit this is past every date and every logger's time since it started."""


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


def is_stamp(cell: str) -> bool:
    return bool(_DATE.match(cell) or _TIME_OF_DAY.match(cell))


def runs_like_time(column: FloatArray) -> bool:
    """Whether a column with no name rises in near-even steps, other than by counting rows."""
    steps = np.diff(column)
    if len(steps) < 3 or not (usual := np.median(steps)) > 0 or (steps == 1).all():
        return False
    return bool((steps > 0).all() and np.mean(np.abs(steps - usual) < usual / 2) > 0.9)


def in_seconds(trace: Trace, unit: str | None) -> Trace:
    """The trace with its times in seconds. `unit` is the user's word for times that state none."""
    time = trace.time
    if time is None or not len(time):
        return trace
    if trace.seconds_assumed and (
        unit := unit or ("ns" if time[0] >= _FIRST_UNIX_NANOSECOND else None)
    ):
        time = time / PER_SECOND[unit]
        trace = replace(trace, time=time, seconds_assumed=False)
    if (largest := np.abs(time).max()) > _LAST_UNIX_SECOND:
        raise BadInputError(
            f"the times reach {largest:.4g} s, which is past any date; state their unit "
            "in the header, as in 'time (ms)', or with --time-unit ms, us or ns"
        )
    return trace


def find_time_column(
    headings: Sequence[str], first_row: Sequence[str], wanted: Collection[str]
) -> int | None:
    """`wanted` holds the keys of channels' names, which are never time."""
    ranked = []
    for column, (heading, cell) in enumerate(zip(headings, first_row, strict=False)):
        name, unit = time_heading(heading) or ("", None)
        if (name or name_key(heading)) in wanted:
            continue
        # Past the first column, a bare T is more often a temperature.
        if name == "t" and not (time_unit_of(unit) if unit else column == 0 or heading == "t"):
            continue
        # "Zeit (s)" or "Time since start", but only where time usually stands.
        hinted = column == 0 and (stated_time_unit(heading) or "time" in heading.casefold())
        if name or hinted or is_stamp(cell):
            ranked.append((name != "time", not name, ":" not in cell, column))
    return min(ranked)[-1] if ranked else None


def find_date_column(first_row: Sequence[str], time_column: int) -> int | None:
    """The column of dates that goes with a column of times of day."""
    if not _TIME_OF_DAY.match(first_row[time_column]):
        return None
    return next((column for column, cell in enumerate(first_row) if _DATE.fullmatch(cell)), None)


@dataclass
class StampColumn:
    """Takes ISO 8601 times, or times of day, a run at a time. With no offset they are UTC."""

    runs: list[FloatArray] = field(default_factory=list)
    style: str | None = None
    last: list[float] = field(default_factory=list)
    """The last time that was taken, so that midnight can pass between two calls of `take`."""

    def extend(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        self.runs.append(np.array(list(map(self._seconds, cells, lines))))

    def _seconds(self, cell: str, line: int) -> float:
        cell = cell.strip()
        if clock := _TIME_OF_DAY.fullmatch(cell):
            style = "no date"
            seconds = (
                3600 * float(clock[1]) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
            )
        else:
            try:
                stamp = datetime.fromisoformat(cell.replace("/", "-").replace(" UTC", "Z"))
            except ValueError:
                raise BadInputError(
                    f"line {line} has the time {cell!r:.50}; write ISO 8601, "
                    "such as 2024-03-04T12:00:00.005Z, or seconds"
                ) from None
            style = "an offset from UTC" if stamp.tzinfo else "a date but no offset from UTC"
            seconds = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
        self.style = self.style or style
        if style != self.style:
            raise BadInputError(f"the time on line {line} has {style}; earlier ones {self.style}")
        return seconds

    def take(self) -> FloatArray:
        """(row,), s, of the cells added since the last call."""
        seconds, self.runs = np.concatenate(self.runs), []
        if self.style == "no date":
            seconds = np.unwrap(np.concatenate([self.last, seconds]), period=_DAY)[len(self.last) :]
            self.last = [float(seconds[-1])]
        return seconds
