"""Advances a building's CSNNs as samples arrive, and goes back when late ones do.

The states of all channels are one table, and channels that share their times advance in one call.
The rows that each call leaves are kept. Those that no sample within `lateness` can alter are
settled, and are what a checkpoint holds.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from storeywatch.domain.frames import Frame
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import NO_SAMPLES, Series
from storeywatch.ingest.alignment import MAX_GAP, align
from storeywatch.ingest.buffer import Buffer, Tracks
from storeywatch.ingest.timeline import Timeline
from storeywatch.prediction.predictors import Predictor
from storeywatch_models.csnn.bank import Bank
from storeywatch_models.signals.arrays import FloatArray, IntArray

_LONGEST_LAG = 30.0
"""s by which an input may lag behind `lateness`, and still have predictions made again with it."""
_BACKLOG = 5.0
"""s of final samples in one advance, from which they get a snapshot of their own."""
_CATCH_UP_STEP = 30.0
"""s of stored samples that are caught up in one advance, so that other buildings do not wait."""
_MARGIN = 2 * MAX_GAP
"""s either side of some samples, within which those of an input may bear on them."""
_CURSOR, _HORIZON = -2, -1
"""The columns that follow the states in the table. They are as in `Snapshot`."""


class Snapshot(Struct, array_like=True, frozen=True):
    cursor: float
    """The time of the last sample predicted."""
    horizon: float
    """An input sample up to this time would change the state."""
    state: bytes


class Advance(NamedTuple):
    residuals: Frame
    summaries: list[list[float]]
    """For each of its channels, as `Bank.advance` gives them."""


class _Step(NamedTuple):
    """Some predictors' rows of the table, after they had advanced to `cursor`."""

    cursor: float
    members: IntArray
    rows: FloatArray


@dataclass
class _Grid:
    """Predictors whose channels have these times, and the samples around them."""

    frame: Frame
    tracks: Tracks
    members: list[int] = field(default_factory=list)


