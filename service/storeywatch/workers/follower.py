"""One structure in a predictor: its `Watch`, fed from the stream and written to the store."""

import itertools
import math
from collections.abc import Sequence

from storeywatch.alerts.rules import Change
from storeywatch.assessment.rollups import Rollup
from storeywatch.domain.alert import Remark
from storeywatch.domain.event import Event
from storeywatch.domain.frames import Frame
from storeywatch.domain.jobs import (
    AlertClosed,
    Assessed,
    EventAnalysed,
    Message,
    Notification,
    Reconfigured,
    WindowJob,
)
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment
from storeywatch.domain.structure import Structure
from storeywatch.prediction.predictors import Predictor
from storeywatch.store import alerts, blocks, findings, outbox, partitions, processes, queues
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.structures import read_config
from storeywatch.workers.baselines import baseline_in_use
from storeywatch.workers.watch import Checkpoint, Output, Watch

_TRIM_SECONDS = 10.0
"""Of sample time or of wall time, whichever passes first."""


class Follower:
    """After any failure it must be thrown away: its memory may be ahead of the store."""

    def __init__(self, db: Database, id: str, now: float) -> None:
        self._db = db
        self._keys = structure_keys(id)
        structure, baseline = self._configuration()
        checkpoint = Checkpoint.decode(partitions.read_checkpoint(db, self._keys))
        [firing] = alerts.read_firing(db, [self._keys])
        self._watch = Watch(structure, baseline, checkpoint, firing, self._read, now)
        self._latest = findings.read_latest(db, self._keys)
        self._rollups: dict[tuple[findings.Period, float], Rollup] = {}
        self._commands: list[Command] = []
        self._trimmed: tuple[list[tuple[float, float]], float, float] = ([], -math.inf, now)
        """At the last trim: the spans, the sample time and the wall time."""

    def _configuration(self) -> tuple[Structure, tuple[str, Sequence[Predictor]] | None]:
        config = read_config(self._db, self._keys.id)
        used = baseline_in_use(self._db, config)
        found = (used.id, used.baseline.predictors) if used.baseline and used.id else None
        return config.structure, found

    def _read(self, channel: str, start: float, end: float, through: int) -> Record:
        return blocks.read_samples(self._db, self._keys, start, end, [channel], through)

    def follow(
        self, entries: Sequence[partitions.Entry], now: float, *, caught_up: bool, full: bool
    ) -> list[Command]:
        """What to commit for these entries, and for the time that has passed."""
        contents = [(entry, entry.content()) for entry in entries if entry.data]
        told = False
        for _, run in itertools.groupby(contents, key=lambda pair: pair[0].block is None):
            arrived = []
            for entry, content in run:
                if isinstance(content, Frame):
                    arrived.append((entry.block or 0, content, entry.arrived))
                else:
                    self._hear(content, now)
                    told = True
            if arrived:
                self._watch.take(arrived, now)
        commands, self._commands, self._rollups = self._commands, [], {}
        commands += self._written(self._watch.step(now, caught_up=caught_up), now)
        commands += self._trim(now, again=told, full=full)
        if commands or entries:
            commands.append(partitions.write_checkpoint(self._keys, self._watch.state.encode()))
        return commands

    def _hear(self, message: Message, now: float) -> None:
        match message:
            case Reconfigured():
                self._watch.configure(*self._configuration())
            case Assessed(job=job, assessment=text):
                self._assessed(Assessment.model_validate_json(text), job, now)
            case EventAnalysed(event=text):
                event = Event.model_validate_json(text)
                if event.id not in self._watch.state.trigger.absorbed:
                    self._commands += findings.write_event(self._keys, event)
                    self._watch.rules.analysed(event)
            case AlertClosed(id=id, remark=text):
                self._watch.rules.close(id, Remark.model_validate_json(text))

    def _assessed(self, assessment: Assessment, job: WindowJob, now: float) -> None:
        db, keys = self._db, self._keys
        if assessment.baseline in (None, self._watch.state.baseline):
            self._watch.rules.assessed(assessment, job)
        stored = findings.read_history(db, keys, "assessments", job.end, job.end, 1)
        before = Assessment.model_validate_json(stored[0]).status if stored else None
        if job.backfill and before == "assessed" and assessment.status != before:
            return  # the rest of that window's samples may have been trimmed since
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
            routine = isinstance(job, WindowJob) and not job.shaking
            commands += queues.add_job(keys, "routine" if routine else "urgent", job)
        for id in output.absorbed_events:
            commands += findings.delete_event(keys, id)
        for change in output.alerts:
            commands += self._announced(change, now)
        if output.resets:
            commands.append(processes.count(keys.partition, "state_resets", output.resets))
        return commands

    def _announced(self, change: Change, now: float) -> list[Command]:
        commands = alerts.write_alert(self._keys, change.alert)
        if change.notification:
            text = change.alert.model_dump_json()
            commands += outbox.post(
                Notification(change.notification, self._keys.id, text, now, change.follows)
            )
        return commands

    def _trim(self, now: float, *, again: bool, full: bool) -> list[Command]:
        """`again` after a job's result, since that job may have held samples back.

        A full store takes no samples, so sample time stands still: there the wall clock ages them.
        """
        state = self._watch.state
        before, clock, wall = self._trimmed
        if (
            not again
            and state.timeline.clock <= clock + _TRIM_SECONDS
            and now < wall + _TRIM_SECONDS
        ):
            return []
        idle = now - (state.timeline.arrived or now)
        spans = self._watch.expire(now, extra=idle if full else 0.0)
        self._trimmed = (spans, state.timeline.clock, now)
        if spans == before and not again:
            return []
        return [step for span in spans for step in blocks.trim(self._keys, *span, state.block)]
