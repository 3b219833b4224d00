"""Peak drift between each pair of neighbouring levels that have sensors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.domain.event import Drift, LineDrift
from storeywatch.domain.results import Side
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.events.floors import SWAY
from storeywatch.events.levels import drift_level, drift_limit
from storeywatch.events.lines import Line, Run, find_runs
from storeywatch.events.motion import EventMotion
from storeywatch.events.traces import stretches
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.drift import DriftHistory, recover_drift
from storeywatch_models.signals.permanent_set import Residual

FEWEST_CYCLES = 4
"""A stretch between gaps needs this many cycles of the first mode to tell sway from trend."""

_TOLERABLE_ERROR = 0.3
"""An error above this share of the peak drift matters if the limit lies within it."""
_ERROR_MARGIN = 1.5
"""The error is multiplied by this, as it is itself an estimate."""
_UNEVEN = 1.1
"""One edge's drift over the other's. The edges are known to about 10%, so less counts as even."""
_DISTURBED = "noise, a knock or a tilt of one sensor could have made much of that"
_MISMATCH = "its two sensors disagree in gain, sign or clock"
_FILTERED = "its sensors' filters may have made or hidden much of that"
_BACKWARDS = "it or its neighbour leans against its own shear, as when sensors are swapped"


@dataclass(frozen=True)
class LineHistory:
    line: Line
    channels: list[Channel]
    parts: list[tuple[slice, DriftHistory]]
    """One for each stretch between gaps."""
    drift: FloatArray
    """(time,), m; NaN in gaps."""
    residual: Residual | None = None

    @cached_property
    def peak_at(self) -> int:
        return int(np.nanargmax(np.abs(self.drift)))

    @property
    def peak(self) -> float:
        """m."""
        return float(abs(self.drift[self.peak_at]))

    @property
    def at_peak(self) -> tuple[slice, DriftHistory]:
        return next(part for part in self.parts if part[0].start <= self.peak_at < part[0].stop)


@dataclass(frozen=True)
class RunDrift:
    run: Run
    histories: list[LineHistory]
    """One for each of the row's `lines`."""
    row: Drift


