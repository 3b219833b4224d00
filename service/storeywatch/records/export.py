"""Records to CSV."""

import csv
from typing import TextIO

import numpy as np

from storeywatch.record import Record

FORMULA_STARTS = ("=", "+", "-", "@")
"""A spreadsheet runs a cell that starts so, unless an apostrophe comes first."""

_ROWS_AT_ONCE = 10_000


def write_csv(record: Record, stream: TextIO) -> None:
    """Write `time` and one column a channel, at full precision. A missing sample is left empty."""
    names = (f"'{name}" if name.startswith(FORMULA_STARTS) else name for name in record.channels)
    csv.writer(stream, lineterminator="\n").writerow(["time", *names])
    time = np.unique(np.concatenate([[], *(series.time for series in record.channels.values())]))
    for first in range(0, len(time), _ROWS_AT_ONCE):
        times = time[first : first + _ROWS_AT_ONCE]
        table = np.full((len(times), 1 + len(record.channels)), np.nan)
        table[:, 0] = times
        for column, series in enumerate(record.channels.values(), 1):
            part = series.between(times[0], np.nextafter(times[-1], np.inf))
            table[times.searchsorted(part.time), column] = part.values
        lines = (",".join(map(repr, row)) + "\n" for row in table.tolist())
        stream.write("".join(lines).replace("nan", ""))
