"""Rows of cells to traces, whatever file the rows came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records.names import is_unit, split_brackets
from storeywatch.records.tables import xsens
from storeywatch.records.tables.comments import facts_in, is_comment
from storeywatch.records.tables.header import (
    HEAD_ROWS,
    MAX_COLUMNS,
    Facts,
    Header,
    Row,
    find_header,
    numbered_header,
)
from storeywatch.records.tables.numbers import NumberColumn
from storeywatch.records.tables.times import time_heading
from storeywatch.records.tables.timing import TimeColumn, time_columns
from storeywatch.records.trace import (
    BLOCK_SAMPLES,
    Hints,
    NotARecordError,
    Trace,
    joined_blocks,
)

_CELLS_AT_ONCE = 50_000
_MOST_PADDING, _PADDING_A_ROW = 2**20, 4
"""Blank lines and comments: a spreadsheet's whole height, and a few with each row of samples."""
_CELLS_A_LINE = 32
"""Empty cells that take as long to read as a line does."""
_NUMBER_STARTS = frozenset("-0123456789")


class UnevenRowError(BadInputError):
    """A row with fewer or more cells than the header."""

    line = 0
    """The line's number, if it has fewer."""
    named_time = False
    """The header has a time column, so the file is surely meant as a table."""


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    filled = blank = 0
    for row in rows:
        if len(row[1]) > MAX_COLUMNS:
            raise TooLargeError(f"line {row[0]} has more than {MAX_COLUMNS} columns")
        if any(map(str.strip, row[1])):
            filled += 1
            yield row
        else:
            blank += len(row[1])
            _check_padding(row[0], filled, blank // _CELLS_A_LINE)


def _check_padding(line: int, rows: int, worth: int = 0) -> None:
    """`worth` is the lines that the blank rows so far count as, by their cells."""
    if max(line, worth) > _MOST_PADDING + _PADDING_A_ROW * rows:
        raise TooLargeError(f"by line {line}, far too many lines hold no samples; delete them")


def read_table(
    rows: Iterable[Row], hints: Hints, header: Header | None = None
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
    comments = 0
    for count, (line, cells) in enumerate(rows):
        if cells[0][:1] not in _NUMBER_STARTS and (is_comment(cells[0]) or cells[0][:3] == "```"):
            comments += 1
            _check_padding(line, count - comments)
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


def _blocks(body: Iterator[Row], header: Header, hints: Hints) -> Iterator[list[Trace]]:
    first = list(islice(body, HEAD_ROWS))
    if not first:
        raise NotARecordError("found no samples below the header")
    clock_of = time_columns(header, first, hints)
    clocks = list(dict.fromkeys(filter(None, clock_of.values())))
    columns = {index: NumberColumn() for index in clock_of}
    facts = {
        index: facts_in([row[index] for row in header.remarks if index < len(row)], header.facts)
        for index in columns
    }
    numeric = [c.cells for c in clocks if isinstance(c.cells, NumberColumn)] + [*columns.values()]
    runs = _runs(chain(first, body), len(first[0][1]))
    done = 0
    while True:
        count = 0
        for lines, cells in islice(runs, BLOCK_SAMPLES // _CELLS_AT_ONCE):
            count += len(lines)
            for index, column in columns.items():
                column.extend(cells[index], lines)
            for clock in clocks:
                own = [columns[index].runs[-1] for index in columns if clock_of[index] is clock]
                clock.extend(cells, lines, own)
        if not count:
            return
        marks = {mark for column in numeric for mark in column.decimal_marks}
        for clock in clocks:
            clock.take(marks)
        yield [
            _timed(_trace(header, index, column, marks), clock_of[index], facts[index], done)
            for index, column in columns.items()
        ]
        done += count


def _timed(trace: Trace, clock: TimeColumn | None, facts: Facts, done: int) -> Trace:
    """`done` is the number of rows in earlier blocks."""
    if clock:
        trace = clock.timed(trace)
    elif facts.rate:
        trace = replace(trace, time=np.arange(done, done + len(trace.values)) / facts.rate)
    if facts.start and trace.time is not None and (clock is None or clock.is_counter):
        return replace(trace, origin=facts.start, local="start" if facts.local else None)
    return trace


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
