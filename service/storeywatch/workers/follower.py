"""One structure in a predictor: its `Watch`, fed from the stream and written to the store."""

import itertools
import math
import zlib
from collections.abc import Sequence
from contextlib import suppress

from storeywatch.alerts.incidents import Change, new_id
from storeywatch.assessment.rollups import Rollup
from storeywatch.domain.alert import Remark
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.event import Event
from storeywatch.domain.frames import Frame
from storeywatch.domain.history import Trend
from storeywatch.domain.jobs import (
    AlertClosed,
    Assessed,
    DesignJob,
    EventAnalysed,
    Lane,
    Message,
    Notification,
    Reconfigured,
    Rerun,
    TrendJudged,
    WindowJob,
)
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment
from storeywatch.store import alerts, blocks, findings, outbox, partitions, processes, queues
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.packing import unpack
from storeywatch.store.structures import Config, last_activation, read_config
from storeywatch.workers.baselines import Networks, networks_in_use
from storeywatch.workers.checkpoint import restore
from storeywatch.workers.historian import Historian
from storeywatch.workers.watch import Output, Watch

_TRIM_SECONDS = 10.0
"""s of sample time between trims. Each structure has its own phase, which spreads a fleet's."""
_IDLE_TRIM_SECONDS = 12.0
"""Wall s between them while sample time stands still."""


