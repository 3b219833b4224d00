"""A table's time columns: which they are, which signals each serves, and their cells as seconds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.names import name_key
from storeywatch.records.pairing import beside, named_after, rises, same_pace, subject_of
from storeywatch.records.tables import times
from storeywatch.records.tables.header import Header, Row
from storeywatch.records.tables.numbers import MISSING, NumberColumn, is_number
from storeywatch.records.tables.stamps import DATE, TIME_OF_DAY, StampColumn, is_stamp
from storeywatch.records.trace import FIRST_CALENDAR_TIME, Hints, Trace
from storeywatch_models.signals.arrays import BoolArray, FloatArray


def _is_serial(heading: str) -> bool:
    """Whether it says that numbers which could be a spreadsheet's or MATLAB's dates are."""
    return any(word in heading.casefold() for word in ("date", "day", "serial", "excel"))


class TimeColumn:
    """Takes its cells a run at a time. `take` ends a block, whose traces `timed` then serves."""

    def __init__(
        self, index: int, header: Header, first: Sequence[str], option: str | None
    ) -> None:
        """`first` is the first row's cells, and `option` the user's word on the unit."""
        self._index, self._heading = index, header.headings[index]
        self._unit = times.stated_time_unit(self._heading) or times.time_unit_of(
            header.units[index]
        )
        self._option = option
        dates = [at for at, cell in enumerate(first) if DATE.fullmatch(cell)]
        of_day = dates and TIME_OF_DAY.match(first[index])
        self.date = min(dates, key=lambda at: abs(at + 0.25 - index)) if of_day else None
        """The column of dates that goes with times of day."""
        self.cells = StampColumn() if is_stamp(first[index]) else NumberColumn()
        self.is_counter = False
        """Whether its times count from a start that the table may state elsewhere."""
        self._runs: list[BoolArray] = []
        self._filled = np.empty(0, bool)
        self._times = Trace("", None, np.empty(0))

    def extend(
        self, columns: Sequence[Sequence[str]], lines: Sequence[int], signals: Sequence[FloatArray]
    ) -> None:
        """A row may lack its time only where its `signals`, each (row,), lack their values."""
        cells, filled = columns[self._index], np.ones(len(lines), bool)
        for row in np.flatnonzero(np.isnan(signals).all(axis=0)).tolist():
            filled[row] = cells[row].strip().casefold() not in MISSING
        if self.date is not None:
            pairs = zip(columns[self.date], cells, strict=True)
            cells = [f"{day.strip()} {cell.strip()}" for day, cell in pairs]
        if not filled.all():
            cells, lines = list(compress(cells, filled)), list(compress(lines, filled))
        self._runs.append(filled)
        self.cells.extend(cells, lines)
        numbers = self.cells.runs[-1] if isinstance(self.cells, NumberColumn) else ()
        if len(wrong := np.flatnonzero(~np.isfinite(numbers))):
            raise BadInputError(
                f"line {lines[wrong[0]]} has the time {cells[wrong[0]]!r:.50}; "
                "every row needs seconds or an ISO 8601 time"
            )

    def take(self, marks: set[str]) -> FloatArray:
        """(row,), s. `marks` are the decimal marks that the whole table shows."""
        self._filled, self._runs = np.concatenate(self._runs), []
        if isinstance(self.cells, StampColumn):
            time, local, assumed = self.cells.take(), self.cells.is_local, False
        else:
            if problem := self.cells.problem(marks):
                raise BadInputError(f"time column: {problem}")
            time, local, assumed = self._seconds(self.cells.take())
            self.is_counter = not len(time) or time[0] < FIRST_CALENDAR_TIME
        self._times = Trace(
            "", time, time, seconds_assumed=assumed, local="each" if local else None
        )
        return time

    def _seconds(self, numbers: FloatArray) -> tuple[FloatArray, bool, bool]:
        """(row,), s; whether they are local dates; and whether seconds were only assumed."""
        unit = self._unit or self._option
        dated = not unit and _is_serial(self._heading)
        if dated and len(numbers) and (epoch := times.serial_epoch(numbers[0])):
            return times.from_serial(numbers, epoch), True, False
        if unit is None and len(numbers) and times.states_unknown_unit(self._heading):
            raise BadInputError(
                f"the unit in {self._heading!r} is not one of {', '.join(times.PER_SECOND)}; "
                "correct the heading, or give --time-unit"
            )
        return numbers / times.PER_SECOND[unit or "s"], False, unit is None

    def timed(self, trace: Trace) -> Trace:
        own = self._times
        values = trace.values if self._filled.all() else trace.values[self._filled]
        return replace(
            trace,
            time=own.time,
            values=values,
            seconds_assumed=own.seconds_assumed,
            local=own.local,
        )


def time_columns(header: Header, rows: Sequence[Row], hints: Hints) -> dict[int, TimeColumn | None]:
    """Each column of signals, with the one that gives its times. `rows` are the table's first."""
    headings, first = header.headings, [cell.strip() for cell in rows[0][1]]
    lines, cells = [line for line, _ in rows], list(zip(*(row for _, row in rows), strict=True))

    def column(index: int) -> TimeColumn:
        return TimeColumn(index, header, first, hints.time_unit)

    def sample(index: int) -> FloatArray:
        """Its first times, or none if they cannot be read: that matters only if it is used."""
        with suppress(BadInputError):
            trial = column(index)
            trial.extend(cells, lines, [np.full(len(lines), np.nan)])
            return trial.take({",", "."} & set("".join(cells[index])))
        return np.empty(0)

    named = [index for index, heading in enumerate(headings[: len(first)]) if heading]
    free = [index for index in named if name_key(headings[index]) not in hints.wanted]
    ranks = {at: rank for at in free if (rank := _rank(at, headings[at], first[at], hints))}
    found = sorted(ranks, key=ranks.__getitem__)
    found += [
        index
        for index in free
        if index not in ranks
        and (subject_of(headings[index]) is not None or times.stated_time_unit(headings[index]))
        and headings[index] != "T"
        and rises(sample(index))
    ]
    unnamed = not (header.named or found or len(first) < 2 or "1" in hints.wanted)
    if unnamed and times.runs_like_time(sample(0)):
        found = [0]
    if not found:
        return dict.fromkeys(named)
    samples = {index: sample(index) for index in found} if len(found) > 1 else {}
    # A second "t" that does not rise is a temperature.
    found[1:] = [at for at in found[1:] if len(headings[at]) > 2 or rises(samples[at])]
    signals = [index for index in named if index not in (*found, column(found[0]).date)]
    clock_of = _paired(headings, signals, found, samples)
    columns = {index: column(index) for index in clock_of.values()}
    return {index: columns[clock] for index, clock in clock_of.items()}


