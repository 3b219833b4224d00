"""Dates and times of day, as people and loggers write them, to seconds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch_models.signals.arrays import FloatArray

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)[-/.](\d{1,4})")
DATE = re.compile(
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{8}}T\d"
    rf"|\d\d?[-/. ]{_MONTH}[-/. ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}",
    re.I,
)
TIME_OF_DAY = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)\s*(?:([ap])\.?m\.?)?", re.I)
_SECONDS = re.compile(r"(?<=\d:\d\d):([0-5]\d)(?:[.,](\d+)|:(\d{3})\b)?")
_COLON_FRACTION = re.compile(r":\d\d:\d\d:")
_ORDERS = {"day": 0, "month": 1, "year": 2}
"""What a date of three numbers may begin with, and where its day then stands."""
_DAY = 86_400.0
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_DATE, _LOCAL, _ZONED = "no date", "a date but no offset from UTC", "an offset from UTC"


def is_stamp(cell: str) -> bool:
    return bool(DATE.match(cell) or TIME_OF_DAY.match(cell))


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    """dateutil would pass over a name that it does not know, and many mean several zones."""
    if offset is None and name:
        raise ValueError(f"the zone {name} is not an offset")
    return None if offset is None else timezone(timedelta(seconds=offset))


@lru_cache(maxsize=64)
def _minute(text: str) -> tuple[tuple[float, ...], bool]:
    """Unix s in each of `_ORDERS`, NaN where it cannot be in that; and whether it has a zone."""
    from dateutil.parser import parse

    if not DATE.match(text):
        raise ValueError("no date")
    text = re.sub(r"(?:UTC|GMT) ?(?=[-+])", "", text)  # dateutil would reverse the sign, as POSIX
    orders, numeric = ["day"], _NUMERIC_DATE.match(text)
    if numeric and len(numeric[1]) == 4:
        orders = ["year"]
    elif numeric and numeric[2] != ".":  # nobody puts the month first between full stops
        orders = ["day", "month"] if len(numeric[4]) == 4 else list(_ORDERS)
    found, zoned = dict.fromkeys(_ORDERS, np.nan), False
    for order in orders:
        stamp = parse(text, dayfirst=order == "day", yearfirst=order == "year", tzinfos=_zone)
        # dateutil takes an order for a wish, and falls back on any other that gives a date.
        if not numeric or stamp.day == int(numeric.group(1, 3, 4)[_ORDERS[order]]):
            found[order], zoned = _unix(stamp), stamp.tzinfo is not None
    if not numeric or len(numeric[1]) == 4:
        found = dict.fromkeys(_ORDERS, found[orders[0]])
    return tuple(found.values()), zoned


def _unix(stamp: datetime) -> float:
    return (stamp.replace(tzinfo=stamp.tzinfo or UTC) - _EPOCH).total_seconds()


def _readings(cell: str) -> tuple[tuple[float, ...], str]:
    """Seconds in each of `_ORDERS`, and the cell's style."""
    if clock := TIME_OF_DAY.fullmatch(cell):
        hour = float(clock[1])
        hour = hour % 12 + 12 * (clock[4] in "pP") if clock[4] else hour
        return (3600 * hour + 60 * int(clock[2]) + float(clock[3].replace(",", ".")),) * 3, _NO_DATE
    if cell[:4].isdigit() and not _COLON_FRACTION.search(cell):
        with suppress(ValueError):
            stamp = datetime.fromisoformat(cell)
            return (_unix(stamp),) * 3, _ZONED if stamp.tzinfo else _LOCAL
    # dateutil is slow, so it reads each minute once.
    second = 0.0
    if found := _SECONDS.search(cell):
        second = float(f"{found[1]}.{found[2] or found[3] or 0}")
        cell = cell[: found.start()] + cell[found.end() :]
    minutes, zoned = _minute(cell)
    return tuple(minute + second for minute in minutes), _ZONED if zoned else _LOCAL


@dataclass
class StampColumn:
    """Takes dates with times, or times of day, a run at a time. With no offset, as if in UTC."""

    runs: list[FloatArray] = field(default_factory=list)
    """Each (row, order)."""
    style: str | None = None
    possible: list[int] = field(default_factory=lambda: [0, 1, 2])
    """The orders of day, month and year that fit every cell so far."""
    example: str = ""
    last: list[float] = field(default_factory=list)
    """The last time that was taken, so that midnight can pass between two calls of `take`."""

    @property
    def is_local(self) -> bool:
        return self.style == _LOCAL

    def extend(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        run = self._run(cells, lines).reshape(-1, len(_ORDERS))
        fits = np.logical_and.accumulate(np.isfinite(run[:, self.possible]))
        if len(wrong := np.flatnonzero(~fits.any(axis=1))):
            raise BadInputError(
                f"line {lines[wrong[0]]} has the time {cells[wrong[0]]!r:.50}, whose day and month "
                "are not in the order of the others; write ISO 8601, such as 2024-03-04T12:00:00"
            )
        self.possible = [order for order in self.possible if np.isfinite(run[:, order]).all()]
        self.runs.append(run)

    def _run(self, cells: Sequence[str], lines: Sequence[int]) -> FloatArray:
        """A run that is all ISO 8601, in one style, is read several times as fast."""
        with suppress(ValueError, TypeError, IndexError):
            first, _, _ = self._seconds(cells[0], lines[0])
            epoch = _EPOCH.replace(tzinfo=None) if self.is_local else _EPOCH
            seconds = [
                (stamp - epoch).total_seconds() for stamp in map(datetime.fromisoformat, cells)
            ]
            if seconds[0] == first:
                return np.repeat(seconds, len(_ORDERS))
        return np.array(list(map(self._seconds, cells, lines)))

    def _seconds(self, cell: str, line: int) -> tuple[float, ...]:
        try:
            readings, style = _readings(cell.strip())
        except (ValueError, OverflowError):
            raise BadInputError(
                f"line {line} has the time {cell!r:.50}; write ISO 8601, "
                "such as 2024-03-04T12:00:00.005Z, or seconds"
            ) from None
        if self.style is None:
            self.style, self.example = style, f"line {line} has the time {cell!r:.50}"
        if style != self.style:
            raise BadInputError(f"the time on line {line} has {style}; earlier ones {self.style}")
        return readings

    def take(self) -> FloatArray:
        """(row,), s, of the cells added since the last call."""
        readings, self.runs = np.concatenate(self.runs).T, []
        if not readings.size:
            return np.empty(0)
        # Across midnight, only the right order goes on without a leap.
        leaps = np.abs(
            np.diff(readings, prepend=self.last[0] if self.last else readings[:, :1])
        ).max(axis=1)
        self.possible = [n for n in self.possible if leaps[n] < _DAY / 2] or self.possible
        seconds = readings[self.possible[0]]
        if (readings[self.possible] != seconds).any():
            raise BadInputError(
                f"{self.example}, which may begin with the day or the month; "
                "write ISO 8601, such as 2024-03-04T12:00:00"
            )
        if self.style == _NO_DATE:
            seconds = np.unwrap(np.concatenate([self.last, seconds]), period=_DAY)[len(self.last) :]
        self.last = [float(seconds[-1])]
        return np.asarray(seconds)


def stamp_of(text: str) -> tuple[float, bool] | None:
    """Unix s of one date and time, and whether it is local; None if it is none, or ambiguous."""
    column = StampColumn()
    try:
        column.extend([text], [0])
        return (float(column.take()[0]), column.is_local) if column.style != _NO_DATE else None
    except BadInputError:
        return None
