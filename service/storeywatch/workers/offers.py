"""Learns from a harmless earthquake, or from the history, and offers a person a new baseline."""

import logging
import time
from contextlib import suppress

from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.extension import extended
from storeywatch.commissioning.summary import summarise
from storeywatch.domain.alert import Remark
from storeywatch.domain.errors import NotFoundError, UnavailableError
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import Job, OfferJob, TrendJob
from storeywatch.domain.record import scaled
from storeywatch.domain.results import QUIET
from storeywatch.store import queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.offers import standing_offer
from storeywatch.workers.loop import holding
from storeywatch.workers.trends import judge_history

log = logging.getLogger(__name__)

_MARGIN = 30.0
"""s either side of the event: the quiet shows the noise, and the ring-down the damping."""


def after(config: structures.Config, event: Event) -> list[Command]:
    """Queues the learning, if the event was harmless by the active baseline."""
    harmless = event.verdict in QUIET and not event.ongoing
    if not (harmless and config.baseline and config.baseline == event.baseline):
        return []
    faulty = tuple(fault.channel for fault in event.sensor_faults)
    job = OfferJob(event.start - _MARGIN, event.end + _MARGIN, event.id, faulty)
    return queues.add_job(structure_keys(config.structure.id), "offers", job)


def serve_one(db: Database, archive: Archive) -> bool:
    """Runs one job, unless an earthquake still waits for its verdict. False if it ran none."""
    claim = queues.claim(db, "offers")
    if claim is None:
        return False
    with holding(db, claim), suppress(NotFoundError):  # deleted meanwhile
        backlog = queues.Backlog.read(db, claim)
        trends = [job for job in backlog.jobs if isinstance(job, TrendJob)]
        events = [job for job in backlog.jobs if isinstance(job, OfferJob)][:1]
        chosen: list[Job] = [] if queues.lengths(db)["urgent"] else [*(events or trends)]
        results: list[Command] = []
        try:
            if chosen and events:
                results = _offer(db, archive, claim.ticket, events[0])
            elif chosen:
                results = judge_history(db, claim.ticket, any(job.afresh for job in trends))
        except UnavailableError:
            raise
        except NotFoundError:  # the archive has lost the record
            pass
        except Exception:
            log.exception("cannot learn from the past", extra={"structure": claim.ticket})
        backlog.finish(db, chosen, results)
        return bool(chosen)
    return False


def _offer(db: Database, archive: Archive, id: str, job: OfferJob) -> list[Command]:
    config = structures.read_config(db, id)
    versions, activations = structures.list_versions(db, id)
    if config.baseline is None or config.misfit or any(job.event in v.events for v in versions):
        return []
    # Building on the standing offer, an aftershock that is no stronger adds no version.
    standing = standing_offer(db, config, versions, activations)
    file = structures.read_baseline_file(db, id, standing.id if standing else config.baseline)
    record = archive.read_event(id, job.event).between(job.since, job.until).without(job.faulty)
    record = scaled(config.structure, record)
    baseline = extended(config.structure, Baseline.from_bytes(file), record)
    if baseline is None:
        return []
    version = structures.BaselineVersion(
        id=baseline.id,
        created=Remark(by="storeywatch", time=time.time()),
        source=f"baseline {config.baseline} and the harmless event {job.event}",
        summary=summarise(baseline).model_dump(mode="json"),
        structure=baseline.structure,
        extends=config.baseline,
        events=[*(standing.events if standing else ()), job.event],
    )
    return structures.add_version(structure_keys(id), version, baseline.to_bytes())
