"""Everything that is known of one structure's stream, and the checkpoint that restores it."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec import Struct

from storeywatch.alerts.rules import AlertRules, Change, Memory
from storeywatch.assessment.assess import LOOKBACK
from storeywatch.assessment.windows import Windows
from storeywatch.domain.alert import Alert
from storeywatch.domain.frames import Frame
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.domain.record import NO_SAMPLES, Record, Series, si_factor, to_si
from storeywatch.domain.structure import Structure
from storeywatch.events.trigger import CONTEXT, Trigger, strong_seconds, watched
from storeywatch.ingest.buffer import Buffer
from storeywatch.ingest.timeline import FAILING, Timeline
from storeywatch.prediction.predictors import Predictor, Status
from storeywatch.prediction.tracker import Advance, Snapshot, Tracker, residual_frames

log = logging.getLogger(__name__)

_BUFFER_MARGIN = 3.0
"""s kept in memory before the final time, since the last final snapshot lies a frame earlier."""
_EVENT_WAIT = 2.0
"""s. An event is not kept waiting for all of `lateness`: late samples revise it."""
_BACKFILL_HOLD = 120.0
"""Wall s for which old samples outlive `retention`, while the rest of their backfill comes."""
_MOST_SPANS = 16
"""Trimmed at once; later ones wait their turn."""

ReadSamples = Callable[[str, float, float, int], Record]
"""A channel's samples in [start, end) as sent, from the blocks up to a number."""


class Reading(Struct, array_like=True):
    """A channel's running residual at its last predicted sample."""

    level: float
    threshold: float
    status: int


class Checkpoint(Struct):
    block: int = 0
    """The number of the last block of samples read."""
    residual_block: int = 0
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    windows: Windows = msgspec.field(default_factory=Windows)
    trigger: Trigger = msgspec.field(default_factory=Trigger)
    alerts: Memory = msgspec.field(default_factory=Memory)
    baseline: str | None = None
    snapshots: dict[str, Snapshot] = {}
    readings: dict[str, Reading] = {}
    held: dict[int, float] = {}
    """Minutes of sample time that backfill reached, and when, by the wall clock."""

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes | None) -> "Checkpoint":
        """A damaged checkpoint costs a warm-up. Refusing it would leave a building unwatched."""
        try:
            return msgspec.msgpack.decode(data, type=Checkpoint) if data else Checkpoint()
        except msgspec.DecodeError:
            log.exception("a checkpoint is damaged; starting afresh")
            return Checkpoint()


@dataclass
class Output:
    """To be committed together with the checkpoint."""

    residuals: list[tuple[int, Frame]] = field(default_factory=list)
    jobs: list[WindowJob | EventJob] = field(default_factory=list)
    alerts: list[Change] = field(default_factory=list)
    absorbed_events: list[str] = field(default_factory=list)
    resets: int = 0

    def __bool__(self) -> bool:
        return bool(self.residuals or self.jobs or self.alerts or self.absorbed_events)


