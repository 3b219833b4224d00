"""Turns uploaded records into events, which are then analysed as those of a stream are."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

from storeywatch.domain.errors import NotFoundError, UnavailableError
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, Job, RecordJob, RecordRefused
from storeywatch.domain.limits import MAX_EVENT_SECONDS
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.domain.upload import Upload
from storeywatch.events.spells import Spell, find_spell
from storeywatch.events.trigger import CONTEXT
from storeywatch.records.trace import UTC_ASSUMED
from storeywatch.store import earthquakes, findings, processes, queues, structures, uploads
from storeywatch.store.archive import Archive
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import structure_keys
from storeywatch.uploads.groups import NEAR, Group, overlaid, place
from storeywatch.workers.loop import holding

log = logging.getLogger(__name__)

_WAIT_FOR_CHANNELS = 10.0
"""Wall s for which a record that lacks channels waits for another file. Judged without it, strong
shaking would raise an alert that the next file withdraws."""
_POLL_SECONDS = 1.0
_GROUPS_A_TURN = 10
_FAILED = "it could not be turned into an event; the service's log has the cause"


class RecordWorker:
    def __init__(
        self, db: Database, archive: Archive, patience: float = _WAIT_FOR_CHANNELS
    ) -> None:
        self._db = db
        self._archive = archive
        self._patience = patience
        self._wake_signal = db.wake_signal("records")

    def turn(self) -> None:
        claim = queues.claim(self._db, "records")
        if claim is None:
            self._wake_signal.wait(_POLL_SECONDS)
            return
        with holding(self._db, claim), suppress(NotFoundError):  # deleted meanwhile
            backlog = queues.Backlog.read(self._db, claim)
            structure = structures.read_config(self._db, claim.ticket).structure
            jobs = {job.id: job for job in backlog.jobs if isinstance(job, RecordJob)}
            site = _Turn(self._db, self._archive, structure)
            results = site.serve(list(jobs), time.time() - self._patience)
            done: list[Job] = [job for id, job in jobs.items() if id not in site.waiting]
            backlog.finish(self._db, done, results, pause=_POLL_SECONDS)


class _Turn:
    """One turn's work for one structure."""

    def __init__(self, db: Database, archive: Archive, structure: Structure) -> None:
        self._db, self._archive, self._structure = db, archive, structure
        self._keys = structure_keys(structure.id)
        self._taken: set[str] = set()
        """Ids of events that uploads have made, some of which may not be analysed yet."""
        self.waiting: set[str] = set()

    def serve(self, ids: Sequence[str], overdue: float) -> list[Command]:
        """What to commit. A record that lacks channels waits, unless it came before `overdue`."""
        new = sorted(uploads.read_many(self._db, self._keys, ids), key=lambda u: u.received.time)
        groups, commands = self._earlier_groups(new), []
        for upload in new:
            try:
                place(upload, groups, self._load)
            except (OSError, NotFoundError):
                commands += self._refuse([upload])
        served = 0
        for group in sorted(groups, key=lambda group: -group.end):  # the newest matters most
            if not (fresh := [each for each in group.uploads if each.state == "waiting"]):
                continue
            present = {name for each in group.uploads for name in each.channels}
            whole = all(channel.name in present for channel in self._structure.motion_channels)
            if served == _GROUPS_A_TURN or not (whole or fresh[-1].received.time <= overdue):
                self.waiting.update(each.id for each in fresh)
                continue
            served += 1
            try:
                commands += self._queue_event(group, fresh)
            except UnavailableError:
                raise
            except Exception:
                commands += self._refuse(fresh)
        return commands

    def _load(self, upload: Upload) -> Record:
        return self._archive.read_upload(self._keys.id, upload.id)

    def _earlier_groups(self, new: Sequence[Upload]) -> list[Group]:
        since = min((upload.start or 0.0 for upload in new), default=math.inf) - NEAR
        groups: dict[str, Group] = {}
        found = uploads.ending_after(self._db, self._keys, since)
        for upload in sorted(found, key=lambda upload: upload.received.time):
            if upload.event:
                groups.setdefault(upload.event, Group([])).uploads.append(upload)
        self._taken.update(groups)
        return list(groups.values())

    def _queue_event(self, group: Group, fresh: Sequence[Upload]) -> list[Command]:
        keys, records = self._keys, group.records(self._load)
        known = self._known_event(group)
        id = group.uploads[0].event or (known.id if known else None)
        first, last = group.start, math.nextafter(group.end, math.inf)
        if known:
            first, last = min(first, known.start), max(last, known.end)
            with suppress(NotFoundError):
                records.insert(0, self._archive.read_event(keys.id, known.id))
        record = overlaid(records)
        spell = find_spell(self._structure, record.between(first, last))
        id = id or self._new_id(spell)
        self._taken.add(id)
        revision = 1 + max(known.revision if known else 0, *(u.revision for u in group.uploads))
        kept = record.between(spell.start - CONTEXT, spell.end + CONTEXT)
        job = EventJob(
            since=spell.start,  # it needs none of the store's samples
            until=spell.start,
            id=id,
            start=spell.start,
            end=spell.end,
            ongoing=False,
            revision=revision,
            peak=spell.peak,
            remarks=(*spell.remarks, *_doubts(group)),
        )
        try:
            self._archive.write_event(keys.id, id, revision, kept)
        except OSError:  # the record is safe, so wait for room
            log.exception("cannot archive an event", extra={"structure": keys.id})
            self.waiting.update(each.id for each in fresh)
            return [processes.count(keys.partition, "archive_failures")]
        update = {"state": "stored", "event": id, "revision": revision}
        stored = (uploads.write(keys, each.model_copy(update=update)) for each in fresh)
        return [*(step for steps in stored for step in steps), *queues.add_job(keys, "urgent", job)]

    def _known_event(self, group: Group) -> Event | None:
        """The group's own event once it is analysed, or one that the stream saw at its time."""
        db, keys = self._db, self._keys
        if own := group.uploads[0].event:
            with suppress(NotFoundError):
                return findings.read_event(db, keys, own)
        elif group.uploads[0].dating != "guessed":
            [onsets] = earthquakes.read_onsets(
                db, [keys.id], group.start - MAX_EVENT_SECONDS, group.end
            )
            for onset in onsets:
                event = findings.read_event(db, keys, onset.event)
                if event.id not in self._taken and event.end > group.start:
                    return event
        return None

    def _new_id(self, spell: Spell) -> str:
        stem = f"{datetime.fromtimestamp(spell.start, UTC):%Y%m%dT%H%M%SZ}"
        ids = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        free = (id for id in ids if id not in self._taken)
        return next(id for id in free if not self._db.one("HEXISTS", self._keys("events"), id))

    def _refuse(self, failed: Sequence[Upload]) -> list[Command]:
        keys = self._keys
        log.exception("a record failed", extra={"structure": keys.id, "record": failed[0].id})
        commands = [processes.count(keys.partition, "structure_failures")]
        for upload in failed:
            refused = upload.model_copy(update={"state": "refused", "error": _FAILED})
            commands += uploads.write(keys, refused)
        return commands + structures.tell_predictor(keys, RecordRefused(failed[0].name, _FAILED))


def _doubts(group: Group) -> list[str]:
    if group.uploads[0].dating != "guessed":
        return [UTC_ASSUMED] if any(UTC_ASSUMED in each.notes for each in group.uploads) else []
    doubts = ["The record has no calendar times, so its date is a guess."]
    if len({frozenset(upload.channels) for upload in group.uploads}) > 1:
        doubts.append("Its files are taken to share one clock.")
    return doubts