class Follower:
    """After any failure it must be thrown away: its memory may be ahead of the store."""

    def __init__(self, db: Database, id: str, now: float, *, afresh: bool = False) -> None:
        """`afresh` leaves out the checkpoint, for when that is what keeps failing."""
        self._db = db
        self._keys = structure_keys(id)
        config = read_config(db, id)
        used = networks_in_use(db, config)
        stored = (None, None) if afresh else partitions.read_checkpoint(db, self._keys)
        [firing] = alerts.read_firing(db, [self._keys], as_written=True)
        restored = restore(*stored, partitions.read_snapshots(db, self._keys))
        self._watch = Watch(config.structure, used.named, restored, firing, self._read, now)
        self._commands: list[Command] = []
        self._historian = Historian(db, self._keys, self._watch.site, self._watch.rules)
        self._describe(config, used)
        self._latest = findings.read_latest(db, self._keys)
        self._rollups: dict[tuple[findings.Period, float], Rollup] = {}
        """Those not yet committed, and each period's newest: a read may wait behind an fsync."""
        self._revisions: dict[str, int] = {}
        """The revision of each event written since it started, which may not be committed yet."""
        self._phase = _TRIM_SECONDS * zlib.crc32(id.encode()) / 2**32
        self._unsaved = stored[1] is None
        self._snapshots_saved: object = None
        self._trimmed: tuple[list[tuple[float, float]], float, float] = ([], -math.inf, now)
        """At the last trim: the spans, the sample time and the wall time."""

    def _describe(self, config: Config, used: Networks) -> None:
        if used.untrained:
            self._commands += queues.add_job(self._keys, "designs", DesignJob(used.untrained))
        site = self._watch.site
        site.unusable = used.problem if config.baseline else None
        site.activation = last_activation(self._db, self._keys.id) if config.baseline else None

    def _read(self, start: float, end: float, through: int) -> Record:
        return blocks.read_samples(self._db, self._keys, start, end, through=through)

    def follow(
        self, entries: Sequence[partitions.Entry], now: float, *, caught_up: bool, full: bool
    ) -> list[Command]:
        """What to commit for these entries, and for the time that has passed."""
        self.read(entries, now)
        return self.finish(now, caught_up=caught_up, full=full)

    def read(self, entries: Sequence[partitions.Entry], now: float) -> None:
        self._watch.site.now = now
        self._unsaved |= bool(entries)
        contents = [(entry, entry.content()) for entry in entries if entry.data]
        for _, run in itertools.groupby(contents, key=lambda pair: pair[0].block is None):
            arrived = []
            for entry, content in run:
                if isinstance(content, Frame):
                    arrived.append((entry.block or 0, content, entry.arrived))
                else:
                    self.hear(content, entry.arrived)
            if arrived:
                self._watch.take(arrived, now)
                self._historian.take(frame for _, frame, _ in arrived)

    def finish(self, now: float, *, caught_up: bool, full: bool) -> list[Command]:
        watch = self._watch
        watch.site.store_full = full
        commands, self._commands = self._commands, []
        if told := bool(commands):
            newest = dict(sorted(self._rollups))
            self._rollups = {key: self._rollups[key] for key in newest.items()}
        commands += self._historian.commands()
        commands += self._written(watch.step(now, caught_up=caught_up), now)
        commands += self._trim(now, again=told, full=full)
        if commands or self._unsaved:
            state = watch.state.encode_progress(), watch.live.encode()
            commands += [partitions.write_checkpoint(self._keys, *state), *self._save_snapshots()]
        self._unsaved = False
        return commands

    def _save_snapshots(self) -> list[Command]:
        """Older snapshots give the same predictions again from the stored samples.

        So they are replaced only when those samples or their meaning change: at a trim, with
        backfill, or when the predictors start anew.
        """
        state, live = self._watch.state, self._watch.live
        started = live.baseline, live.clocks.epoch
        occasion = started, self._trimmed, dict(state.held)
        if occasion == self._snapshots_saved:
            return []
        self._snapshots_saved = occasion
        self._watch.keep_snapshots()
        return [partitions.write_snapshots(self._keys, state.encode_snapshots())]

    def hear(self, message: Message, arrived: float) -> None:
        watch = self._watch
        match message:
            case Reconfigured():
                config = read_config(self._db, self._keys.id)
                used = networks_in_use(self._db, config)
                watch.configure(config.structure, used.named)
                self._describe(config, used)
                self._snapshots_saved = None
            case Assessed(job=job, assessment=text):
                self._assessed(Assessment.model_validate_json(text), job, watch.site.now)
            case EventAnalysed(event=text, job=job, second_stage=second_stage):
                event = Event.model_validate_json(text)
                outdated = second_stage and event.revision != self._revision(event.id)
                if event.id not in watch.state.trigger.absorbed and not outdated:
                    self._revisions[event.id] = event.revision
                    self._commands += findings.write_event(self._keys, watch.analysed(event, job))
                    self._historian.analysed(event)
            case TrendJudged(trend=text):
                self._historian.judged(Trend.model_validate_json(text))
            case AlertClosed(id=id, remark=text):
                watch.close(id, Remark.model_validate_json(text))
            case Rerun(block=block):
                frame = unpack(block)
                watch.state.rerun_block += 1
                number = watch.state.rerun_block
                self._commands += blocks.write_rerun(self._keys, number, frame, block)
                watch.take_rerun(frame, arrived, watch.site.now)
            case _:
                for rule in watch.rules:
                    rule.on_message(message)

    def _revision(self, id: str) -> int | None:
        with suppress(NotFoundError):
            return self._revisions.get(id) or findings.read_event(self._db, self._keys, id).revision
        return None

    def _assessed(self, assessment: Assessment, job: WindowJob, now: float) -> None:
        db, keys, state = self._db, self._keys, self._watch.state
        stored = findings.read_history(db, keys, "assessments", job.end, job.end, 1)
        before = Assessment.model_validate_json(stored[0]).status if stored else None
        assessment = self._historian.assessed(assessment, job, first=before != "assessed")
        if assessment.status != "assessed" or assessment.baseline == self._watch.live.baseline:
            self._watch.assessed(assessment, job)
        if job.backfill and before == "assessed" and assessment.status != before:
            return  # the rest of that window's samples may have been trimmed since
        if job.epoch > state.latest_epoch:  # the clock was set back: later ends are older
            state.latest_epoch, self._latest = job.epoch, findings.Latest(None, None, None)
        if job.epoch == state.latest_epoch:
            self._latest = self._latest.including(assessment, now)
        self._commands.append(findings.write_latest(keys, self._latest))
        self._commands += findings.write_history(
            keys, "assessments", job.end, assessment.model_dump_json()
        )
        if before != assessment.status:
            for period in findings.PERIOD_SECONDS:
                self._roll_up(period, job.end, assessment)

    def _roll_up(self, period: findings.Period, end: float, assessment: Assessment) -> None:
        length = findings.PERIOD_SECONDS[period]
        start = (math.ceil(end / length) - 1) * length
        rollup = self._rollups.get((period, start))
        if rollup is None:
            stored = findings.read_history(self._db, self._keys, period, start, start, 1)
            empty = Rollup(start=start, end=start + length)
            rollup = Rollup.model_validate_json(stored[0]) if stored else empty
        self._rollups[period, start] = rollup = rollup.including(assessment)
        self._commands += findings.write_history(
            self._keys, period, start, rollup.model_dump_json()
        )

    def _written(self, output: Output, now: float) -> list[Command]:
        keys, commands = self._keys, []
        for number, frame in output.residuals:
            commands += blocks.write_residuals(keys, number, frame)
        for job in output.jobs:
            lane: Lane = "routine" if isinstance(job, WindowJob) else "urgent"
            commands += queues.add_job(keys, lane, job)
        for id in output.absorbed_events:
            commands += findings.delete_event(keys, id)
        for change in output.alerts:
            commands += announced(keys, change, now)
        if output.resets:
            commands.append(processes.count(keys.partition, "state_resets", output.resets))
        return commands

    def _trim(self, now: float, *, again: bool, full: bool) -> list[Command]:
        """`again` after a job's result, since that job may have held samples back.

        A full store takes no samples, so sample time stands still: there the wall clock ages them.
        """
        state, timeline = self._watch.state, self._watch.live.timeline
        before, clock, wall = self._trimmed
        crossed = timeline.clock > clock and (
            timeline.clock - clock > (timeline.clock - self._phase) % _TRIM_SECONDS
        )
        if not (again or crossed or now >= wall + _IDLE_TRIM_SECONDS):
            return []
        idle = now - (timeline.arrived or now)
        spans = self._watch.expire(now, extra=idle if full else 0.0)
        self._trimmed = (spans, timeline.clock, now)
        if spans == before and not again:
            return []
        return [step for span in spans for step in blocks.trim(self._keys, *span, state.block)]


def announced(keys: StructureKeys, change: Change, now: float) -> list[Command]:
    """Stores a change of an alert together with its notification."""
    alert = change.alert
    commands = [] if alert.severity == "info" else alerts.write_alert(keys, alert)
    if change.notify:
        commands += outbox.post(Notification(new_id(), keys.id, alert.model_dump_json(), now))
    return commands
