"""A file's times as its logger wrote them, to plain seconds: units, wraps, zones, restarts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.checks import clock_time
from storeywatch.records.tables.times import PER_SECOND, from_serial, serial_epoch
from storeywatch.records.trace import FIRST_CALENDAR_TIME, Hints, Trace, TraceKey, keyed
from storeywatch_models.signals.arrays import FloatArray

_LAST_UNIX_SECOND = 1e10
"""In 2286. A greater time is in a smaller unit."""
_FIRST_UNIX_NANOSECOND = 1e17
"""In 1973. In any larger unit this is past every date and every logger's time since it started."""
_DAY = 86_400.0
_SERIAL_STEP = 1e-4
"""As seconds this is 10 kHz, at which no building is logged; as days it is 9 s."""
_PERIODS = np.array(
    [
        *(2.0**bits * tick for bits in (16, 24, 31, 32) for tick in (1e-6, 1e-4, 1e-3)),
        _DAY,
        7 * _DAY,
    ]
)
"""s after which clocks start again: binary counters, seconds of the day, and of GPS's week."""
_NEAR_STEPS = 5
"""Usual steps that may pass at a wrap, or between two rows that continue one another."""
_COUNTER_SEAM, _CALENDAR_SEAM = 1.0, 365 * _DAY
"""s. Misplaced rows join the others when sorted. A counter that restarted leaves at least the time
of a boot between its runs, and a calendar clock that lost its battery leaves years."""
_FEWEST_RESTARTED = 10
"""Rows. Fewer are strays, which no analysis uses."""
_RATE_SLACK = 0.05
"""By which the rows in a coarse stamp may differ from the rate's: a computer stamps them late."""
_QUARTER_HOUR = 900.0
"""s. Every zone changes its offset on a multiple of this."""


class Clocks:
    """Mends the times of one file, block by block."""

    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._clocks: dict[TraceKey, _Clock] = {}

    def mended(self, block: list[Trace]) -> Iterator[Trace]:
        shared: dict[tuple[int, float], Trace] = {}
        for key, trace in keyed(block):
            if trace.time is None or not np.isfinite(trace.time).all():
                yield trace
                continue
            if (times := (id(trace.time), trace.origin)) not in shared:
                clock = self._clocks.setdefault(key, _Clock(self._hints))
                shared[times] = clock.mended(replace(trace, problem=None), trace.time)
            first = shared[times]
            yield replace(
                trace,
                time=first.time,
                seconds_assumed=first.seconds_assumed,
                origin=0.0,
                local=first.local,
                problem=trace.problem or first.problem,
            )


@dataclass
class _Stretch:
    """Times that leave no seam when sorted, and the rows among which they stand."""

    first: float
    last: float
    top: int
    bottom: int


