"""Samples into frames of a size that the service takes."""

from collections.abc import Iterator

import numpy as np

from storeywatch.domain.frames import Frame
from storeywatch.domain.record import Record

FRAME_CELLS = 50_000
"""Times and values in a frame: 400 kB, which passes a proxy's usual limit of 1 MB."""


def frames_of(record: Record, seconds: float = np.inf) -> Iterator[Frame]:
    """The record in order of time, in frames that each span less than `seconds`."""
    time = np.unique(np.concatenate([[], *(series.time for series in record.channels.values())]))
    most_rows = FRAME_CELLS // (1 + len(record.channels))
    first = 0
    while first < len(time):
        last = int(np.clip(time.searchsorted(time[first] + seconds), first + 1, first + most_rows))
        rows = time[first:last]
        part = record.between(rows[0], np.nextafter(rows[-1], np.inf))
        values = np.full((len(part.channels), len(rows)), np.nan)
        for row, series in zip(values, part.channels.values(), strict=True):
            row[rows.searchsorted(series.time)] = series.values
        yield Frame(rows, tuple(part.channels), values)
        first = last
