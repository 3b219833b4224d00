"""The `refit` role: assesses windows and analyses events, earthquakes first, and trains."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from storeywatch.assessment.assess import assess_stream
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
from storeywatch.domain.structure import Monitor
from storeywatch.events.analyse import analyse_event
from storeywatch.events.scales import rescaled, scales_at
from storeywatch.ingest.reruns import outside
from storeywatch.store import blocks, findings, processes, queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Command, Database
from storeywatch.store.evidence import StoredEvidence
from storeywatch.store.keys import structure_keys
from storeywatch.store.migrations import open_store
from storeywatch.store.sequences import past_events
from storeywatch.workers import housekeeping, offers
from storeywatch.workers.baselines import baseline_in_use
from storeywatch.workers.commission import CommissionWorker
from storeywatch.workers.crews import Crew
from storeywatch.workers.designs import DesignWorker
from storeywatch.workers.event_predictions import keep_predictions
from storeywatch.workers.loop import heartbeat, holding, keep_running
from storeywatch.workers.networks import NetworkWorker
from storeywatch.workers.records import RecordWorker
from storeywatch_models.compilation.kernels import compile_all

log = logging.getLogger(__name__)

PATIENCE = 30.0
"""Wall s, or `every` if longer, after which a routine window gives way to a newer one."""
_URGENT_RUN = 10
"""Urgent turns before a routine one, so that a site that always shakes starves no other."""
_HUNG_SECONDS = 900.0
"""An analysis that takes this long has its process replaced."""
_FIRST_CONTEXT = 30.0
"""s before its start that a first verdict reads. The next revision archives the earlier samples."""
_AFTER_FIRST_SECONDS = 0.5
"""s after which an event's later analyses look again whether the first verdict is out."""
_TEND_SECONDS = 0.1
_FAILED = "the analysis failed unexpectedly; the service's log has the cause"


def choose(jobs: Sequence[Job], monitor: Monitor, now: float) -> tuple[list[Job], list[Job], int]:
    """Splits one structure's jobs: those to run now, those to drop, and the windows skipped."""
    events = sorted((j for j in jobs if isinstance(j, EventJob)), key=lambda job: job.revision)
    if not events:
        return _choose_windows(jobs, monitor, now)
    *older, newest = (job for job in events if job.id == events[0].id)
    return [newest], [*older], 0


