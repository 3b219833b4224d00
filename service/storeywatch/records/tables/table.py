"""Rows of cells to traces, whatever file the rows came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records.names import is_unit, split_brackets
from storeywatch.records.tables import xsens
from storeywatch.records.tables.comments import is_comment
from storeywatch.records.tables.header import (
    HEAD_ROWS,
    MAX_COLUMNS,
    Header,
    Row,
    find_header,
    numbered_header,
)
from storeywatch.records.tables.numbers import NumberColumn
from storeywatch.records.tables.times import (
    PER_SECOND,
    StampColumn,
    find_date_column,
    find_time_column,
    is_stamp,
    runs_like_time,
    stated_time_unit,
    states_unknown_unit,
    time_heading,
    time_unit_of,
)
from storeywatch.records.trace import (
    BLOCK_SAMPLES,
    FIRST_CALENDAR_TIME,
    NotARecordError,
    Trace,
    joined_blocks,
)
from storeywatch_models.signals.arrays import FloatArray

_CELLS_AT_ONCE = 50_000
_NUMBER_STARTS = frozenset("-0123456789")


class UnevenRowError(BadInputError):
    """A row with fewer or more cells than the header."""

    line = 0
    """The line's number, if it has fewer."""
    named_time = False
    """The header has a time column, so the file is surely meant as a table."""


@dataclass(frozen=True)
class TableHints:
    wanted: frozenset[str] = frozenset()
    """Keys of the names that the caller looks for."""
    time_unit: str | None = None


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        if len(row[1]) > MAX_COLUMNS:
            raise TooLargeError(f"line {row[0]} has more than {MAX_COLUMNS} columns")
        if any(map(str.strip, row[1])):
            yield row


def read_table(
    rows: Iterable[Row], hints: TableHints, header: Header | None = None
) -> Iterator[list[Trace]]:
    """The columns, a block of rows at a time. `header` is for a caller that has found it."""
    rows = filled_rows(rows)
    head = list(islice(rows, HEAD_ROWS))
    header = header or numbered_header(head, hints.wanted) or find_header(head, hints.wanted)
    if header is None:
        raise NotARecordError(
            "found no samples: expected a row of column names above rows of numbers"
        )
    body = _even_rows(chain(head[header.first_data :], rows), header.headings)
    if xsens.is_dot_export(head[: header.first_data]):
        units = [xsens.TIME_UNIT if time_heading(name) else "" for name in header.headings]
        yield xsens.corrected(joined_blocks(_blocks(body, replace(header, units=units), hints)))
    else:
        yield from _blocks(body, header, hints)


def _even_rows(rows: Iterable[Row], headings: Sequence[str]) -> Iterator[Row]:
    """Each row with one cell a named column. A row that does not fit would shift its values."""
    width = max((column for column, heading in enumerate(headings, 1) if heading), default=1)
    for line, cells in rows:
        if cells[0][:1] not in _NUMBER_STARTS and (is_comment(cells[0]) or cells[0][:3] == "```"):
            continue
        if len(cells) < width:
            error = UnevenRowError(
                f"line {line} has {len(cells)} cells, but the header has {width}"
            )
            error.line, error.named_time = line, any(map(time_heading, headings))
            raise error
        if len(cells) > width and any(map(str.strip, cells[len(headings) :])):
            error = UnevenRowError(
                f"line {line} has {len(cells)} cells, but the header has {width}; "
                "with decimal commas, separate the columns by semicolons"
            )
            error.named_time = any(map(time_heading, headings))
            raise error
        yield line, cells[:width]


def _time_columns(header: Header, first: Sequence[Row], hints: TableHints) -> list[int]:
    """The column that gives the times, and then any others that only repeat them."""
    cells = [cell.strip() for cell in first[0][1]]
    clock = find_time_column(header.headings, cells, hints.wanted)
    if clock is None:
        if header.named or len(cells) < 2 or "1" in hints.wanted:
            return []
        column = NumberColumn()
        column.extend([cells[0] for _, cells in first], [line for line, _ in first])
        return [0] if runs_like_time(column.take()) else []
    others = (
        index
        for index, heading in enumerate(header.headings)
        if len(name := (time_heading(heading) or ("", None))[0]) > 2 and name not in hints.wanted
    )
    return [clock, *others]


