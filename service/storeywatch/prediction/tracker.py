"""Advances every channel's CSNN as samples arrive, and goes back when late ones do.

A channel keeps a snapshot after each advance. One that no sample within `lateness` can alter is
final, and is what a checkpoint holds. The later ones are provisional.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec import Struct

from storeywatch.domain.frames import Frame
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Series
from storeywatch.ingest.alignment import MAX_GAP, align
from storeywatch.ingest.buffer import Buffer
from storeywatch.ingest.timeline import Timeline
from storeywatch.prediction.predictors import Prediction, Predictor
from storeywatch_models.signals.arrays import FloatArray

_LONGEST_LAG = 30.0
"""s by which an input may lag behind `lateness`, and still have predictions made again with it."""
_BACKLOG = 5.0
"""s of final samples in one advance, from which they get a snapshot of their own."""


class Snapshot(Struct, array_like=True, frozen=True):
    cursor: float
    """The time of the last sample predicted."""
    horizon: float
    """An input sample up to this time would change the state."""
    state: bytes


@dataclass(frozen=True)
class Advance:
    channel: str
    time: FloatArray
    prediction: Prediction


class _Grid:
    """The inputs at one set of sample times, shared by all channels that have those times."""

    def __init__(self, time: FloatArray, buffer: Buffer) -> None:
        self.time, self._buffer = time, buffer
        self._first, self.cursor = float(time[0]), float(time[-1])
        self.columns: dict[str, FloatArray] = {}
        self._horizons: dict[str, float] = {}
        """Of the inputs whose times differ from these."""

    def inputs(self, names: Sequence[str]) -> tuple[FloatArray, float]:
        """(sample, input), and the time up to which a new input sample would change them."""
        for name in names:
            if name not in self.columns:
                span = self._first - 2 * MAX_GAP, self.cursor + 2 * MAX_GAP
                series = self._buffer.covering(name, *span)
                self.columns[name] = align(series, self.time)
                self._horizons[name] = max(self.cursor, _horizon(series, self.cursor))
        horizon = max([self._horizons.get(name, self.cursor) for name in names])
        return np.array([self.columns[name] for name in names]).T, horizon


class Tracker:
    def __init__(
        self, predictors: Sequence[Predictor], saved: Mapping[str, Snapshot], start: float
    ) -> None:
        """Channels with no usable `saved` snapshot begin at rest, after the sample time `start`."""
        self._predictors = predictors
        self._history: dict[str, list[Snapshot]] = {}
        for predictor in predictors:
            kept = saved.get(predictor.channel, Snapshot(start, start, b""))
            state = predictor.resumed(np.frombuffer(kept.state)).tobytes()
            self._history[predictor.channel] = [Snapshot(kept.cursor, kept.horizon, state)]
        self._behind = set(self._history)
        """Channels whose snapshot may be older than samples that were already read."""
        self.is_waiting = bool(predictors)
        """Whether a channel may have samples that wait for those of an input."""
        self._newest = {name: -math.inf for p in predictors for name in (p.channel, *p.inputs)}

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
        newest = self._newest = {name: timeline.newest(name) for name in self._newest}
        self.is_waiting, given_up = not stopped, math.inf if stopped else final
        awaited = {name: time if time >= given_up else math.inf for name, time in newest.items()}
        earliest = {name: changed.get(name, math.inf) for name in newest}
        grids: dict[bytes, _Grid] = {}
        due, settled = [], final - 2 * MAX_GAP
        for predictor in self._predictors:
            channel, inputs = predictor.channel, predictor.inputs
            own_change, input_change = earliest[channel], min(map(earliest.__getitem__, inputs))
            history = self._history[channel]
            while len(history) > 1 and (
                own_change <= history[-1].cursor or input_change <= history[-1].horizon
            ):
                history.pop()
                self._behind.add(channel)
            start = math.nextafter(history[-1].cursor, math.inf)
            if channel not in self._behind:
                start = max(start, min(own_change, input_change, final) - _LONGEST_LAG)
            known = min(map(awaited.__getitem__, inputs)) + SAME_SAMPLE_SECONDS
            end = math.nextafter(min(known, newest[channel]), math.inf)
            if start >= end or newest[channel] == -math.inf:
                continue
            self._behind.discard(channel)
            # A backlog is cut where it turns final, or none of it could settle.
            backlog = start < settled - _BACKLOG and all(newest[n] >= final for n in inputs)
            cuts = (start, settled, end) if backlog else (start, end)
            series = buffer.covering(channel, start, end)
            for first, last in pairwise(cuts):
                if not len(measured := series.between(first, min(last, end))):
                    continue
                key = measured.time.tobytes()
                grid = grids.get(key) or grids.setdefault(key, _Grid(measured.time, buffer))
                grid.columns[channel] = measured.values
                due.append((predictor, grid))
        return [self._step(predictor, grid) for predictor, grid in due]

    def _step(self, predictor: Predictor, grid: _Grid) -> Advance:
        inputs, horizon = grid.inputs(predictor.inputs)
        history = self._history[predictor.channel]
        state = np.frombuffer(history[-1].state).copy()
        prediction = predictor.advance(state, grid.time, inputs, grid.columns[predictor.channel])
        history.append(Snapshot(grid.cursor, horizon, state.tobytes()))
        return Advance(predictor.channel, grid.time, prediction)

    def settle(self, final: float) -> dict[str, Snapshot]:
        """The last snapshots that no sample from `final` on, nor a lagging input, can change."""
        lagging = {
            name: at for name, at in self._newest.items() if final - _LONGEST_LAG < at < final
        }
        for predictor in self._predictors:
            history, limit = self._history[predictor.channel], final
            if lagging:
                limit = min(lagging.get(name, final) for name in predictor.inputs)
            while len(history) > 1 and history[1].horizon < limit:
                del history[0]
        return {name: history[0] for name, history in self._history.items()}

    @property
    def needed_since(self) -> float:
        """The earliest sample time that a recomputation would read."""
        cursors = [history[0].cursor for history in self._history.values() if len(history) > 1]
        return min(cursors, default=math.inf) - 2 * MAX_GAP


def _horizon(inputs: Series, cursor: float) -> float:
    following = int(inputs.time.searchsorted(cursor - SAME_SAMPLE_SECONDS))
    bracket = float(inputs.time[following]) if following < len(inputs) else math.inf
    return min(bracket, cursor + MAX_GAP)


def residual_frames(advances: Sequence[Advance]) -> list[Frame]:
    """One frame for each set of channels that share their times."""
    groups: dict[bytes, list[Advance]] = {}
    for advance in advances:
        groups.setdefault(advance.time.tobytes(), []).append(advance)
    return [
        Frame(
            group[0].time,
            tuple(advance.channel for advance in group),
            np.array([advance.prediction.residual for advance in group]),
        )
        for group in groups.values()
    ]
