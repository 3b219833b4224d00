"""A record too long for memory, read once into a scratch file and then given back in parts."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.progress import Progress
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import TimeUnit
from storeywatch.records.files import Limits, RecordFiles
from storeywatch.records.reading import (
    Match,
    check_channels,
    check_rate,
    hints_for,
    match_channels,
    record_name,
    record_of,
)
from storeywatch.records.trace import Trace, TraceKey, keyed
from storeywatch_models.signals.arrays import FloatArray

MAX_LONG_RECORD_BYTES = 64 * 2**30
"""Unpacked: three weeks of 12 channels at 200 Hz as CSV."""
_RUN_SAMPLES = 100_000
_MOST_PARTS = 100_000
_EXCERPT = 8192
"""Values that stand for a trace's: enough to show whether they are counts."""


@dataclass(frozen=True)
class _Run:
    """Successive samples of one trace in the scratch file: their times, then their values."""

    position: int
    count: int
    first: float
    last: float
    """The least and greatest time, since rows may come in any order."""


class LongRecord:
    """The same samples as `read_record` gives, of which only one part is in memory at a time."""

    def __init__(self, scratch: IO[bytes], rate: float | None, name: str) -> None:
        self._scratch, self._rate, self._name = scratch, rate, name
        self._runs: dict[TraceKey, list[_Run]] = defaultdict(list)
        self._rows: dict[TraceKey, int] = defaultdict(int)
        self._keys: dict[int, TraceKey] = {}
        """By the identity of an outline's values, which stay with it as it is described."""
        self._notes: tuple[str, ...] = ()
        self._matches: list[Match] = []

    def load(self, files: RecordFiles, structure: Structure, progress: Progress) -> None:
        outlines: dict[TraceKey, Trace] = {}
        for block in files.blocks():
            for key, trace in keyed(block):
                outlines[key] = self._keep(key, trace, outlines.get(key))
            progress("Reading", min(files.bytes_read / max(files.size, 1), 1.0))
        self._keys = {id(outline.values): key for key, outline in outlines.items()}
        traces = files.finished(list(outlines.values()))
        self._matches = match_channels(files.label, traces, structure)
        ends = {match.channel.name: self._ends(match) for match in self._matches}
        check_channels(files.label, structure, self._matches, ends)
        self._notes = record_of(files.label, ends, self._name, traces).notes

    def _keep(self, key: TraceKey, trace: Trace, before: Trace | None) -> Trace:
        """Writes the samples away. Returns an outline: the first values, over the whole span."""
        rows, self._rows[key] = self._rows[key], self._rows[key] + len(trace.values)
        time = trace.time
        if time is None:
            time = np.arange(rows, self._rows[key]) / (self._rate or 1.0)
        present = ~np.isnan(trace.values)
        time, values = time[present], trace.values[present]
        if not np.isfinite(time).all():
            trace = replace(trace, problem="it has times that are not finite")
        runs = self._runs[key]
        for start in range(0, len(time), _RUN_SAMPLES):
            pair = np.array([each[start : start + _RUN_SAMPLES] for each in (time, values)], float)
            runs.append(_Run(self._scratch.tell(), pair.shape[1], pair[0].min(), pair[0].max()))
            self._scratch.write(pair.data)
        seen = np.concatenate([before.values if before else [], values[:_EXCERPT]])
        excerpt = seen[~np.isnan(seen)][:_EXCERPT] if runs else np.full(1, np.nan)
        span = [min(run.first for run in runs), max(run.last for run in runs)] if runs else [0, 0]
        undated = trace.time is None and not self._rate
        return replace(
            trace,
            time=None if undated else np.linspace(span[0], span[1], len(excerpt)),
            values=excerpt,
        )

    def _ends(self, match: Match) -> Series:
        """The channel's first and last time. This raises any fault that its outlines show."""
        outlines = [replace(each, seconds_assumed=False) for each in match.traces]
        times = [match.series([outline], self._rate).time for outline in outlines]
        time = np.sort(np.concatenate([each[[0, -1]] if len(each) else each for each in times]))
        return Series(time, np.zeros(len(time)))

    def spans(self, longest: float) -> list[tuple[float, float]]:
        """Equal spans [start, end), none longer than `longest` s, less those with no samples."""
        runs = [
            (run.first + match.offset, run.last + match.offset)
            for match in self._matches
            for trace in match.traces
            for run in self._runs[self._keys[id(trace.values)]]
            if match.channel.is_motion
        ] or [(0.0, 0.0)]
        start, end = min(first for first, _ in runs), max(last for _, last in runs)
        count = math.ceil((end - start) / longest)
        if count <= 1:
            return [(-math.inf, math.inf)]
        length = (end - start) / count
        touched: set[int] = set()
        for first, last in runs:
            ends = (min(int((time - start) / length), count - 1) for time in (first, last))
            touched.update(range(next(ends), next(ends) + 1))
            if len(touched) > _MOST_PARTS:
                raise BadInputError(
                    f"{self._name} spans {(end - start) / 86_400:.0f} days; check its times"
                )
        edge = {0: -math.inf, count: math.inf}
        return [
            (edge.get(n, start + n * length), edge.get(n + 1, start + (n + 1) * length))
            for n in sorted(touched)
        ]

    def between(self, start: float, end: float) -> Record:
        """The samples in [start, end), as sent."""
        channels = {}
        for match in self._matches:
            span = start - match.offset, end - match.offset
            series = match.series([self._stretch(t, *span) for t in match.traces], self._rate)
            if len(series):
                channels[match.channel.name] = series
        return Record(channels, self._name, self._notes)

    def _stretch(self, outline: Trace, start: float, end: float) -> Trace:
        pairs: list[FloatArray] = [np.empty((2, 0))]
        for run in self._runs[self._keys[id(outline.values)]]:
            if run.last >= start and run.first < end:
                self._scratch.seek(run.position)
                pair = np.frombuffer(self._scratch.read(16 * run.count)).reshape(2, run.count)
                pairs.append(pair[:, (pair[0] >= start) & (pair[0] < end)])
        time, values = (np.concatenate([pair[row] for pair in pairs]) for row in (0, 1))
        return replace(outline, time=time, values=values)


@contextmanager
def long_record(
    path: Path,
    structure: Structure,
    progress: Progress,
    *,
    rate: float | None = None,
    time_unit: TimeUnit | None = None,
) -> Iterator[LongRecord]:
    """The scratch file, in TMPDIR, takes 16 bytes a sample."""
    check_rate(rate)
    rate = rate or structure.rate
    files = RecordFiles(
        path, hints_for(structure, time_unit, rate=rate), limits=Limits(MAX_LONG_RECORD_BYTES)
    )
    with tempfile.TemporaryFile() as scratch:
        record = LongRecord(scratch, rate, record_name(path))
        record.load(files, structure, progress)
        yield record