def brought_up_to_date(first: EventJob, later: Sequence[EventJob]) -> EventJob:
    """The job that stands for a first verdict: it takes in all the shaking that has come since.

    It stays ongoing, which leaves the assessments of stiffness, most of the cost, to the event's
    next revision.
    """
    if not first.ongoing:
        return first
    newest = max([first, *(job for job in later if job.id == first.id)], key=lambda j: j.revision)
    since = max(newest.since, newest.start - _FIRST_CONTEXT)
    return replace(newest, since=since, revision=first.revision, ongoing=True, final=False)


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
        self._first_signal = db.wake_signal("first")
        self._turns = 0

    def turn(self) -> None:
        """Runs the most urgent job of all."""
        self._turns += 1
        self._wake_signal.wait(0)
        lanes: list[Lane] = ["urgent", "routine"]
        lanes = ["first", *(lanes if self._turns % _URGENT_RUN else reversed(lanes))]
        if not any(map(self._serve_next, lanes)):
            self._wake_signal.wait(1.0)

    def first_verdict_turn(self) -> None:
        self._first_signal.wait(0)
        if not self._serve_next("first"):
            self._first_signal.wait(1.0)

    def _serve_next(self, lane: Lane) -> bool:
        if claim := queues.claim(self._db, lane):
            with holding(self._db, claim), suppress(NotFoundError):  # deleted meanwhile
                config = structures.read_config(self._db, claim.ticket)
                serve = self._serve_first if lane == "first" else self._serve
                serve(config, queues.Backlog.read(self._db, claim))
        return claim is not None

    def _events(self, id: str, lane: Lane) -> list[EventJob]:
        jobs = queues.read_jobs(self._db, structure_keys(id), lane)
        return [job for job in jobs if isinstance(job, EventJob)]

    def _serve_first(self, config: structures.Config, backlog: queues.Backlog) -> None:
        jobs = [job for job in backlog.jobs if isinstance(job, EventJob)]
        chosen, results = sorted(jobs, key=lambda job: job.peak)[-1:], []
        for job in chosen:
            later = self._events(config.structure.id, "urgent")
            results += self._analyse(config, brought_up_to_date(job, later))
        backlog.finish(self._db, chosen, results)

    def _serve(self, config: structures.Config, backlog: queues.Backlog) -> None:
        keys = structure_keys(config.structure.id)
        if backlog.claim.queue == "urgent" and self._events(keys.id, "first"):
            backlog.finish(self._db, [], [], pause=_AFTER_FIRST_SECONDS)
            return
        chosen, dropped, shed = choose(list(backlog.jobs), config.structure.monitor, time.time())
        results = [processes.count(keys.partition, "windows_skipped", shed)] if shed else []
        for job in chosen:
            if isinstance(job, WindowJob):
                results += self._assess(config, job)
            elif isinstance(job, EventJob):
                results += self._analyse(config, job)
        backlog.finish(self._db, [*chosen, *dropped], results)

    def _assess(self, config: structures.Config, job: WindowJob) -> list[Command]:
        keys, began = structure_keys(config.structure.id), time.monotonic()
        structure, counted, results = config.structure, ["refits"], []
        try:
            used = baseline_in_use(self._db, config)
            samples = blocks.Excerpt(self._db, keys, job.since, job.end)
            key = keys("evidence:backfill" if job.backfill else "evidence")
            kept = StoredEvidence(self._db, key, samples, config.revision)
            found = assess_stream(structure, used.baseline, samples.read, job.start, job.end, kept)
            results = kept.commands()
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
            *results,
            *structures.tell_predictor(keys, Assessed(job, assessment.model_dump_json())),
            *(processes.count(keys.partition, name) for name in counted),
            processes.count(keys.partition, "refit_seconds", took),
        ]

    def _analyse(self, config: structures.Config, job: EventJob) -> list[Command]:
        keys, results = structure_keys(config.structure.id), []
        record = blocks.read_samples(self._db, keys, job.since, job.until)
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
                later=later,
                earlier=self._earlier(config, job),
                past=past_events(self._db, keys, job.start, used.id),
            )
            notes = [*event.notes, *([used.problem] if used.problem else [])]
            scales = scales_at(config.structure, event.start)
            event = event.model_copy(update={"baseline": used.id, "notes": notes, "scales": scales})
            remarks = {"evidence": [*event.evidence, *job.remarks], "remarks": list(job.remarks)}
            event = event.model_copy(update=remarks | {"spliced": job.spliced})
            if not (job.is_first_verdict and job.ongoing):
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


def crews(db: Database, archive: Archive) -> list[Crew]:
    """By niceness: ingestion and prediction come before all, and learning comes last."""

    def waits(*lanes: Lane) -> Callable[[], bool]:
        return lambda: any(queues.waiting(db, lane) for lane in lanes)

    first_verdicts = Crew(
        "first verdicts",
        lambda: RefitWorker(db, archive).first_verdict_turn,
        waits("first"),
        niceness=7,
        patience=0.4,
        most=6,
        standing=1,
        hung=_HUNG_SECONDS,
    )
    analyses = Crew(
        "analyses",
        lambda: RefitWorker(db, archive).turn,
        waits("urgent", "routine"),
        niceness=10,
        patience=2.0,
        most=4,
        standing=1,
        hung=_HUNG_SECONDS,
    )
    records = Crew(
        "records",
        lambda: RecordWorker(db, archive).turn,
        waits("records"),
        niceness=7,
        patience=1.0,
        most=4,
    )
    learning: dict[str, tuple[Callable[[], Callable[[], None]], Callable[[], bool]]] = {
        "commissions": (lambda: CommissionWorker(db, archive).turn, waits("commission", "offers")),
        "networks": (lambda: NetworkWorker(db, archive).turn, waits("networks")),
        "designs": (lambda: DesignWorker(db).turn, waits("designs")),
    }
    return [
        *(first_verdicts, analyses, records),
        *(Crew(name, *work, niceness=13, patience=2.0, most=2) for name, work in learning.items()),
    ]


def run(settings: Settings) -> None:
    """This process only tends the others. It starts no thread, since it forks."""
    compile_all()
    # An orderly exit ends the crews' processes first, so that none outlives the store.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    gc.freeze()  # or each process would copy the pages that its collector visits
    db = open_store(settings)
    archive = Archive(settings.archive_dir)
    tended = [*crews(db, archive), housekeeping.crew(db, archive, settings)]
    beat = heartbeat(db, settings.worker_name("refit"))

    def tend() -> None:
        time.sleep(_TEND_SECONDS)
        for crew in tended:
            for _ in range(crew.tend()):
                processes.count_now(db, "restarts:refit")
        beat()

    keep_running(tend)
