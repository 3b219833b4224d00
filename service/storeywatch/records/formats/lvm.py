"""LabVIEW measurement files, through lvm_read. Each segment has its own header and start."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.library import library_errors
from storeywatch.records.tables.stamps import stamp_of
from storeywatch.records.text import decoded
from storeywatch.records.trace import FIRST_CALENDAR_TIME, Trace, even_times, joined_blocks

NAME = "LabVIEW .lvm"


def recognises(head: bytes) -> bool:
    """Without a segment header it is a plain table."""
    return bool(re.match(rb"(\xef\xbb\xbf)?LabVIEW Measurement(?s:.*)\nChannels[\t,]", head))


def read(data: bytes) -> list[Trace]:
    text = decoded(data)
    separator = "," if re.search(r"^Separator,", text, re.M) else "\t"
    with library_errors("LabVIEW file", "lvm"):
        import lvm_read

        file = lvm_read.read_lines(_lines(text, separator), separator)
        segments = [file[number] for number in range(file["Segments"])]
        # Segments that repeat a stamp count on from the first of them.
        origins: dict[tuple[str, float], float] = {}
        has_x = file.get("X_Columns", "One") != "No"
        return joined_blocks(list(_segment(each, has_x, origins)) for each in segments)


def _lines(text: str, separator: str) -> Iterator[str]:
    """lvm_read starts a segment at each empty line, and turns what it cannot read into NaN."""
    width, in_data = 0, False
    for number, line in enumerate(text.splitlines(), 1):
        cells = line.split(separator)
        if cells[0] == "Channels":
            yield "\n"
        if cells[0] == "X_Value":
            width, in_data = len([cell for cell in cells if cell not in ("", "Comment")]), True
        elif cells[0][:1].isalpha() or cells[0].startswith("***"):
            in_data = False
        elif in_data and any(cells):
            _check_numbers(cells[:width], number)
        if any(cells):
            yield line + "\n"


def _check_numbers(cells: list[str], line: int) -> None:
    for cell in filter(None, cells):
        try:
            float(cell.replace(",", "."))
        except ValueError:
            raise BadInputError(f"line {line} has {cell!r:.40}, which is not a number") from None


def _segment(
    segment: dict[str, Any], has_x: bool, origins: dict[tuple[str, float], float]
) -> Iterator[Trace]:
    if not len(rows := segment["data"]):
        return
    x = None
    for column, name in enumerate(segment["Channel names"][: rows.shape[1]]):
        if name == "X_Value":
            x = rows[:, column]
        elif name not in ("", "Comment"):
            # The header's values stand above their columns, and its keys above the first X.
            stated = {key: _at(value, column - has_x) for key, value in segment.items()}
            first = float(np.nan_to_num(stated.get("X0") or 0.0))
            time = _times(x, first, stated.get("Delta_X"), len(rows))
            if stamp := _stamp(stated) if first < FIRST_CALENDAR_TIME else None:
                time = time + origins.setdefault((name, stamp), stamp - first)
            kept = np.isfinite(time)
            unit = stated.get("Y_Unit_Label") or None
            trace = Trace(name, time[kept], rows[kept, column], unit, is_column=True)
            yield replace(trace, local="start") if stamp else trace


def _times(x: Any, first: float, interval: Any, count: int) -> Any:
    """(count,), s. X is printed with six decimals, so the header's interval is the more exact."""
    if x is None:
        return even_times(first, interval, count)
    even = x[0] + np.arange(count) * (interval or np.nan)
    return even if np.allclose(even, x, rtol=0, atol=1e-6) else x


def _at(values: Any, index: int) -> Any:
    return values[index] if isinstance(values, list) and index < len(values) else None


def _stamp(stated: dict[str, Any]) -> float | None:
    """Unix s, taking the computer's clock as UTC. A relative waveform is dated 1904."""
    stamp, _ = stamp_of(f"{stated.get('Date')} {stated.get('Time')}") or (0.0, True)
    return stamp if stamp >= FIRST_CALENDAR_TIME else None
