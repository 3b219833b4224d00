"""Spreadsheets (xlsx, xls, ods), through calamine. Each sheet that holds a table is read."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records.tables.header import MAX_COLUMNS
from storeywatch.records.tables.table import read_table
from storeywatch.records.trace import Hints, NotARecordError, Trace, joined_blocks

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_EMPTY_CELLS, _SPARSEST = 2**21, 4
"""calamine spends 32 bytes on each cell of a sheet's rectangle, however empty. That may have this
many cells, or this many times those that are filled."""
_XLSX_CELL = re.compile(rb"<(?:\w+:)?c [^<>]*?\br=.([A-Z]+)(\d+)[^<>]*(?<!/)>\s*<(?!/)")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)>")
_ODS_REPEATS = re.compile(rb"-repeated=.(\d+)")


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def check_extent(archive: zipfile.ZipFile) -> None:
    """Refuses a sheet that a stray cell makes vast, before it is loaded."""
    for name in archive.namelist():
        if name == "content.xml":
            for extent in _ods_extents(archive.read(name)):
                _check(*extent)
        elif name.startswith("xl/") and name.endswith(".xml"):
            columns, rows, filled = set(), 0, 0
            for cell in _XLSX_CELL.finditer(archive.read(name)):
                columns.add(cell[1])
                rows, filled = max(rows, int(cell[2][:10])), filled + 1
            numbers = (sum((n - 64) * 26**at for at, n in enumerate(c[3::-1])) for c in columns)
            _check(max(numbers, default=0), rows, filled)


def _ods_extents(content: bytes) -> Iterator[tuple[int, int, int]]:
    """The last column and row that are filled in each sheet, and how many cells are written."""
    columns = rows = filled = column = row = 0
    for tag in _ODS_TAG.finditer(content):
        repeats = int(found[1][:10]) if (found := _ODS_REPEATS.search(tag[2])) else 1
        if tag[1] == b"table":
            yield columns, rows, filled
            columns = rows = filled = row = 0
        elif tag[1] == b"table-row":
            column, row = 0, row + repeats
        else:
            column += repeats
            if b"value-type" in tag[2]:
                columns, rows, filled = max(columns, column), row, filled + 1
    yield columns, rows, filled


def _check(columns: int, rows: int, filled: int) -> None:
    if columns > MAX_COLUMNS or columns * rows > max(_EMPTY_CELLS, _SPARSEST * filled):
        raise TooLargeError(
            f"a sheet reaches column {columns} and row {rows}, but is mostly empty or has over "
            f"{MAX_COLUMNS} columns; delete the cells outside its table"
        )


def read(data: bytes, hints: Hints) -> list[Trace]:
    """`Trace.file` holds the sheet's name if several sheets have tables."""
    tables = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            try:
                tables[name] = _sheet(book.get_sheet_by_name(name), hints)
            except NotARecordError:
                continue
            except BadInputError as error:
                raise type(error)(f"sheet {name!r}: {error}") from error
    except CalamineError as error:
        raise BadInputError(f"truncated or damaged workbook: {error}") from error
    if not tables:
        raise NotARecordError("no sheet has a row of column names above rows of numbers")
    return [
        replace(trace, file=name if len(tables) > 1 else "")
        for name, traces in tables.items()
        for trace in traces
    ]


def _sheet(sheet: CalamineSheet, hints: Hints) -> list[Trace]:
    rows = enumerate(sheet.iter_rows() if sheet.height else [], 1)
    cells = ((line, [_text(cell) for cell in row]) for line, row in rows)
    return joined_blocks(read_table(cells, hints))


def _text(cell: object) -> str:
    """A heading such as 101 is a float here, and must not become "101.0"."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
