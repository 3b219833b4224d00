"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, takewhile
from typing import IO

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records.tables import comments
from storeywatch.records.tables.header import (
    HEAD_ROWS,
    Facts,
    Header,
    Row,
    find_header,
    numbered_header,
)
from storeywatch.records.tables.table import UnevenRowError, filled_rows, read_table
from storeywatch.records.text import encoding_of
from storeywatch.records.trace import Hints, NotARecordError, Trace, UnknownFormatError

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
SUFFIXES = (*_TABLE_SUFFIXES, ".txt", ".dat", ".asc", ".lvm")
"""Files in a folder are tried as tables if they have one of these suffixes."""
_SEPARATORS = "\t;, "
"""In order of preference: a comma may also be a decimal mark, and a space may be padding."""
_SAMPLE_BYTES = 2**18
_LONGEST_LINE = 2**20
_HEAD_LINES = 4 * HEAD_ROWS
"""Blank lines among them do not count as rows."""


class _Lines:
    """A file's lines, and whether the last one read was cut short."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self.cut_line = 0

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(iter(partial(self._text.readline, _LONGEST_LINE), ""), 1):
            if line[-1] != "\n":
                if len(line) == _LONGEST_LINE:
                    raise TooLargeError(f"line {number} is longer than 1 MiB, so this is no table")
                self.cut_line = number
            yield line


def blocks(stream: IO[bytes], hints: Hints, suffix: str) -> Iterator[list[Trace]]:
    sample = stream.read(_SAMPLE_BYTES)
    # The sample must not end within a character.
    encoding = encoding_of(sample.rstrip(bytes(range(128, 256))) if stream.read(1) else sample)
    if encoding is None:
        raise UnknownFormatError
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding.replace("utf_8", "utf_8_sig"), errors="replace")
    lines = _Lines(text)
    try:
        yield from _read(iter(lines), hints)
    except (UnevenRowError, NotARecordError) as error:
        if isinstance(error, UnevenRowError) and error.line == lines.cut_line:
            raise BadInputError(f"{error}: the file is truncated") from error
        if suffix in _TABLE_SUFFIXES:
            raise
        if isinstance(error, UnevenRowError) and error.named_time:
            raise BadInputError(str(error)) from error
        raise UnknownFormatError(f"as a table, {error}") from error
    finally:
        if not text.closed:
            text.detach()


def _read(lines: Iterator[str], hints: Hints) -> Iterator[list[Trace]]:
    head = list(islice(lines, _HEAD_LINES))
    # Excel reads, and some programs write, a first line that names the separator.
    stated = re.fullmatch(r'"?sep=([\t;,|])"?\s*', head[0]) if head else None
    preamble = list(takewhile(lambda line: not line.strip() or comments.is_comment(line), head))
    layouts = [
        _layout(head, preamble, mark, hints) for mark in (stated[1] if stated else _SEPARATORS)
    ]
    separator, header = max(layouts, key=lambda pair: pair[1].numbers_per_row if pair[1] else 0)
    if header and not header.named:
        _check_not_decimal_commas(head[len(preamble) :])
    facts = comments.facts_in(preamble, Facts())
    rows = _rows(chain(head, lines), separator)
    yield from read_table(rows, hints, header and replace(header, facts=facts))


def _layout(
    head: list[str], preamble: list[str], separator: str, hints: Hints
) -> tuple[str, Header | None]:
    """The header, if this is the separator. Titles and decimal commas mislead `csv.Sniffer`."""
    rows: list[Row] = []
    try:
        rows.extend(islice(filled_rows(_rows(head, separator)), HEAD_ROWS))
    except BadInputError:
        # If this is the separator all the same, reading the table meets the fault again.
        if not rows:
            raise
    skipped = sum(line <= len(preamble) for line, _ in rows)
    body = [row for row in rows[skipped:] if not comments.is_comment(row[1][0])]
    bare = numbered_header(body, hints.wanted)
    if bare is None:
        return separator, find_header(rows, hints.wanted)
    bare = replace(bare, first_data=skipped + bare.first_data)
    return separator, bare if bare.named else comments.named(
        bare, preamble, separator, hints.wanted
    )


def _check_not_decimal_commas(lines: list[str]) -> None:
    if all(re.fullmatch(r"\s*(-?\d+,\d+)?\s*", line) for line in lines):
        raise BadInputError(
            f"{lines[0].strip()!r} may be one number or two; add a row of column names"
        )


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    lines = map(_single_comment_cell, lines) if separator == " " else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise BadInputError(f"line {reader.line_num} is not a row of a table: {error}") from error


def _single_comment_cell(line: str) -> str:
    """For columns set apart by spaces: keep a comment's mark from counting as a column."""
    return re.sub(r'^# +([^\s"]+)', r'"# \1"', line.strip())
