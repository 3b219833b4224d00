"""The `refit` role: assesses windows and analyses events, earthquakes first."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from storeywatch.assessment.assess import assess_in_haste, assess_window
from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.errors import NotFoundError, UnavailableError
from storeywatch.domain.event import Event
from storeywatch.domain.frames import join_series
from storeywatch.domain.jobs import (
    Assessed,
    EventAnalysed,
    EventJob,
    Job,
    Lane,
    NetworkJob,
    WindowJob,
)
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment
from storeywatch.domain.settings import Settings
from storeywatch.domain.structure import Monitor, Structure
from storeywatch.events.analyse import CONTEXT_IN_HASTE, analyse_event
from storeywatch.events.scales import rescaled, scales_at
from storeywatch.ingest.reruns import outside
from storeywatch.store import blocks, findings, processes, queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.migrations import open_store
from storeywatch.workers import offers
from storeywatch.workers.baselines import baseline_in_use
from storeywatch.workers.commission import CommissionWorker
from storeywatch.workers.event_predictions import keep_predictions
from storeywatch.workers.loop import holding, keep_running, start_heartbeat
from storeywatch.workers.networks import NetworkWorker
from storeywatch.workers.pace import Pace
from storeywatch.workers.records import RecordWorker
from storeywatch_models.compilation.kernels import compile_all
from storeywatch_models.pnode import kernel  # noqa: F401 (declares what `compile_all` compiles)

log = logging.getLogger(__name__)

PATIENCE = 30.0
"""Wall s, or `every` if longer, after which a routine window gives way to a newer one."""
_URGENT_RUN = 10
"""Urgent turns before a routine one, so that a site that always shakes starves no other."""
_HUNG_SECONDS = 900.0
"""A turn this long stops the heartbeat, so that the process is replaced."""
_FAILED = "the analysis failed unexpectedly; the service's log has the cause"


def choose(jobs: Sequence[Job], monitor: Monitor, now: float) -> tuple[list[Job], list[Job], int]:
    """Splits one structure's jobs: those to run now, those to drop, and the windows skipped."""
    events = sorted((j for j in jobs if isinstance(j, EventJob)), key=lambda job: job.revision)
    if not events:
        return _choose_windows(jobs, monitor, now)
    *older, newest = (job for job in events if job.id == events[0].id)
    if not newest.ongoing or events[0].is_first_verdict:
        return [newest], [*older], 0
    # Shaking that goes on brings ever more analyses, which must not keep its windows waiting.
    windows, dropped, shed = _choose_windows(jobs, monitor, now)
    return [newest, *windows], [*older, *dropped], shed


def provisional(jobs: Sequence[Job]) -> tuple[EventJob, EventJob] | None:
    """A first verdict whose shaking has ended while it waited, and a quick job to stand for it.

    The quick job measures drift over all of the shaking. It counts as ongoing, which leaves the
    assessments of stiffness, most of the cost, to the event's next revision.
    """
    events = sorted((j for j in jobs if isinstance(j, EventJob)), key=lambda job: job.revision)
    if not events or not events[0].is_first_verdict:
        return None
    first, newest = events[0], [job for job in events if job.id == events[0].id][-1]
    if newest is first or newest.ongoing:
        return None
    return first, replace(newest, revision=first.revision, ongoing=True, final=False)


def _choose_windows(
    jobs: Sequence[Job], monitor: Monitor, now: float
) -> tuple[list[Job], list[Job], int]:
    windows = sorted((j for j in jobs if isinstance(j, WindowJob)), key=lambda job: job.queued)
    distinct = sorted({job.end: job for job in windows}.values(), key=lambda job: job.end)
    live = [job for job in distinct if not job.backfill]
    shed = [
        job
        for job in live[:-1]
        if not (job.shaking or job.closing)
        and (
            now - job.queued > max(PATIENCE, monitor.every)
            or job.end < live[-1].end - monitor.retention
        )
    ]
    kept = set(distinct) - set(shed)
    first_live = [job for job in live if job in kept][:1]
    first_backfill = [job for job in distinct if job.backfill][:1]
    return [*first_live, *first_backfill], [job for job in windows if job not in kept], len(shed)


