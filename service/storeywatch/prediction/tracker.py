"""Advances every channel's CSNN as samples arrive, and goes back when late ones do.

A channel keeps a snapshot after each advance. One that no sample within `lateness` can alter is
final, and is what a checkpoint holds. The later ones are provisional.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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

_REACH = 30.0
"""s before a returning input from which its responses are read; they had no input before."""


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


class Tracker:
    def __init__(
        self, predictors: Sequence[Predictor], saved: Mapping[str, Snapshot], start: float
    ) -> None:
        """Channels with no `saved` snapshot begin at rest, after the sample time `start`."""
        self._predictors = predictors
        self._history = {
            p.channel: [saved.get(p.channel) or Snapshot(start, start, p.start().tobytes())]
            for p in predictors
        }
        self._behind = set(self._history)
        """Channels whose snapshot may be older than samples that were already read."""

    def advance(
        self, changed: Mapping[str, float], buffer: Buffer, timeline: Timeline
    ) -> list[Advance]:
        """`changed` is the time of each channel's earliest new sample."""
        advances = []
        for predictor in self._predictors:
            own = changed.get(predictor.channel, math.inf)
            fed = min(changed.get(name, math.inf) for name in predictor.inputs)
            if min(own, fed) == math.inf:
                continue
            history = self._history[predictor.channel]
            while len(history) > 1 and (own <= history[-1].cursor or fed <= history[-1].horizon):
                history.pop()
                self._behind.add(predictor.channel)
            start = math.nextafter(history[-1].cursor, math.inf)
            if predictor.channel not in self._behind:
                start = max(start, min(own, fed) - _REACH)
            self._behind.discard(predictor.channel)
            known = min(timeline.newest(name) for name in predictor.inputs) + SAME_SAMPLE_SECONDS
            end = math.nextafter(min(known, timeline.newest(predictor.channel)), math.inf)
            if start < end and (advance := self._step(predictor, buffer, start, end)):
                advances.append(advance)
        return advances

    def _step(
        self, predictor: Predictor, buffer: Buffer, start: float, end: float
    ) -> Advance | None:
        measured = buffer.covering(predictor.channel, start, end).between(start, end)
        if not len(measured):
            return None
        first, cursor = float(measured.time[0]), float(measured.time[-1])
        inputs = np.empty((len(measured), len(predictor.inputs)))
        horizon = cursor
        for column, name in enumerate(predictor.inputs):
            series = buffer.covering(name, first - 2 * MAX_GAP, cursor + 2 * MAX_GAP)
            inputs[:, column] = align(series, measured.time)
            horizon = max(horizon, _horizon(series, cursor))
        history = self._history[predictor.channel]
        state = np.frombuffer(history[-1].state).copy()
        prediction = predictor.advance(state, measured.time, inputs, measured.values)
        history.append(Snapshot(cursor, horizon, state.tobytes()))
        return Advance(predictor.channel, measured.time, prediction)

    def settle(self, final: float) -> dict[str, Snapshot]:
        """The last snapshots that no sample at `final` or later can change."""
        for history in self._history.values():
            while len(history) > 1 and history[1].horizon < final:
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