def _blocks(body: Iterator[Row], header: Header, hints: TableHints) -> Iterator[list[Trace]]:
    first = list(islice(body, HEAD_ROWS))
    if not first:
        raise NotARecordError("found no samples below the header")
    first_cells = [cell.strip() for cell in first[0][1]]
    clocks = _time_columns(header, first, hints)
    clock = clocks[0] if clocks else None
    date = None if clock is None else find_date_column(first_cells, clock)
    named = (index for index, heading in enumerate(header.headings) if heading)
    columns = {index: NumberColumn() for index in named if index not in (*clocks, date)}
    times = StampColumn() if clock is not None and is_stamp(first_cells[clock]) else NumberColumn()
    numeric = [column for column in (times, *columns.values()) if isinstance(column, NumberColumn)]
    runs = _runs(chain(first, body), len(first_cells))
    done = 0
    while True:
        count = 0
        for lines, cells in islice(runs, BLOCK_SAMPLES // _CELLS_AT_ONCE):
            count += len(lines)
            for index, column in columns.items():
                column.extend(cells[index], lines)
            if clock is not None:
                _extend_times(times, cells[clock], None if date is None else cells[date], lines)
        if not count:
            return
        marks = {mark for column in numeric for mark in column.decimal_marks}
        time, assumed = None, False
        if clock is not None:
            time, assumed = _seconds(times, marks, header, clock, hints.time_unit)
        elif header.facts.rate:
            time = np.arange(done, done + count) / header.facts.rate
        if header.facts.start and time is not None and _counts_from_start(times, time):
            time = time + header.facts.start
        done += count
        yield [
            replace(_trace(header, index, column, marks), time=time, seconds_assumed=assumed)
            for index, column in columns.items()
        ]


def _counts_from_start(column: StampColumn | NumberColumn, time: FloatArray) -> bool:
    return isinstance(column, NumberColumn) and time[0] < FIRST_CALENDAR_TIME


def _runs(rows: Iterator[Row], width: int) -> Iterator[tuple[list[int], list[Sequence[str]]]]:
    """Line numbers and columns, a run of rows at a time, since cells are bulky as text."""
    while run := list(islice(rows, _CELLS_AT_ONCE // width)):
        yield [line for line, _ in run], list(zip(*(cells for _, cells in run), strict=True))


def _trace(header: Header, index: int, column: NumberColumn, marks: set[str]) -> Trace:
    heading = header.headings[index]
    bracketed = split_brackets(heading)
    name, unit = (
        bracketed if bracketed and is_unit(bracketed[1]) else (heading, header.units[index])
    )
    problem = column.problem(marks)
    return Trace(
        name,
        None,
        column.take(),
        unit or header.facts.unit,
        aliases=(heading,),
        is_column=True,
        problem=problem,
    )


def _extend_times(
    times: StampColumn | NumberColumn,
    cells: Sequence[str],
    dates: Sequence[str] | None,
    lines: Sequence[int],
) -> None:
    if dates is not None:
        cells = [f"{day.strip()} {cell.strip()}" for day, cell in zip(dates, cells, strict=True)]
    times.extend(cells, lines)
    if len(wrong := np.flatnonzero(~np.isfinite(times.runs[-1]))):
        raise BadInputError(
            f"line {lines[wrong[0]]} has the time {cells[wrong[0]]!r:.50}; "
            "every row needs seconds or an ISO 8601 time"
        )


def _seconds(
    times: StampColumn | NumberColumn,
    marks: set[str],
    header: Header,
    clock: int,
    option: str | None,
) -> tuple[FloatArray, bool]:
    """(row,), s; and whether seconds were only assumed. `option` is the user's word on the unit."""
    if isinstance(times, StampColumn):
        return times.take(), False
    heading = header.headings[clock]
    unit = stated_time_unit(heading) or time_unit_of(header.units[clock]) or option
    if unit is None and states_unknown_unit(heading):
        raise BadInputError(
            f"the unit in {heading!r} is not one of {', '.join(PER_SECOND)}; "
            "correct the heading, or give --time-unit"
        )
    if problem := times.problem(marks):
        raise BadInputError(f"time column: {problem}")
    return times.take() / PER_SECOND[unit or "s"], unit is None
