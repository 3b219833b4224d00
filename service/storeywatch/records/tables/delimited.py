"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from storeywatch.domain.errors import BadInputError
from storeywatch.records.tables.header import HEAD_ROWS, Row, find_header
from storeywatch.records.tables.table import TableHints, filled_rows, read_table
from storeywatch.records.trace import Trace

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".asc")
"""Of the files in a folder that are tried as tables."""
_SEPARATORS = "\t;, "
"""In order of preference: a comma may also be a decimal mark, and a space may be padding."""


def read(data: bytes, hints: TableHints) -> list[Trace]:
    separator = max(_SEPARATORS, key=lambda mark: _numbers_per_row(data, mark, hints))
    return read_table(_rows(data, separator), hints)


def _numbers_per_row(data: bytes, separator: str, hints: TableHints) -> int:
    """How well a separator fits. `csv.Sniffer` is misled by titles and by decimal commas."""
    head: list[Row] = []
    try:
        head.extend(islice(filled_rows(_rows(data, separator)), HEAD_ROWS))
    except BadInputError:
        # If this is the separator all the same, reading the table meets the fault again.
        if not head:
            raise
    header = find_header(head, hints.wanted)
    return header.numbers_per_row if header else 0


def _rows(data: bytes, separator: str) -> Iterator[Row]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace")
    lines = map(_single_comment_cell, text) if separator == " " else text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise BadInputError(f"line {reader.line_num} is not a row of a table: {error}") from error


def _single_comment_cell(line: str) -> str:
    """For columns set apart by spaces: keep a comment's mark from counting as a column."""
    return re.sub(r'^# +([^\s"]+)', r'"# \1"', line.strip())