class Watch:
    def __init__(
        self,
        structure: Structure,
        baseline: tuple[str, Sequence[Predictor]] | None,
        checkpoint: Checkpoint,
        firing: Iterable[Alert],
        read: ReadSamples,
        now: float,
    ) -> None:
        self.state = checkpoint
        self.rules = AlertRules(structure, checkpoint.alerts, firing)
        self._read = read
        self._since = now
        self._output = Output()
        self.configure(structure, baseline)

    def configure(
        self, structure: Structure, baseline: tuple[str, Sequence[Predictor]] | None
    ) -> None:
        """`baseline` is the id and the CSNNs of the one in use."""
        state = self.state
        self.structure = self.rules.structure = structure
        self._channels = {channel.name: channel for channel in structure.channels}
        self._motion = [channel.name for channel in structure.motion_channels or structure.channels]
        heard = state.timeline.channels
        state.timeline.channels = {name: heard[name] for name in heard if name in self._channels}
        id, predictors = baseline or (None, ())
        if id != state.baseline:
            state.baseline, state.snapshots, state.readings = id, {}, {}
            self.rules.rebased()
        self._tracker = Tracker(predictors, state.snapshots, self._final)
        self._buffer = Buffer({name: each.newest for name, each in heard.items()}, self._load)

    @property
    def _final(self) -> float:
        """Samples before this time are backfill, unless their channel has none later."""
        return self.state.timeline.clock - self.structure.monitor.lateness

    def _load(self, name: str, start: float, end: float) -> Series:
        record = to_si(self.structure, self._read(name, start, end, self.state.block))
        return record.channels.get(name, NO_SAMPLES)

    def take(self, blocks: Sequence[tuple[int, Frame, float]], now: float) -> None:
        """New blocks in order of arrival: each its number, samples and wall time of arrival."""
        state, final = self.state, self._final
        changed: dict[str, float] = {}
        spans: dict[str, list[tuple[float, float]]] = {}
        for number, frame, arrived in blocks:
            state.block = number
            first, last = float(frame.time[0]), float(frame.time[-1])
            live, moving = [], False
            for name, series in frame.series():
                if channel := self._channels.get(name):
                    moving |= channel.is_motion
                    usable = min(final, state.timeline.newest(name))
                    if (end := float(series.time[-1])) >= usable:
                        live.append((channel, end))
                        fresh = float(series.time[series.time.searchsorted(usable)])
                        changed[name] = min(changed.get(name, math.inf), fresh)
                    values = series.values * si_factor(channel, series.time)
                    self._buffer.add(name, Series(series.time, values))
                    spans.setdefault(name, []).append((first, last))
            if live and moving:
                state.timeline.arrive(arrived)
            for channel, end in live:
                state.timeline.hear(channel, end, self.structure.monitor, now)
            state.timeline.advance(self._motion, arrived)
            if moving:
                state.windows.add(frame.time, self.structure.monitor, now)
                if first < final:
                    state.held[math.floor(first / 60)] = now
        self._look_for_shaking(spans, now)
        self._note(self._tracker.advance(changed, self._buffer, state.timeline))
        state.snapshots = self._tracker.settle(self._final)
        self._buffer.prune(self._final - _BUFFER_MARGIN)

    def _look_for_shaking(self, spans: dict[str, list[tuple[float, float]]], now: float) -> None:
        trigger, faults = self.state.trigger, self.state.alerts.faults
        faulty = [name for name, kind in faults.items() if kind in ("noise", "gain")]
        strong = []
        for name, arrived in spans.items():
            if watched(channel := self._channels[name], faulty):
                start = math.floor(min(first for first, _ in arrived))
                end = math.floor(max(last for _, last in arrived)) + 1
                series = self._buffer.held(name).between(start, end)
                strong += [
                    (s, name) for s in strong_seconds(channel, series, self.structure.monitor)
                ]
        for second, name in sorted(strong):
            self._output.absorbed_events += trigger.add(second, self._channels[name])
        for first, last in {span for arrived in spans.values() for span in arrived}:
            trigger.touch(first, last, now)

    def _note(self, advances: Sequence[Advance]) -> None:
        exceeded = {}
        for advance in advances:
            found = advance.prediction
            self._output.resets += found.resets
            reading = Reading(float(found.level), float(found.threshold), int(found.status[-1]))
            self.state.readings[advance.channel] = reading
            if np.count_nonzero(over := found.status == int(Status.EXCEEDED)):
                times = advance.time[over]
                exceeded[advance.channel] = float(times[0]), float(times[-1])
        self.rules.exceeded(exceeded, self.state.baseline)
        for frame in residual_frames(advances):
            self.state.residual_block += 1
            self._output.residuals.append((self.state.residual_block, frame))

    def step(self, now: float, *, caught_up: bool) -> Output:
        """What has come due, and all that `take` and the rules produced since the last step.

        The wall clock counts only when `caught_up`, since samples may be waiting unread.
        """
        state, monitor = self.state, self.structure.monitor
        timeline = state.timeline
        listened = now - self._since >= timeline.settling(monitor)  # senders outwait our restart
        stopped = caught_up and listened and timeline.has_stopped(monitor, now)
        if stopped:
            timeline.advance(self._motion, now, wait_for_unheard=False)
        settled = now - timeline.settling(monitor) if caught_up else -math.inf
        for window in state.windows.due(monitor, timeline.clock, stopped, settled):
            shaking = state.trigger.overlaps(window.start, window.end)
            since = window.end - self._lookback
            flags = window.closing, window.backfill, shaking
            self._output.jobs.append(WindowJob(since, window.start, window.end, now, *flags))
        reached = timeline.clock - min(monitor.lateness, _EVENT_WAIT)
        self._output.jobs += state.trigger.due(reached, timeline.clock, stopped, settled)
        self.rules.passed(timeline.clock)
        if caught_up:
            self._listen(now)
        output, self._output = self._output, Output()
        output.alerts = self.rules.drain()
        return output

    def _listen(self, now: float) -> None:
        """Channels that fail together join one alert together, and leave it only once heard."""
        timeline, known = self.state.timeline, self.rules.silenced_channels
        silent = timeline.silent(self.structure, now, self._since, 1.0)
        if silent or known:
            failing = timeline.silent(self.structure, now, self._since, FAILING)
            staying = [name for name in known if not timeline.is_live(self.structure, name, now)]
            names = {*staying, *(failing if set(silent) - set(known) else silent)}
            listed = [name for name in self._channels if name in names]
            self.rules.silent(listed, now, [n for n in listed if timeline.lagging_since(n)])

    @property
    def _lookback(self) -> float:
        monitor = self.structure.monitor
        return max(monitor.window, min(LOOKBACK, monitor.retention))

    def expire(self, now: float, extra: float = 0.0) -> list[tuple[float, float]]:
        """The spans of sample time that may go, `extra` s sooner than `retention` says.

        Old samples that are still needed hold back only their neighbours: a node whose clock is
        years behind sends backfill for ever.
        """
        state, monitor = self.state, self.structure.monitor
        state.held = {at: wall for at, wall in state.held.items() if now - wall < _BACKFILL_HOLD}
        cutoff = min(
            state.timeline.clock - monitor.retention + extra,
            state.timeline.clock - self._lookback,
            state.trigger.needed_since,
            self._tracker.needed_since,
            self._final - _BUFFER_MARGIN,
        )
        spans, start = [], -math.inf
        for needed in sorted([*state.windows.pending, *(60.0 * at for at in state.held)]):
            spans.append((start, min(needed - self._lookback, cutoff)))
            start = needed + 60 + CONTEXT
        spans = [span for span in (*spans, (start, cutoff)) if span[0] < span[1]][:_MOST_SPANS]
        if spans:
            state.windows.forget(spans[0][1])
            state.trigger.forget(spans[0][1])
        return spans
