"""Spreadsheets (xlsx, xls, ods), through calamine. Each sheet that holds a table is read."""

import io
import zipfile
from dataclasses import replace

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from storeywatch.domain.errors import BadInputError
from storeywatch.records.tables.table import TableHints, read_table
from storeywatch.records.trace import NotARecordError, Trace, joined_blocks

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def read(data: bytes, hints: TableHints) -> list[Trace]:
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


def _sheet(sheet: CalamineSheet, hints: TableHints) -> list[Trace]:
    rows = enumerate(sheet.iter_rows() if sheet.height else [], 1)
    cells = ((line, [_text(cell) for cell in row]) for line, row in rows)
    return joined_blocks(read_table(cells, hints))


def _text(cell: object) -> str:
    """A heading such as 101 is a float here, and must not become "101.0"."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
