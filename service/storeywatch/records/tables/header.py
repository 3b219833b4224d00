"""Finds the header among the titles, notes and units that come before a table's numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import mode

from storeywatch.records.export import FORMULA_STARTS
from storeywatch.records.names import BRACKETS, is_unit, name_key, splits
from storeywatch.records.tables.numbers import MISSING, is_number
from storeywatch.records.tables.stamps import is_stamp
from storeywatch.records.tables.times import time_heading, time_unit_of

HEAD_ROWS = 300
"""The header must lie within this many rows that are not blank."""
MAX_COLUMNS = 2048
_ROWS_UNDER_HEADER = 3
"""The most rows of units and the like under a header. Campbell loggers write two."""
_FULL_ROWS_UNDER_HEADER = 40
"""The same, if each has a cell for every column, as catman's and Dewesoft's do."""

Row = tuple[int, list[str]]
"""A line number and its cells."""


@dataclass(frozen=True)
class Facts:
    """What comments above a table state. Each serves only where the table itself does not say."""

    rate: float | None = None
    """Hz."""
    start: float | None = None
    """Unix s."""
    local: bool = False
    """The start states no zone."""
    unit: str | None = None


@dataclass(frozen=True)
class Header:
    headings: list[str]
    units: list[str]
    """From a row of units; empty where there is none."""
    first_data: int
    """Index of the first row of samples."""
    numbers_per_row: int
    named: bool = True
    """False if the headings are only the columns' numbers."""
    facts: Facts = Facts()
    remarks: tuple[list[str], ...] = ()
    """The rows between the headings and the samples."""


def numbered_header(head: Sequence[Row], wanted: Collection[str]) -> Header | None:
    """For a table that begins with its samples: columns numbered from 1."""
    rows = [[cell.strip() for cell in cells] for _, cells in head]
    counts = [sum(is_number(cell) or is_stamp(cell) for cell in row) for row in rows]
    if len(rows) < 2 or not all(counts[:2]):
        return None
    if any(count + _missing(row) < len(row) for row, count in zip(rows[:2], counts, strict=False)):
        return None
    width = max(column for row in rows for column, cell in enumerate(row, 1) if cell)
    width = min(width, len(rows[0]))
    if _are_numbers_as_names(rows[0], wanted) and not all(map(str.isdigit, rows[1])):
        return Header(rows[0], [""] * len(rows[0]), 1, mode(counts))
    numbers = [str(column) for column in range(1, width + 1)]
    return Header(numbers, [""] * width, 0, mode(counts), named=False)


def _are_numbers_as_names(row: Sequence[str], wanted: Collection[str]) -> bool:
    """Channels may be named by numbers, and pandas numbers columns that have no names."""
    cells = [cell for cell in row if cell]
    if len(set(cells)) < max(len(cells), 2) or not all(map(str.isdecimal, cells)):
        return False
    counting = [[str(first + n) for n in range(len(cells))] for first in (0, 1)]
    return cells in counting or all(cell in wanted for cell in cells)


def _missing(row: Sequence[str]) -> int:
    return sum(cell.casefold() in MISSING for cell in row)


def find_header(head: Sequence[Row], wanted: Collection[str]) -> Header | None:
    """The header in the first rows of a table. `wanted` holds the keys of names to look for."""
    rows = [_uncommented([cell.strip() for cell in cells]) for _, cells in head]
    counts = [sum(is_number(cell) or is_stamp(cell) for cell in row) for row in rows]
    data = {index for index, row in enumerate(rows) if _is_data(row, counts[index])}
    if not data:
        return None
    width = mode(_filled(rows[index]) for index in sorted(data, reverse=True))
    candidates = []
    for index in sorted(set(range(len(rows))) - data):
        below = range(index + 1, min(index + 2 + _FULL_ROWS_UNDER_HEADER, len(rows)))
        first = next((row for row in below if row in data), None)
        if first is None:
            continue
        full = all(len(row) >= width > 1 for row in rows[index:first])
        if first > index + 1 + _ROWS_UNDER_HEADER and not full:
            continue
        known = sum(is_known(cell, wanted) for cell in rows[index])
        # An index column may have no heading.
        wide = _filled(rows[index]) >= max(width - 1, min(width, 2))
        if wide or known:
            names = not is_units(rows[index])
            candidates.append((wide, names, known, -first, index))
    if not candidates:
        return None
    *_, minus_first, index = max(candidates)
    between = range(index + 1, -minus_first)
    first_data = next((row for row in between if counts[row]), -minus_first)
    headings = [heading_of(cell) for cell in rows[index]]
    units = next((row for row in rows[index + 1 : first_data] if is_units(row)), [])
    units = ["" if cell.casefold() in MISSING else cell.strip(BRACKETS) for cell in units]
    usual = mode(counts[row] for row in sorted(data, reverse=True))
    units += [""] * len(headings)
    remarks = tuple(rows[index + 1 : first_data])
    return Header(headings, units, first_data, min(usual, len(headings)), remarks=remarks)


def _uncommented(row: list[str]) -> list[str]:
    """numpy and gnuplot write the header as a comment."""
    return [row[0].removeprefix("# "), *row[1:]]


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _is_data(row: Sequence[str], numbers: int) -> bool:
    cells = [cell for cell in row if cell]
    if not numbers:
        return all(cell.casefold() in MISSING - {"-", "--"} for cell in cells)
    if time_heading(cells[0]):
        return False
    missing = _missing(cells)
    return is_number(cells[0]) or is_stamp(cells[0]) or 2 * (numbers + missing) > len(cells)


def is_known(cell: str, wanted: Collection[str]) -> bool:
    names = [cell, *(name for name, _ in splits(cell))]
    return bool(time_heading(cell)) or any(name_key(name) in wanted for name in names)


def is_units(row: Sequence[str]) -> bool:
    cells = [cell.strip(BRACKETS) for cell in row if cell.casefold() not in MISSING]
    return 2 * sum(is_unit(cell) or bool(time_unit_of(cell)) for cell in cells) >= len(cells)


def heading_of(cell: str) -> str:
    """On one line, and without the apostrophe that keeps a spreadsheet from running it."""
    heading = " ".join(cell.split())
    return heading[1:] if heading.startswith(tuple("'" + s for s in FORMULA_STARTS)) else heading
