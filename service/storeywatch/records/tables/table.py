"""Rows of cells to traces, whatever file the rows came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records.names import is_unit, split_brackets
from storeywatch.records.tables import xsens
from storeywatch.records.tables.header import HEAD_ROWS, Header, Row, find_header
from storeywatch.records.tables.numbers import NumberColumn
from storeywatch.records.tables.times import (
    PER_SECOND,
    StampColumn,
    find_date_column,
    find_time_column,
    is_stamp,
    stated_time_unit,
    states_unknown_unit,
    time_unit_of,
)
from storeywatch.records.trace import NotARecordError, Trace
from storeywatch_models.signals.arrays import FloatArray

MAX_COLUMNS = 2048
_CELLS_AT_ONCE = 50_000
_LAST_UNIX_SECOND = 1e10
"""In 2286. A greater time is in a smaller unit."""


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


def read_table(rows: Iterable[Row], hints: TableHints) -> list[Trace]:
    rows = filled_rows(rows)
    head = list(islice(rows, HEAD_ROWS))
    header = find_header(head, hints.wanted)
    if header is None:
        raise NotARecordError(
            "found no samples: expected a row of column names above rows of numbers, in UTF-8"
        )
    body = _even_rows(chain(head[header.first_data :], rows), header.headings)
    if xsens.is_dot_export(head[: header.first_data]):
        return xsens.corrected(_traces(body, header, TableHints(hints.wanted, xsens.TIME_UNIT)))
    return _traces(body, header, hints)


def _even_rows(rows: Iterable[Row], headings: Sequence[str]) -> Iterator[Row]:
    """Each row with one cell a named column. A row that does not fit would shift its values."""
    width = max(column for column, heading in enumerate(headings, 1) if heading)
    for line, cells in rows:
        if cells[0].startswith(("# ", "```")):
            continue
        if len(cells) < width:
            raise BadInputError(
                f"line {line} has {len(cells)} cells, but the header has {width}; "
                "the line is truncated or is not a row of samples"
            )
        if len(cells) > width and any(map(str.strip, cells[len(headings) :])):
            raise BadInputError(
                f"line {line} has {len(cells)} cells, but the header has {width}; "
                "with decimal commas, separate the columns by semicolons"
            )
        yield line, cells[:width]


def _traces(body: Iterator[Row], header: Header, hints: TableHints) -> list[Trace]:
    first = next(body, None)
    if first is None:
        raise NotARecordError("found no samples below the header")
    first_cells = [cell.strip() for cell in first[1]]
    clock = find_time_column(header.headings, first_cells, hints.wanted)
    date = None if clock is None else find_date_column(first_cells, clock)
    named = (index for index, heading in enumerate(header.headings) if heading)
    columns = {index: NumberColumn() for index in named if index not in (clock, date)}
    times = StampColumn() if clock is not None and is_stamp(first_cells[clock]) else NumberColumn()
    for lines, cells in _runs(chain([first], body), len(first_cells)):
        for index, column in columns.items():
            column.extend(cells[index], lines)
        if clock is not None:
            _extend_times(times, cells[clock], None if date is None else cells[date], lines)

    numeric = [column for column in (times, *columns.values()) if isinstance(column, NumberColumn)]
    marks = {mark for column in numeric for mark in column.decimal_marks}
    time, assumed = None, False
    if isinstance(times, StampColumn):
        time = times.values
    elif clock is not None:
        unit = _time_unit(header.headings[clock], header.units[clock], hints.time_unit)
        time, assumed = _seconds(times, marks, unit), unit is None
    return [
        replace(_trace(header, index, column, marks), time=time, seconds_assumed=assumed)
        for index, column in columns.items()
    ]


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
        name, None, column.values, unit or None, aliases=(heading,), is_column=True, problem=problem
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


def _time_unit(heading: str, under: str, option: str | None) -> str | None:
    unit = stated_time_unit(heading) or time_unit_of(under) or option
    if unit is None and states_unknown_unit(heading):
        raise BadInputError(
            f"the unit in {heading!r} is not one of {', '.join(PER_SECOND)}; "
            "correct the heading, or give --time-unit"
        )
    return unit


def _seconds(times: NumberColumn, marks: set[str], unit: str | None) -> FloatArray:
    if problem := times.problem(marks):
        raise BadInputError(f"time column: {problem}")
    seconds = times.values / PER_SECOND[unit or "s"]
    if (largest := np.abs(seconds).max()) > _LAST_UNIX_SECOND:
        raise BadInputError(
            f"the times reach {largest:.4g} s, which is past any date; state their unit "
            "in the header, as in 'time (ms)', or with --time-unit ms, us or ns"
        )
    return seconds
