"""Records to CSV."""

import csv
from typing import TextIO

import numpy as np

from storeywatch.domain.batching import frames_of
from storeywatch.domain.record import Record

FORMULA_STARTS = ("=", "+", "-", "@")
"""A spreadsheet runs a cell that starts so, unless an apostrophe comes first."""


def write_csv(record: Record, stream: TextIO) -> None:
    """Write `time` and one column a channel, at full precision. A missing sample is left empty."""
    names = (f"'{name}" if name.startswith(FORMULA_STARTS) else name for name in record.channels)
    csv.writer(stream, lineterminator="\n").writerow(["time", *names])
    for frame in frames_of(record):
        present = dict(zip(frame.names, frame.values, strict=True))
        absent = np.full(len(frame.time), np.nan)
        table = np.column_stack([frame.time, *(present.get(n, absent) for n in record.channels)])
        lines = (",".join(map(repr, row)) + "\n" for row in table.tolist())
        stream.write("".join(lines).replace("nan", ""))