class RefitWorker:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive
        self._wake_signal = db.wake_signal("refit")
        self._pace = Pace(db)
        self._turns = 0
        self._turned = time.monotonic()

    def is_well(self) -> bool:
        return time.monotonic() < self._turned + _HUNG_SECONDS

    def turn(self) -> None:
        self._turned = time.monotonic()
        self._turns += 1
        self._wake_signal.wait(0)
        lanes: list[Lane] = ["urgent", "routine"]
        for lane in lanes if self._turns % _URGENT_RUN else reversed(lanes):
            if claim := queues.claim(self._db, lane):
                with holding(self._db, claim), suppress(NotFoundError):  # deleted meanwhile
                    self._serve(queues.Backlog.read(self._db, claim))
                return
        self._wake_signal.wait(1.0)

    def _serve(self, backlog: queues.Backlog) -> None:
        keys = structure_keys(backlog.claim.ticket)
        config = structures.read_config(self._db, keys.id)
        unheard = any(isinstance(j, EventJob) and j.is_first_verdict for j in backlog.jobs)
        haste = unheard and queues.first_verdicts_wait(self._db)
        if haste and (late := provisional(list(backlog.jobs))):
            first, quick = late
            backlog.finish(self._db, [first], self._analyse(config, quick, haste))
            return
        chosen, dropped, shed = choose(list(backlog.jobs), config.structure.monitor, time.time())
        results = [processes.count(keys.partition, "windows_skipped", shed)] if shed else []
        for job in chosen:
            if isinstance(job, WindowJob):
                results += self._assess(config, job)
            elif isinstance(job, EventJob):
                results += self._analyse(config, job, haste and job.ongoing)
        backlog.finish(self._db, [*chosen, *dropped], results)

    def _assess(self, config: structures.Config, job: WindowJob) -> list[Command]:
        keys, began = structure_keys(config.structure.id), time.monotonic()
        structure, counted = config.structure, ["refits"]
        try:
            used = baseline_in_use(self._db, config)
            haste = not job.shaking and self._pace.is_behind(job.queued, structure.monitor.every)
            counted += ["windows_hurried"] if haste else []
            found = self._assessment(structure, used.baseline, job, haste)
            tried = used.id or config.baseline
            update = {"baseline": tried, "end": job.end, "reason": used.problem or found.reason}
            assessment = found.model_copy(update=update)
        except UnavailableError:
            raise
        except Exception:
            log.exception("a refit failed", extra={"structure": keys.id, "end": job.end})
            counted.append("structure_failures")
            assessment = Assessment(
                status="cannot_tell",
                reason=_FAILED,
                start=job.start,
                end=job.end,
                baseline=config.baseline,
            )
        took = time.monotonic() - began
        counted.append(f"refits:{assessment.status}")
        counted += [
            f"refit_seconds:{bound}" for bound in processes.DURATION_BUCKETS if took <= bound
        ]
        return [
            *structures.tell_predictor(keys, Assessed(job, assessment.model_dump_json())),
            *(processes.count(keys.partition, name) for name in counted),
            processes.count(keys.partition, "refit_seconds", took),
        ]

    def _assessment(
        self, structure: Structure, baseline: Baseline | None, job: WindowJob, haste: bool
    ) -> Assessment:
        def read(start: float, end: float) -> Record:
            keys = structure_keys(structure.id)
            return blocks.read_samples(self._db, keys, max(start, job.since), end)

        if haste:
            return assess_in_haste(structure, baseline, read, job.start, job.end)
        began = time.monotonic()
        found = assess_window(structure, baseline, read(job.since, job.end), job.start, job.end)
        if not job.shaking:
            self._pace.note(time.monotonic() - began)
        return found

    def _analyse(self, config: structures.Config, job: EventJob, haste: bool) -> list[Command]:
        """`haste` while other buildings wait for their first verdicts."""
        keys, results = structure_keys(config.structure.id), []
        # The next revision of an ongoing event adds the earlier samples to its archive.
        since = max(job.since, job.start - CONTEXT_IN_HASTE) if haste else job.since
        record = blocks.read_samples(self._db, keys, since, job.until)
        try:
            with suppress(NotFoundError):
                archived = self._archive.read_event(keys.id, job.id)
                reruns = blocks.read_reruns(self._db, keys, job.since, job.until)
                record = _joined(outside(archived, reruns), record)
            self._archive.write_event(keys.id, job.id, job.revision, record)
        except OSError:  # the verdict matters more than the file
            log.exception("cannot archive an event", extra={"structure": keys.id})
            results.append(processes.count(keys.partition, "archive_failures"))
            job = replace(job, archived=False)
        try:
            used = baseline_in_use(self._db, config)
            span = job.start, job.end
            later = Assessment.model_validate_json(job.later) if job.later else None
            event = analyse_event(
                config.structure,
                used.baseline,
                record,
                *span,
                id=job.id,
                ongoing=job.ongoing,
                haste=haste,
                later=later,
                earlier=self._earlier(config, job),
            )
            notes = [*event.notes, *([used.problem] if used.problem else [])]
            scales = scales_at(config.structure, event.start)
            event = event.model_copy(update={"baseline": used.id, "notes": notes, "scales": scales})
            event = event.model_copy(update={"evidence": [*event.evidence, *job.remarks]})
            if not (haste or (job.is_first_verdict and job.ongoing)):
                keep_predictions(self._archive, config.structure, used.baseline, record, event)
            results += offers.after(config, event)
        except UnavailableError:
            raise
        except Exception:
            log.exception("an event failed", extra={"structure": keys.id, "event": job.id})
            results.append(processes.count(keys.partition, "structure_failures"))
            event = Event(
                id=job.id, start=job.start, end=job.end, verdict="cannot_tell", evidence=[_FAILED]
            )
        text = event.model_copy(update={"revision": job.revision}).model_dump_json()
        if event.networks_pending:
            results += queues.add_job(keys, "networks", NetworkJob(job.since, job, text))
        return results + structures.tell_predictor(keys, EventAnalysed(text, job))

    def _earlier(self, config: structures.Config, job: EventJob) -> Event | None:
        """The event's last revision, unless a scale has been corrected since."""
        with suppress(NotFoundError):
            event = findings.read_event(self._db, structure_keys(config.structure.id), job.id)
            return None if rescaled(config.structure, event) else event
        return None


def _joined(*records: Record) -> Record:
    names = {name: None for record in records for name in record.channels}
    parts = {name: [r.channels[name] for r in records if name in r.channels] for name in names}
    return Record({name: join_series(found) for name, found in parts.items()})


def run(settings: Settings) -> None:
    os.nice(10)  # ingestion and prediction come first
    compile_all()
    db, archive = open_store(settings), Archive(settings.archive_dir)
    # Commissioning takes minutes, and an earthquake must not wait for it.
    commissions = threading.Thread(
        target=keep_running, args=[CommissionWorker(db, archive).turn], daemon=True
    )
    commissions.start()
    records = RecordWorker(db, archive)
    threading.Thread(target=keep_running, args=[records.turn], daemon=True).start()
    networks = NetworkWorker(db, archive)
    threading.Thread(target=keep_running, args=[networks.turn], daemon=True).start()
    worker = RefitWorker(db, archive)
    start_heartbeat(db, settings.worker_name("refit"), worker.is_well)
    keep_running(worker.turn)