def _rank(index: int, heading: str, cell: str, hints: Hints) -> tuple[bool, bool, bool, int] | None:
    """The least is the likeliest to be the table's time. None for a column that is not time."""
    name, unit = times.time_heading(heading) or ("", None)
    # Past the first column, a bare T is more often a temperature.
    if name == "t" and not (times.time_unit_of(unit) if unit else index == 0 or heading == "t"):
        return None
    # "Zeit (s)" or "Time since start", but only where time usually stands.
    serial = (
        _is_serial(heading)
        and is_number(cell)
        and times.serial_epoch(float(cell.replace(",", ".").replace("−", "-")))
    )
    hinted = index == 0 and (
        times.stated_time_unit(heading) or "time" in heading.casefold() or serial
    )
    if name in hints.wanted or not (name or hinted or is_stamp(cell)):
        return None
    return name != "time", not name, ":" not in cell, index


def _paired(
    headings: Sequence[str], signals: list[int], found: list[int], samples: dict[int, FloatArray]
) -> dict[int, int]:
    """Each signal's clock, of those `found`, the likeliest first. Some only repeat that one."""
    main, *others = found
    own = {at: named_after(headings[at], ((c, headings[c]) for c in found)) for at in signals}
    clocks, rivals = [main], []
    for other in others:
        ours, theirs = samples[main], samples[other]
        count = min(len(ours), len(theirs))
        # Whole seconds beside a finer clock, as GPS gives them, add nothing.
        if count < 2 or not np.ptp(theirs) or (rises(ours) and np.median(np.diff(theirs)) == 0):
            continue
        spans = [float(np.ptp(each[:count])) for each in (ours, theirs)]
        dated = {bool(each[0] >= FIRST_CALENDAR_TIME) for each in (ours, theirs)}
        apart = all(abs(other - clock) > 1 for clock in clocks)
        if rises(ours) and rises(theirs) and not same_pace(*spans):
            rivals.append(other)
            clocks.append(other)
        elif apart and (not same_pace(*spans) or (len(dated) == 1 and max(spans) < 2 * min(spans))):
            clocks.append(other)
    paired = {
        at: beside(at, clocks, signals) if clock is None else clock for at, clock in own.items()
    }
    if rivals and (idle := {main, *rivals} - set(paired.values())):
        other = min(idle - {main}, default=rivals[0])
        raise BadInputError(
            f"the time columns {headings[main]!r} and {headings[other]!r} (columns {main + 1} and "
            f"{other + 1}) run at different rates; put each before its own columns, or delete one"
        )
    return paired
