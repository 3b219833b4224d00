"""Follows one structure's stream: predicts it, asks for analyses, and runs its alert rules."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from storeywatch.alerts.engine import Rules
from storeywatch.alerts.incidents import Change, Incidents
from storeywatch.alerts.rule import Site
from storeywatch.assessment.assess import LOOKBACK
from storeywatch.assessment.sensors.waveform import implausible
from storeywatch.domain.alert import Alert, Remark
from storeywatch.domain.event import Event
from storeywatch.domain.frames import Frame, join_series
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.domain.record import NO_SAMPLES, Record, Series, scaled
from storeywatch.domain.results import Assessment
from storeywatch.domain.structure import Structure
from storeywatch.events.shaking import strong_seconds
from storeywatch.events.trigger import CONTEXT
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch.ingest.arrivals import Block, Conversion, joined
from storeywatch.ingest.buffer import Buffer
from storeywatch.ingest.clocks import Run
from storeywatch.ingest.live import Live, Misscaled, Reading
from storeywatch.prediction.predictors import Predictor
from storeywatch.prediction.tracker import Advance, Tracker
from storeywatch.store.blocks import BLOCK_SECONDS
from storeywatch.workers.checkpoint import Checkpoint
from storeywatch_models.evidence.blocks import LEAD_IN

_BUFFER_MARGIN = 3.0
"""s kept in memory before the final time, since the last final snapshot lies a frame earlier."""
_EVENT_WAIT = 2.0
"""s. An event is not kept waiting for all of `lateness`: late samples revise it."""
_BACKFILL_HOLD = 120.0
"""Wall s for which old samples outlive `retention`, while the rest of their backfill comes."""
_LONGEST_CATCH_UP = 600.0
"""s of stored samples that are predicted when CSNNs come late, as those of a design do."""
_MOST_SPANS = 16
"""The most spans that one trim drops. The next trim takes the rest."""
_SPLICED = "A clock went back during the shaking, so part of the record is missing or misplaced."

ReadSamples = Callable[[float, float, int], Record]
"""The samples in [start, end) as sent, from the blocks up to a number."""


@dataclass
class Output:
    """The results of one step, which are committed together with the checkpoint."""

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
        restored: tuple[Checkpoint, Live],
        firing: Iterable[Alert],
        read: ReadSamples,
        now: float,
    ) -> None:
        self.state, self.live = restored
        incidents = Incidents(structure.id, firing)
        self.site = Site(structure, self.live, incidents, now, since=now)
        self.rules = Rules(self.site, self.state.rules)
        self._read = read
        self._output = Output()
        self._configure(structure, baseline)

    def configure(
        self, structure: Structure, baseline: tuple[str, Sequence[Predictor]] | None
    ) -> None:
        """`baseline` is the id and the CSNNs of the one in use."""
        self.keep_snapshots()
        self._configure(structure, baseline)

    def keep_snapshots(self) -> None:
        """Brings `state.snapshots` up to date."""
        self.state.snapshots = self._tracker.snapshots()

    def _configure(
        self, structure: Structure, baseline: tuple[str, Sequence[Predictor]] | None
    ) -> None:
        live = self.live
        self.structure = self.site.structure = structure
        self._channels = {channel.name: channel for channel in structure.channels}
        self._motion = [channel.name for channel in structure.motion_channels or structure.channels]
        self._conversion = Conversion(structure)
        heard = live.timeline.channels
        live.timeline.channels = {name: heard[name] for name in heard if name in self._channels}
        id = baseline[0] if baseline else None
        self._predictors = baseline[1] if baseline else ()
        if id != live.baseline:
            live.baseline, self.state.snapshots, live.readings = id, {}, {}
            self.state.adopted = self._final
            for rule in self.rules:
                rule.on_baseline_change()
        self._start_tracking()

    def _start_tracking(self) -> None:
        heard = self.live.timeline.channels
        earliest = min((first for first, _ in self.state.windows.coverage), default=-math.inf)
        since = max(self.state.adopted, earliest - MAX_GAP, self._final - _LONGEST_CATCH_UP)
        start = min(since, self._final)
        self._tracker = Tracker(self._predictors, self.state.snapshots, start, self._final)
        newest = max((each.newest for each in heard.values()), default=-math.inf)
        self._buffer = Buffer(newest, self._load)
        self._reruns: dict[str, Series] = {}
        """The last second of each channel's second run."""

    @property
    def _final(self) -> float:
        """Samples before this time are backfill, unless their channel has none later."""
        return self.live.timeline.clock - self.structure.monitor.lateness

    def _load(self, start: float, end: float) -> Record:
        return scaled(self.structure, self._read(start, end, self.state.block))

    def take(self, blocks: Sequence[Block], now: float) -> None:
        """New blocks, in order of arrival."""
        self.site.now, final = now, self._final
        changed: dict[str, float] = {}
        spans: dict[tuple[str, ...], list[tuple[float, float]]] = {}
        for number, frame, arrived in joined(blocks):
            self.state.block = number
            if names := self._admit(frame, arrived, final, changed):
                spans.setdefault(names, []).append((float(frame.time[0]), float(frame.time[-1])))
        lively: list[tuple[str, Series]] = []
        for names, found in spans.items():
            seconds = math.floor(min(found)[0]), math.floor(max(last for _, last in found)) + 1
            for track in {self._buffer.tracks[name] for name in names}:
                held = self._conversion.near_trigger(track.between(*seconds))
                lively += [(name, series) for name, series in held if name in names]
        self._look_for_shaking(lively, {span for found in spans.values() for span in found})
        self._predict(changed)

    def take_rerun(self, frame: Frame, arrived: float, now: float) -> None:
        """Samples that differ from those stored for their times, as after a clock is set back."""
        self.site.now, live = now, self.live
        first, last = float(frame.time[0]), float(frame.time[-1])
        if not live.clocks.step or arrived - live.clocks.step.seen > self.structure.monitor.silence:
            self.state.trigger.splice(live.timeline.clock)
        live.clocks.note_conflict(frame.names, live.timeline.clock - first, arrived)
        changed: dict[str, float] = {}
        followed = all(first > live.timeline.newest(name) for name in frame.names)
        if followed:  # the structure's time has been set back to this run
            self._admit(frame, arrived, self._final, changed)
        elif moving := [name for name in frame.names if name in self._motion]:
            live.clocks.note_old_frame(moving, first, last, arrived, self.structure.monitor)
            self._cover(frame, self._final)
        whole_seconds = {}
        for name, series in scaled(self.structure, Record(dict(frame.series()))).channels.items():
            earlier = self._reruns.get(name, NO_SAMPLES).between(math.floor(first), first)
            whole_seconds[name] = self._reruns[name] = join_series([earlier, series])
        self._look_for_shaking(whole_seconds.items(), {(first, last)}, rerun=True)
        self._predict(changed)

    def _admit(
        self, frame: Frame, arrived: float, final: float, changed: dict[str, float]
    ) -> tuple[str, ...]:
        """Takes a frame into the buffer and the timeline. Returns its known channels."""
        timeline, clocks, monitor = self.live.timeline, self.live.clocks, self.structure.monitor
        first, last, before = float(frame.time[0]), float(frame.time[-1]), timeline.clock
        names: tuple[str, ...] = ()
        moving, current = [], []
        for part in frame.whole_parts():
            part, layout = self._conversion.to_si(part)
            if not part.names:
                continue
            names += part.names
            moving += layout.moving
            start, end = float(part.time[0]), float(part.time[-1])
            for channel in layout.channels:
                name, fresh = channel.name, start
                if start < final and start < (usable := min(final, timeline.newest(name))):
                    if end < usable:
                        continue
                    fresh = float(part.time[part.time.searchsorted(usable)])
                current.append((channel, end))
                if fresh < changed.get(name, math.inf):
                    changed[name] = fresh
            self._buffer.add(part)
        if current and moving:
            timeline.arrive(arrived)
        for channel, end in current:
            timeline.hear(channel, end, monitor, self.site.now)
        timeline.advance(self._motion, arrived)
        if moving:
            clocks.compare(moving, last, arrived, monitor)
            if current:
                clocks.note_current_frame(before, first, timeline.clock, arrived)
                clocks.check_delay(monitor)
            else:
                clocks.note_old_frame(moving, first, last, arrived, monitor)
            self._cover(frame, final)
        return names

    def _cover(self, frame: Frame, final: float) -> None:
        self.state.windows.add(frame.time, self.structure.monitor, self.site.now)
        self.live.coverage.add(frame.time)
        if frame.time[0] < final:
            self.state.held[math.floor(frame.time[0] / 60)] = self.site.now

    def _look_for_shaking(
        self,
        arrived: Iterable[tuple[str, Series]],
        spans: set[tuple[float, float]],
        rerun: bool = False,
    ) -> None:
        trigger, live = self.state.trigger, self.live
        strong = []
        for name, series in arrived:
            channel = self._channels[name]
            if not channel.is_motion:
                continue
            seconds = strong_seconds(self.structure, channel, series)
            if seconds and (cause := implausible(channel, series)):
                live.misscaled[name] = Misscaled(float(series.time[-1]), cause)
            if live.fault(name) not in ("noise", "gain", "scale"):
                strong += [(second, name, peak) for second, peak in seconds.items()]
        working = self._working() if strong else set()
        for second, name, peak in sorted(strong):
            channel, alone = self._channels[name], working <= {name}
            self._output.absorbed_events += trigger.add(second, channel, peak, rerun, alone)
        for first, last in spans:
            trigger.touch(first, last, self.site.now)

    def _working(self) -> set[str]:
        """The motion channels that are sending, and not a flat line."""
        recent = [track.between(self._final) for track in set(self._buffer.tracks.values())]
        return {
            name
            for frame in recent
            if len(frame.time)
            for name, swing in zip(frame.names, np.ptp(frame.values, axis=1), strict=True)
            if swing and self._channels[name].is_motion
        }

    def _predict(self, changed: dict[str, float]) -> None:
        live = self.live
        self._note(self._tracker.advance(changed, self._buffer, live.timeline, self._final))
        self._buffer.prune(self._final - _BUFFER_MARGIN)
        if run := live.clocks.stepped_back(
            live.timeline.clock, len(live.timeline.channels.keys() & self._motion)
        ):
            self._rewind(run)

    def _rewind(self, run: Run) -> None:
        """Closes what came before a clock was set back, and follows that clock from here on."""
        self._schedule(stopped=True, settled=-math.inf)
        self.live.clocks.rewind(run)
        self.live.timeline.rewind(run.newest, run.heard)
        self.state.windows.rewind(run.newest, self.structure.monitor)
        self.state.snapshots, self.state.adopted = {}, self._final
        self._start_tracking()

    def _note(self, advances: Sequence[Advance]) -> None:
        exceeded = {}
        for residuals, summaries in advances:
            for name, summary in zip(residuals.names, summaries, strict=True):
                level, threshold, resets, first, last, status = summary
                self._output.resets += int(resets)
                self.live.readings[name] = Reading(level, threshold, int(status))
                if first >= 0:
                    times = residuals.time
                    exceeded[name] = float(times[int(first)]), float(times[int(last)])
            self.state.residual_block += 1
            self._output.residuals.append((self.state.residual_block, residuals))
        for rule in self.rules if exceeded else ():
            rule.on_residual_exceeded(exceeded)

    def assessed(self, assessment: Assessment, job: WindowJob) -> None:
        for rule in self.rules:
            rule.on_assessment(assessment, job)
        for again in self.state.follow_ups.assessed(assessment, job):
            self._queue(again)

    def analysed(self, event: Event, job: EventJob | None) -> Event:
        """Returns the event as it is to be stored."""
        job = job or self.state.follow_ups.job_of(event)
        if job.spliced:
            verdict = "inspect" if event.verdict == "inspect" else "cannot_tell"
            at = len(event.evidence) if verdict == "inspect" else 0
            evidence = [*event.evidence[:at], _SPLICED, *event.evidence[at:]]
            event = event.model_copy(update={"verdict": verdict, "evidence": evidence})
        self.state.trigger.revised(job.id, job.revision)
        self.state.follow_ups.analysed(event, job, self.site.now)
        for rule in self.rules:
            rule.on_event(event, job)
        return event

    def close(self, id: str, remark: Remark) -> None:
        incidents = self.site.incidents
        for key in [key for key, alert in incidents.firing.items() if alert.id == id]:
            incidents.resolve(key, remark.time, remark.time, "person", remark)

    def step(self, now: float, *, caught_up: bool) -> Output:
        """What has come due, and all that `take` and the rules produced since the last step.

        The wall clock counts only when `caught_up`, since samples may be waiting unread.
        """
        self.site.now, timeline, monitor = now, self.live.timeline, self.structure.monitor
        settling = timeline.settling(monitor)
        listened = now - self.site.since >= settling  # senders reconnect after our restart
        stopped = caught_up and listened and timeline.has_stopped(monitor, now)
        if stopped:
            timeline.advance(self._motion, now, wait_for_unheard=False)
        if self._tracker.is_catching_up or (stopped and self._tracker.is_waiting):
            buffer, final = self._buffer, self._final
            self._note(self._tracker.advance({}, buffer, timeline, final, stopped=stopped))
        self._schedule(stopped, now - settling if caught_up else -math.inf)
        for id in self._output.absorbed_events:
            self.state.follow_ups.forget(id)
            for rule in self.rules:
                rule.on_event_merged(id)
        if caught_up:
            for job in self.state.follow_ups.retries(now):
                self._queue(job)
            for rule in self.rules:
                rule.on_tick()
        output, self._output = self._output, Output()
        output.alerts = self.site.incidents.drain()
        return output

    def _schedule(self, stopped: bool, settled: float) -> None:
        state, monitor, now = self.state, self.structure.monitor, self.site.now
        timeline, clocks = self.live.timeline, self.live.clocks
        last_heard = clocks.old_run is not None and (timeline.arrived or 0.0) <= settled
        for window in state.windows.due(monitor, timeline.clock, stopped, settled):
            job = WindowJob(
                since=window.end - self._lookback,
                start=window.start,
                end=window.end,
                queued=now,
                closing=window.closing,
                backfill=window.backfill,
                shaking=state.trigger.overlaps(window.start, window.end),
                last_heard=last_heard and window.backfill,
                epoch=clocks.epoch,
            )
            self._output.jobs.append(job)
        if state.trigger.shakings:
            front = self._front if stopped or clocks.trailing(monitor, now) else timeline.clock
            wait = min(monitor.lateness, _EVENT_WAIT)
            for event in state.trigger.due(timeline.clock, front, wait, stopped, settled):
                self._queue(replace(event, last_heard=last_heard))

    def _queue(self, job: EventJob) -> None:
        self._output.jobs.append(job)
        self.state.follow_ups.queued(job, self.site.now)
        for rule in self.rules:
            rule.on_event_queued(job)

    @property
    def _front(self) -> float:
        """The newest time of any motion channel."""
        return max(self.live.timeline.newest(name) for name in self._motion)

    @property
    def _lookback(self) -> float:
        monitor = self.structure.monitor
        return max(monitor.window, min(LOOKBACK + LEAD_IN, monitor.retention))

    def expire(self, now: float, extra: float = 0.0) -> list[tuple[float, float]]:
        """The spans of sample time that may go, `extra` s sooner than `retention` says.

        Old samples that are still needed keep only the samples around them, since a node whose
        clock is years behind sends backfill for ever.
        """
        state, monitor, clock = self.state, self.structure.monitor, self.live.timeline.clock
        state.held = {at: wall for at, wall in state.held.items() if now - wall < _BACKFILL_HOLD}
        kept = max(monitor.retention - extra, self._lookback)
        cutoff = min(clock - kept, self._tracker.needed_since, self._final - _BUFFER_MARGIN)
        # Channels whose clock is far ahead keep `retention` too, and lose the windows in between.
        ahead = clock + kept, self._front - kept
        if clock > -math.inf and ahead[0] < ahead[1] and self.live.clocks.trailing(monitor, now):
            pending = state.windows.pending.items()
            state.windows.pending = {end: at for end, at in pending if not ahead[0] < end}
            needed = [(cutoff, ahead[0]), (ahead[1], math.inf)]
        else:
            needed = [(cutoff, math.inf)]
        needed += state.trigger.needed
        needed += [
            (u.job.since, u.job.until + BLOCK_SECONDS) for u in state.follow_ups.unarchived.values()
        ]
        for time in (*state.windows.pending, *(60.0 * at for at in state.held)):
            needed.append((time - self._lookback, time + 60 + CONTEXT))
        spans, start = [], -math.inf
        for first, last in sorted(needed):
            if start < first:
                spans.append((start, first))
            start = max(start, last)
        if spans:
            state.windows.forget(spans[0][1])
            state.trigger.forget(spans[0][1])
        return spans[:_MOST_SPANS]