class _Clock:
    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._before: dict[str, float] = {}
        """The last time that each step of mending saw, in the block before."""
        self._usual = 0.0
        """s: the median step, which is negative if the newest row is first."""
        self._serial: float | None = None
        self._period: float | None = None
        self._offset: float | None = None
        self._coarse = False
        self._origin = 0.0
        self._rows = 0
        self._stretches: list[_Stretch] = []
        self._fault: str | None = None

    def mended(self, trace: Trace, time: FloatArray) -> Trace:
        if len(time):
            trace, time = self._in_seconds(trace, time)
            if not self._rows and len(time) > 1:
                self._usual = float(np.median(np.diff(time)))
            time, self._origin = self._unwrapped(time), trace.origin
            time = time + trace.origin if trace.origin else time
            if trace.local and self._hints.zone:
                time = self._in_utc(time, ZoneInfo(self._hints.zone), trace.local == "start")
                trace = replace(trace, local=None)
            time = self._spread(time)
            self._note_stretches(time)
        return replace(trace, time=time, problem=self._fault or self._restart())

    def _steps(self, stage: str, time: FloatArray) -> FloatArray:
        """(row,): each time less the one before it, or the usual step for the file's first."""
        before, self._before[stage] = self._before.get(stage, time[0] - self._usual), time[-1]
        return np.diff(time, prepend=before)

    def _in_seconds(self, trace: Trace, time: FloatArray) -> tuple[Trace, FloatArray]:
        if trace.seconds_assumed and not self._hints.time_unit and not self._rows:
            fine = np.ptp(time) and np.median(np.abs(np.diff(time))) < _SERIAL_STEP
            self._serial = serial_epoch(float(time[0])) if fine else None
        if self._serial:
            trace = replace(trace, seconds_assumed=False, local="each")
            time = from_serial(time, self._serial)
        elif trace.seconds_assumed and (
            unit := self._hints.time_unit or ("ns" if time[0] >= _FIRST_UNIX_NANOSECOND else None)
        ):
            trace, time = replace(trace, seconds_assumed=False), time / PER_SECOND[unit]
        if (largest := np.abs(time).max()) > _LAST_UNIX_SECOND:
            raise BadInputError(
                f"the times reach {largest:.4g} s, which is past any date; state their unit "
                "in the header, as in 'time (ms)', or with --time-unit ms, us or ns"
            )
        return trace, time

    def _unwrapped(self, time: FloatArray) -> FloatArray:
        """A wrap is a step back by a whole period, less about one step."""
        steps = self._steps("wraps", time) * np.sign(self._usual)
        if self._period is None:
            left = steps.min() + _PERIODS
            near = (left > 0) & (left <= _NEAR_STEPS * abs(self._usual))
            fits = near & (_NEAR_STEPS * left < _PERIODS) & (np.ptp(time) < _PERIODS)
            fits &= np.abs(time).max() < _PERIODS
            self._period = float(_PERIODS[fits][0]) if fits.any() else None
        if self._period is None:
            return time
        # A step of under a tenth of a period, forward or back, may lie across a wrap.
        turns = np.trunc(steps / (0.9 * self._period)) * np.sign(self._usual)
        passed = self._before.get("turns", 0.0) - np.cumsum(turns)
        self._before["turns"] = passed[-1]
        return np.asarray(time + passed * self._period)

    def _in_utc(self, time: FloatArray, zone: ZoneInfo, by_start: bool) -> FloatArray:
        """Where the clocks go back, the rows' order tells the hour's first pass from its second."""
        if by_start and self._offset is not None:
            return time - self._offset
        wall = time[:1] if by_start else time
        quarters, which = np.unique(wall // _QUARTER_HOUR, return_inverse=True)
        offset, second = np.array([_offsets(zone, each) for each in quarters])[which].T
        if len(skipped := wall[offset < second]):
            self._fault = (
                f"its time {clock_time(skipped[0])[:19]} never came in {zone.key}; if the logger "
                "keeps no summer time, give a fixed `timezone`, such as Etc/GMT-1 for UTC+1"
            )
        steps, near = self._steps("zone", wall), _NEAR_STEPS * max(abs(self._usual), 1.0)
        edges = np.flatnonzero(np.diff(offset > second, prepend=False, append=False))
        for first, last in edges.reshape(-1, 2).tolist():
            half = (offset[first] - second[first]) / 2
            back = first + np.flatnonzero(steps[first:last] < max(self._usual, 0) - half)
            entered = (first or self._offset is not None) and 0 <= steps[first] <= near
            if len(back):
                first = int(back[0])
            elif entered and (first or self._offset != second[0]):
                continue
            elif not entered and not (last < len(wall) and 0 <= steps[last] <= near):
                self._fault = (
                    f"its time {clock_time(wall[first])[:19]} came twice in {zone.key}, as the "
                    "clocks went back; write the times with their offset from UTC"
                )
            offset[first:last] = second[first:last]
        self._offset = float(offset[-1])
        return np.asarray(time - offset)

    def _spread(self, time: FloatArray) -> FloatArray:
        """Rows that share a coarse stamp follow one another at the rate, none before its stamp."""
        rate = self._hints.rate
        if not rate or self._usual:
            return time
        steps = self._steps("stamps", time)
        ticks = np.flatnonzero(steps)
        if not self._rows and len(ticks) > 1:
            rows = np.median(np.diff(ticks) / steps[ticks[1:]])
            self._coarse = bool(abs(rows / rate - 1) <= _RATE_SLACK)
        if not self._coarse or steps.min() < 0:
            return time  # rows that share a time are refused later, unless they are the same
        tick = steps[ticks].min(initial=np.inf)
        counted = np.arange(len(time)) / rate
        lead = time - counted
        # The rows of a recording's first stamp are the last of their second.
        for start in [*([] if self._rows else [0]), *ticks[steps[ticks] > 1.5 * tick]]:
            later = ticks[ticks.searchsorted(start, "right") :][:1]
            if len(later) and steps[later[0]] <= 1.5 * tick:
                lead[start] = max(lead[start], lead[later[0]])
        lead[0] = max(lead[0], self._before.get("spread", -np.inf) + 1 / rate)
        spread = counted + np.maximum.accumulate(lead)
        self._before["spread"] = spread[-1]
        if (spread - time).max() > 3 * tick:
            self._fault = f"it has more rows than its times allow at {rate:g} Hz; check the rate"
        return np.asarray(spread)

    def _note_stretches(self, time: FloatArray) -> None:
        order = np.argsort(time, kind="stable")
        ordered, rows = time[order], self._rows + order
        starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > self._seam(ordered))
        found = zip(
            ordered[starts].tolist(),
            ordered[np.append(starts[1:], len(time)) - 1].tolist(),
            np.minimum.reduceat(rows, starts).tolist(),
            np.maximum.reduceat(rows, starts).tolist(),
            strict=True,
        )
        self._rows += len(time)
        pieces = [*self._stretches, *(_Stretch(*each) for each in found)]
        self._stretches = []
        for piece in sorted(pieces, key=lambda piece: piece.first):
            last = self._stretches[-1] if self._stretches else None
            if last and piece.first - last.last <= self._seam(np.array(piece.first)):
                last.last = max(last.last, piece.last)
                last.top, last.bottom = min(last.top, piece.top), max(last.bottom, piece.bottom)
            else:
                self._stretches.append(piece)

    def _seam(self, before: FloatArray) -> FloatArray:
        """s: the widest gap before each of these times across which rows may be misplaced."""
        counter = max(_COUNTER_SEAM, _NEAR_STEPS * abs(self._usual))
        dated = (before >= FIRST_CALENDAR_TIME) & (not self._origin)
        return np.where(dated, _CALENDAR_SEAM, counter)

    def _restart(self) -> str | None:
        """Rows of a later time that all come before those of an earlier one, with a gap between."""
        runs = [run for run in self._stretches if run.bottom - run.top + 1 >= _FEWEST_RESTARTED]
        for earlier, later in pairwise(runs):
            if later.bottom < earlier.top if self._usual >= 0 else earlier.bottom < later.top:
                return (
                    f"its clock restarts at sample {max(earlier.top, later.top) + 1}, from "
                    f"{clock_time(later.last)} to {clock_time(earlier.first)}, so the time between "
                    "is not known; split the file there"
                )
        return None


def _offsets(zone: ZoneInfo, quarter: float) -> list[float]:
    """s ahead of UTC at a time on the wall, on its first and its second pass."""
    wall = datetime(1970, 1, 1) + timedelta(seconds=quarter * _QUARTER_HOUR)
    return [(zone.utcoffset(wall.replace(fold=n)) or timedelta()).total_seconds() for n in (0, 1)]