class Tracker:
    def __init__(
        self,
        predictors: Sequence[Predictor],
        saved: Mapping[str, Snapshot],
        start: float,
        final: float,
    ) -> None:
        """Channels with no usable `saved` snapshot begin at rest, after the sample time `start`."""
        self._predicted = [predictor.channel for predictor in predictors]
        names = dict.fromkeys(name for p in predictors for name in (p.channel, *p.inputs))
        self._places = {name: place for place, name in enumerate(names)}
        wiring = [[self._places[name] for name in (p.channel, *p.inputs)] for p in predictors]
        self._bank = Bank([predictor.networks for predictor in predictors], wiring)
        self._reads = [{p.channel, *p.inputs} for p in predictors]
        most = max(map(len, wiring), default=2)
        places = np.array([row + row[-1:] * (most - len(row)) for row in wiring], np.int64)
        self._own, self._inputs = places.reshape(-1, most)[:, 0], places.reshape(-1, most)[:, 1:]
        self._settled = np.zeros((len(predictors), max(self._bank.sizes, default=0) + 2))
        for row, name, size in zip(self._settled, self._predicted, self._bank.sizes, strict=True):
            kept = saved.get(name, Snapshot(start, start, b""))
            row[_CURSOR], row[_HORIZON] = kept.cursor, kept.horizon
            if len(state := np.frombuffer(kept.state)) == size:
                row[:size] = state
        self._now = self._settled.copy()
        self._steps: list[_Step] = []
        self._behind = np.ones(len(predictors), bool)
        """Channels whose snapshot may be older than samples that were already read."""
        self._backlog = 0.0
        """s before the final time at which the last advance stopped."""
        if predictors and final > -math.inf:
            usual = float(np.sort(self._now[:, _CURSOR])[len(predictors) // 2])
            self._backlog = final - max(usual, start)
        self.is_waiting = bool(predictors)
        """Whether a channel may have samples that wait for those of an input."""

    @property
    def is_catching_up(self) -> bool:
        return self._backlog > 0

    def advance(
        self,
        changed: Mapping[str, float],
        buffer: Buffer,
        timeline: Timeline,
        final: float,
        *,
        stopped: bool = False,
    ) -> list[Advance]:
        """`changed` is the time of each channel's earliest new sample.

        A channel waits for its inputs, but not for one whose newest sample is older than `final`,
        nor for any once the stream has `stopped`.
        """
        if not self._predicted:
            return []
        self._backlog -= _CATCH_UP_STEP
        self.is_waiting = not stopped or self.is_catching_up
        newest = np.array([timeline.newest(name) for name in self._places])
        earliest = np.array([changed.get(name, math.inf) for name in self._places])
        own_change, input_change = earliest[self._own], earliest[self._inputs].min(axis=1)
        self._go_back(own_change, input_change)

        awaited = np.where(newest >= (math.inf if stopped else final), newest, math.inf)
        known = awaited[self._inputs].min(axis=1) + SAME_SAMPLE_SECONDS
        through = np.minimum(known, newest[self._own])
        if self.is_catching_up:
            through = np.minimum(through, final - self._backlog)
        oldest = np.minimum(np.minimum(own_change, input_change), final) - _LONGEST_LAG
        after = np.maximum(self._now[:, _CURSOR], np.where(self._behind, -math.inf, oldest))
        if not self.is_catching_up:
            self._behind &= after >= through

        spans = defaultdict(list)
        for member, span in enumerate(zip(after.tolist(), through.tolist(), strict=True)):
            if span[0] < span[1]:
                spans[span].append(member)
        grids = [
            grid
            for span, members in spans.items()
            for grid in self._grids(members, *span, buffer, newest, final)
        ]
        advances = [self._step(grid) for grid in grids]
        self._settle(newest, final)
        return advances

    def _go_back(self, own_change: FloatArray, input_change: FloatArray) -> None:
        """Undoes the steps that new samples alter. Each argument is (predictor,), a sample time."""

        def altered(members: IntArray | slice, rows: FloatArray) -> np.ndarray:
            own = own_change[members] <= rows[:, _CURSOR]
            return np.asarray(own | (input_change[members] <= rows[:, _HORIZON]))

        if not altered(slice(None), self._now).any():
            return
        self._now, steps, self._steps = self._settled.copy(), self._steps, []
        for cursor, members, rows in steps:
            undone = altered(members, rows)
            self._behind[members[undone]] = True
            if not undone.all():
                self._steps.append(kept := _Step(cursor, members[~undone], rows[~undone]))
                self._now[kept.members] = kept.rows

    def _grids(
        self,
        members: list[int],
        after: float,
        through: float,
        buffer: Buffer,
        newest: FloatArray,
        final: float,
    ) -> Iterator[_Grid]:
        """What these predictors have to take in (after, through], in order."""
        start, end = math.nextafter(after, math.inf), math.nextafter(through, math.inf)
        tracks, settled = buffer.covering(start - _MARGIN, end + _MARGIN), final - _MARGIN
        # A backlog is cut where it turns final, or none of it could settle. If an input is yet to
        # come, none should.
        backlog = start < settled - _BACKLOG and (newest[self._inputs[members]] >= final).all()
        together = defaultdict(list)
        for member in members:
            if track := tracks.get(self._predicted[member]):
                together[track].append(member)
        for first, last in pairwise((start, settled, end) if backlog else (start, end)):
            grids: dict[bytes, _Grid] = {}
            for track, own in together.items():
                if len((frame := track.between(first, min(last, end))).time):
                    grids.setdefault(frame.time.tobytes(), _Grid(frame, tracks)).members += own
            yield from grids.values()

    def _step(self, grid: _Grid) -> Advance:
        frame, members = grid.frame, np.array(grid.members)
        time, cursor = frame.time, float(frame.time[-1])
        values = np.empty((len(self._places), len(time)))
        rows = [row for row, name in enumerate(frame.names) if name in self._places]
        values[[self._places[frame.names[row]] for row in rows]] = frame.values[rows]
        horizon: float | FloatArray = cursor
        if len(rows) < len(self._places):
            horizons = np.full(len(self._places), cursor)
            read = set[str]().union(*(self._reads[member] for member in grid.members))
            for name, series in _around(grid, read.difference(frame.names)):
                values[self._places[name]] = align(series, time)
                horizons[self._places[name]] = max(cursor, _horizon(series, cursor))
            horizon = horizons[self._inputs[members]].max(axis=1)
        residuals, _, summaries = self._bank.advance(members, self._now, time, values)
        self._now[members, _CURSOR], self._now[members, _HORIZON] = cursor, horizon
        self._steps.append(_Step(cursor, members, self._now[members]))
        names = tuple([self._predicted[member] for member in grid.members])
        return Advance(Frame(time, names, residuals), summaries.tolist())

    def _settle(self, newest: FloatArray, final: float) -> None:
        """Settles the steps that no sample from `final` on, nor a lagging input, can change."""
        if not any(step.cursor < final for step in self._steps):
            return
        lagging = (final - _LONGEST_LAG < newest) & (newest < final)
        limit = np.where(lagging, newest, final)[self._inputs].min(axis=1)
        steps, self._steps = self._steps, []
        for step in steps:
            if step.cursor >= final:
                self._steps.append(step)
            elif (over := step.rows[:, _HORIZON] < limit[step.members]).all():
                self._settled[step.members] = step.rows
            else:
                self._settled[step.members[over]] = step.rows[over]
                limit[step.members[~over]] = -math.inf  # their later steps wait too
                self._steps.append(_Step(step.cursor, step.members[~over], step.rows[~over]))

    def snapshots(self) -> dict[str, Snapshot]:
        """Each channel's settled state."""
        rows = zip(self._predicted, self._settled, self._bank.sizes, strict=True)
        return {
            name: Snapshot(float(row[_CURSOR]), float(row[_HORIZON]), row[:size].tobytes())
            for name, row, size in rows
        }

    @property
    def needed_since(self) -> float:
        """The earliest sample time that a recomputation would read."""
        cursors = self._settled[:, _CURSOR]
        unsettled = (cursors < self._now[:, _CURSOR]) | self.is_catching_up
        return float(cursors[unsettled].min(initial=math.inf)) - _MARGIN


def _around(grid: _Grid, names: set[str]) -> Iterator[tuple[str, Series]]:
    """Each of these channels' samples near the grid's times."""
    span, frames = (grid.frame.time[0] - _MARGIN, grid.frame.time[-1] + _MARGIN), {}
    for name in names:
        if (track := grid.tracks.get(name)) is None:
            yield name, NO_SAMPLES
            continue
        if track not in frames:
            frames[track] = track.between(*span)
        yield name, frames[track].channel(name)


def _horizon(inputs: Series, cursor: float) -> float:
    following = int(inputs.time.searchsorted(cursor - SAME_SAMPLE_SECONDS))
    bracket = float(inputs.time[following]) if following < len(inputs) else math.inf
    return min(bracket, cursor + MAX_GAP)
