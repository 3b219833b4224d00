"""Finds the header among the titles, notes and units that come before a table's numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import mode

from storeywatch.records.export import FORMULA_STARTS
from storeywatch.records.names import is_unit, name_key, splits
from storeywatch.records.tables.numbers import MISSING, is_number
from storeywatch.records.tables.times import is_stamp, time_heading, time_unit_of

HEAD_ROWS = 300
"""The header must lie within this many rows that are not blank."""
_ROWS_UNDER_HEADER = 3
"""Of units and the like: Campbell loggers write two."""

Row = tuple[int, list[str]]
"""A line number and its cells."""


@dataclass(frozen=True)
class Header:
    headings: list[str]
    units: list[str]
    """From a row of units; empty where there is none."""
    first_data: int
    """Index of the first row of samples."""
    numbers_per_row: int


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
        below = range(index + 1, min(index + 2 + _ROWS_UNDER_HEADER, len(rows)))
        first = next((row for row in below if row in data), None)
        if first is None:
            continue
        known = sum(_is_known(cell, wanted) for cell in rows[index])
        # An index column may have no heading.
        wide = _filled(rows[index]) >= max(width - 1, min(width, 2))
        if wide or known:
            names = not _is_units(rows[index])
            candidates.append((wide, names, known, -first, index))
    if not candidates:
        return None
    *_, minus_first, index = max(candidates)
    between = range(index + 1, -minus_first)
    first_data = next((row for row in between if counts[row]), -minus_first)
    headings = [_heading(cell) for cell in rows[index]]
    units = next((row for row in rows[index + 1 : first_data] if _is_units(row)), [])
    units = ["" if cell.casefold() in MISSING else cell.strip("()[]") for cell in units]
    usual = mode(counts[row] for row in sorted(data, reverse=True))
    return Header(headings, units + [""] * len(headings), first_data, min(usual, len(headings)))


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
    missing = sum(cell.casefold() in MISSING for cell in cells)
    return is_number(cells[0]) or is_stamp(cells[0]) or 2 * (numbers + missing) > len(cells)


def _is_known(cell: str, wanted: Collection[str]) -> bool:
    names = [cell, *(name for name, _ in splits(cell))]
    return bool(time_heading(cell)) or any(name_key(name) in wanted for name in names)


def _is_units(row: Sequence[str]) -> bool:
    cells = [cell.strip("()[]") for cell in row if cell.casefold() not in MISSING]
    return 2 * sum(is_unit(cell) or bool(time_unit_of(cell)) for cell in cells) >= len(cells)


def _heading(cell: str) -> str:
    """On one line, and without the apostrophe that keeps a spreadsheet from running it."""
    heading = " ".join(cell.split())
    return heading[1:] if heading.startswith(tuple("'" + s for s in FORMULA_STARTS)) else heading