class Sway:
    """One direction of an event."""

    def __init__(self, motion: EventMotion, direction: Direction) -> None:
        self._motion, self._direction, self._signals = motion, direction, motion.signals
        self._frequency, self._rate = motion.frequency(direction), motion.grid.rate
        other = motion.inertia[SWAY[1 - SWAY.index(direction)]]
        self._across = [self._signals.motion(other.floors.at(one)) for one in other.levels[:1]]

    def drifts(self) -> list[RunDrift]:
        """Bottom to top."""
        runs = find_runs(self._motion.floors, self._direction, self._rate, self._frequency)
        traced = [
            [found for line in run.lines if (found := self._trace(run, line))] for run in runs
        ]
        backwards = [
            any(history.backwards for line in lines for _, history in line.parts)
            for lines in traced
        ]
        return [
            self._run_drift(run, lines, any(backwards[max(0, place - 1) : place + 2]))
            for place, (run, lines) in enumerate(zip(runs, traced, strict=True))
            if lines
        ]

    def _trace(self, run: Run, line: Line) -> LineHistory | None:
        difference, channels = self._signals.motion(line.drift), self._signals.used(line.drift)
        direct = all(channel.quantity == "displacement" for channel in channels)
        parts, drift = [], np.full(len(difference), np.nan)
        for span in stretches(difference):
            if direct:
                parts.append((span, self._measured(difference, span)))
            elif (span.stop - span.start) / self._rate * self._frequency >= FEWEST_CYCLES:
                parts.append((span, self._recovered(run, line, difference[span], span)))
        for span, history in parts:
            drift[span] = history.drift
        return LineHistory(line, channels, parts, drift) if parts else None

    def _measured(self, difference: FloatArray, span: slice) -> DriftHistory:
        """From where the storey stood before the shaking, so that a permanent lean counts."""
        known = np.isfinite(difference)
        before = difference[known & (self._motion.grid.time < self._motion.shaking.onset)]
        rest = np.median(before if len(before) else difference[known])
        return DriftHistory(difference[span] - rest)

    def _recovered(self, run: Run, line: Line, difference: FloatArray, span: slice) -> DriftHistory:
        absolute = not (run.lower.relative or run.upper.relative)
        inertia = self._motion.inertia[self._direction]
        return recover_drift(
            difference,
            self._rate,
            self._frequency,
            lower=self._signals.motion(line.lower)[span] if absolute else None,
            carried=inertia.carried(run.upper.number, line.position, span),
            across=next((one[span] for one in self._across if np.isfinite(one[span]).all()), None),
        )

    def _filtered(self, line: LineHistory) -> str | None:
        doubt = self._motion.doubts.get(self._direction)
        return _FILTERED if doubt and any(c.name in doubt.channels for c in line.channels) else None

    def _run_drift(self, run: Run, lines: list[LineHistory], backwards: bool) -> RunDrift:
        structure, shaking = self._motion.structure, self._motion.shaking
        height, limit = height_of(structure, run.storeys), drift_limit(structure, run.storeys)
        doubts = [self._filtered(line) or _doubt(line, limit * height, backwards) for line in lines]
        believed = [line for line, doubt in zip(lines, doubts, strict=True) if not doubt]
        whole = len(lines) == len(run.lines) and not (shaking.missed_start or shaking.missed_end)
        whole = whole and not any(self._signals.missed(line.drift) for line in lines)
        # One line that is surely over the limit settles it, whatever is wrong with another.
        if any(line.peak > limit * height for line in believed):
            lines, doubts = believed, []
        greatest = max(lines, key=lambda line: line.peak)
        row = Drift(
            storeys=run.storeys,
            direction=self._direction,
            peak_ratio=greatest.peak / height,
            time=float(self._motion.grid.time[greatest.peak_at]),
            limit=limit,
            complete=whole,
            doubt=next(filter(None, doubts), None),
            corner=greatest.at_peak[1].corner,
            channels=list({channel.name: None for line in lines for channel in line.channels}),
            at_least=not whole or run.partial or len(lines) < len(run.lines),
            estimated=run.interpolated,
            stand_ins=[
                channel.name
                for channel in structure.motion_channels
                if channel.direction == self._direction and channel.level in run.storeys[:-1]
            ],
            lines=[
                LineDrift(
                    peak_ratio=one.peak / height,
                    position=one.line.position,
                    edge=one.line.edge,
                    channels=[channel.name for channel in one.channels],
                )
                for one in lines
            ],
        )
        return RunDrift(run, lines, rated(structure, row))


def height_of(structure: Structure, storeys: list[int]) -> float:
    return sum(structure.storeys[number - 1].height for number in storeys)


def rated(structure: Structure, row: Drift) -> Drift:
    """`row` with what follows from its figures: its level, its side, and whether it is over."""
    level = drift_level(structure, row.storeys, row.peak_ratio)
    fields = {
        "exceeded": row.peak_ratio > row.limit and not row.doubt,
        "level": level if not row.doubt and (row.complete or level != "none") else None,
        "side": side_of({line.edge: line.peak_ratio for line in row.lines}),
        "isolator": any(structure.storeys[number - 1].isolator for number in row.storeys),
    }
    return row.model_copy(update=fields)


def side_of(peaks: dict[Side | None, float]) -> Side | None:
    """The edge that drifted more, if both are among the lines' `peaks` and they differ."""
    edges = {edge: peak for edge, peak in peaks.items() if edge}
    if len(edges) < 2 or max(edges.values()) <= _UNEVEN * min(edges.values()):
        return None
    return "high" if edges["high"] > edges["low"] else "low"


def _doubt(line: LineHistory, limit: float, backwards: bool) -> str | None:
    """Why the true peak may lie on the other side of the `limit`, m."""
    if any(history.mismatched for _, history in line.parts):
        return _MISMATCH
    if backwards:
        return _BACKWARDS
    peak, (_, history) = line.peak, line.at_peak
    near_limit = abs(peak - limit) < _ERROR_MARGIN * history.error
    if near_limit and history.error > _TOLERABLE_ERROR * peak:
        return _DISTURBED
    return None
