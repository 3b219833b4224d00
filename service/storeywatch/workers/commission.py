"""Commissions structures in the background, from stored samples, events or uploaded records."""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from storeywatch.commissioning.commission import commission
from storeywatch.commissioning.summary import summarise
from storeywatch.domain.errors import (
    BadInputError,
    NotFoundError,
    StoreywatchError,
    UnavailableError,
)
from storeywatch.domain.jobs import CommissionJob
from storeywatch.domain.record import Record
from storeywatch.store import blocks, commissions, partitions, queues, structures, uploads
from storeywatch.store.archive import Archive
from storeywatch.store.commissions import Commission
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.uploads.groups import whole_records
from storeywatch.workers import offers
from storeywatch.workers.checkpoint import restore
from storeywatch.workers.loop import holding

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


class _CancelledError(Exception):
    pass


def _describe(record: Record) -> str:
    """The samples that there were, which may be fewer than were asked for."""
    longest = max(record.channels.values(), key=len)
    steps = np.diff(longest.time)
    seconds = len(longest) * float(np.median(steps)) if len(steps) else 0.0
    start = datetime.fromtimestamp(record.start, UTC)
    return f"{seconds:.0f} s of samples from {start:%Y-%m-%d %H:%M:%S} UTC"


class CommissionWorker:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive

    def turn(self) -> None:
        claim = queues.claim(self._db, "commission")
        if claim is None:
            if not offers.serve_one(self._db, self._archive):
                time.sleep(_POLL_SECONDS)
            return
        with holding(self._db, claim), suppress(NotFoundError):  # deleted meanwhile
            backlog = queues.Backlog.read(self._db, claim)
            done, results = [], []
            for job in backlog.jobs:
                if isinstance(job, CommissionJob):
                    run = _Run(self._db, self._archive, claim, job)
                    results += run.attempt()
                    done += [job] if run.commission.is_over else []
            backlog.finish(self._db, done, results, pause=_POLL_SECONDS)


class _Run:
    def __init__(
        self, db: Database, archive: Archive, claim: queues.Claim, job: CommissionJob
    ) -> None:
        self._db, self._archive, self._claim, self._job = db, archive, claim, job
        self._keys: StructureKeys = structure_keys(claim.ticket)
        self.commission: Commission = commissions.read(db, self._keys, job.id)
        self._reported = 0.0

    def attempt(self) -> list[Command]:
        """What to commit: the result, or the progress of a span that is still being recorded."""
        try:
            self._check_cancelled()
            if (recorded := self._recorded()) < 1:
                return [self._now(state="recording", stage="Recording", progress=recorded)]
            return self._learn()
        except _CancelledError:
            return [self._now(state="cancelled")]
        except UnavailableError:
            raise
        except StoreywatchError as error:
            return [self._now(state="failed", error=str(error))]
        except Exception:
            log.exception("commissioning failed", extra={"structure": self._keys.id})
            reason = "commissioning failed unexpectedly; the service's log has the cause"
            return [self._now(state="failed", error=reason)]

    def _recorded(self) -> float:
        job = self._job
        if not job.wait:
            return 1.0
        clock = restore(*partitions.read_checkpoint(self._db, self._keys))[1].timeline.clock
        return max(0.0, (clock - job.since) / (job.until - job.since))

    def _records(self) -> list[Record]:
        job = self._job
        if job.events:
            return [self._archive.read_event(self._keys.id, event) for event in job.events]
        if job.records:
            chosen = uploads.read_many(self._db, self._keys, job.records)
            return whole_records(chosen, lambda u: self._archive.read_upload(self._keys.id, u.id))
        record = blocks.read_samples(self._db, self._keys, job.since, job.until)
        if not record.channels:
            raise BadInputError("there are no samples in that span; they are kept for `retention`")
        self._archive.write_span(self._keys.id, job.id, record)
        return [Record(record.channels, "the stored samples")]

    def _learn(self) -> list[Command]:
        self._report("Reading samples", 0.0)
        structure = structures.read_config(self._db, self._keys.id).structure
        records = self._records()
        baseline = commission(structure, records, self._report)
        named = self._job.events or self._job.records
        version = structures.BaselineVersion(
            id=baseline.id,
            created=self.commission.requested.model_copy(update={"time": time.time()}),
            source=self.commission.source if named else _describe(records[0]),
            summary=summarise(baseline).model_dump(mode="json"),
            structure=structure,
        )
        return [
            *structures.add_version(self._keys, version, baseline.to_bytes()),
            self._now(
                state="done",
                stage="",
                progress=1.0,
                baseline=baseline.id,
                warnings=version.warnings,
            ),
        ]

    def _report(self, stage: str, done: float) -> None:
        if time.monotonic() - self._reported >= _POLL_SECONDS / 2:
            self._reported = time.monotonic()
            self._check_cancelled()
            update = self._now(state="running", stage=stage, progress=done)
            self._claim.commit(self._db, [update], release=False)

    def _check_cancelled(self) -> None:
        if commissions.is_cancelled(self._db, self._keys, self._job.id):
            raise _CancelledError

    def _now(self, **fields: Any) -> Command:
        self.commission = self.commission.model_copy(update=fields)
        return commissions.write(self._keys, self.commission)
