"""A file that was handed in, to a record in the archive. This runs in a process of its own."""

import hashlib
import logging
import queue
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import QueueHandler
from pathlib import Path

from storeywatch.domain import limits
from storeywatch.domain.alert import Remark
from storeywatch.domain.epoch import Epoch
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Record
from storeywatch.domain.response import Transfer
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import TimeUnit
from storeywatch.domain.upload import Dating, Purpose, Upload
from storeywatch.records.checks import check_counts, clock_time
from storeywatch.records.files import Limits, RecordFiles
from storeywatch.records.reading import check_channels, hints_for, match_channels, record_of
from storeywatch.records.trace import FIRST_CALENDAR_TIME
from storeywatch.store.archive import Archive

_readers_log = logging.getLogger("storeywatch.records")

_LONGEST_LEAD_IN = 86_400.0
"""s before its trigger at which a file's own times may start. Earlier ones are calendar times."""
_EARLIEST = -2.3e9
"""Unix s, in 1897: before any accelerograph."""


@dataclass(frozen=True)
class IncomingFile:
    """A file, and what its sender said of it."""

    path: Path
    name: str
    purpose: Purpose
    received: Remark
    start: float | None = None
    """Of the first sample, if the file has no calendar times."""
    rate: float | None = None
    time_unit: TimeUnit | None = None
    named: float | None = None
    """The time in the file's name. Failing `start`, it stands for that of the first sample."""
    written: float | None = None
    """When the file was last written. Failing all else, it stands for that of the last sample."""
    can_wait: bool = False
    """It is read again when StationXML comes, so counts need not be taken as they are."""


def read_incoming(
    incoming: IncomingFile, structure: Structure, epochs: Sequence[Epoch], archive: Archive
) -> tuple[Upload, dict[str, tuple[Transfer, ...]]]:
    """The upload, and the responses that its channels were recorded through, where not flat.

    The archive gets the samples, with the file's own times, only if nothing is wrong.
    """
    with _warnings() as notes:
        record = _read(incoming, structure, epochs)
    dating, shift, note = _date(incoming, record, structure.timezone or "UTC")
    start, end = record.start + shift, record.end + shift
    if incoming.purpose != "test":
        _check_times(incoming.name, start, end)
    id = _digest(record, f"{incoming.purpose} {shift if dating == 'given' else None}")
    if incoming.purpose != "test":
        archive.write_upload(structure.id, id, record)
    upload = Upload(
        id=id,
        name=incoming.name,
        purpose=incoming.purpose,
        state="waiting" if incoming.purpose == "event" else "stored",
        received=incoming.received,
        start=start,
        end=end,
        dating=dating,
        shift=shift,
        channels=list(record.channels),
        samples=sum(map(len, record.channels.values())),
        notes=[*notes, *record.notes, *([note] if note else [])],
    )
    return upload, {name: s.transfers for name, s in record.channels.items() if s.transfers}


def _read(incoming: IncomingFile, structure: Structure, epochs: Sequence[Epoch]) -> Record:
    name, rate = incoming.name, incoming.rate or structure.rate
    most = Limits(limits.MAX_UPLOAD_BYTES, limits.MAX_UPLOAD_SAMPLES)
    hints = hints_for(structure, incoming.time_unit, rate=rate)
    traces = RecordFiles(incoming.path, hints, name=name, limits=most, epochs=epochs).traces()
    matches = match_channels(name, traces, structure)
    for match in matches:
        try:
            check_counts(match.channel, match.traces[0])
        except BadInputError as error:
            if incoming.can_wait:
                raise
            _readers_log.warning("%s", error)
    found = {match.channel.name: match.series(match.traces, rate) for match in matches}
    check_channels(name, structure, matches, found)
    return record_of(name, found, name, traces)


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """What the readers would have told a person at a terminal. The list fills as the block ends."""
    logged: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    handler = QueueHandler(logged)
    notes: list[str] = []
    _readers_log.addHandler(handler)
    try:
        yield notes
    finally:
        _readers_log.removeHandler(handler)
    notes += [logged.get().getMessage() for _ in range(logged.qsize())]


def _date(incoming: IncomingFile, record: Record, zone: str) -> tuple[Dating, float, str | None]:
    """Where the calendar times come from, the seconds to add to the file's, and a note on that."""
    if not -_LONGEST_LEAD_IN < record.start < FIRST_CALENDAR_TIME:
        unused = "the file has calendar times of its own, so `start` was not used"
        return "file", 0.0, None if incoming.start is None else unused
    if incoming.start is not None:
        return "given", incoming.start - record.start, None
    lacking = f"{incoming.name} has no calendar times"
    latest = incoming.received.time - record.end
    if incoming.named is not None and incoming.named - record.start <= latest:
        note = f"{lacking}, so it is dated by its name, read as {zone}"
        return "guessed", incoming.named - record.start, note
    if incoming.written is not None:
        note = f"{lacking}, so it is dated by when it was written"
        return "guessed", min(incoming.written - record.end, latest), note
    if incoming.purpose == "event":
        raise BadInputError(f"{lacking}; give `start`, the time of its first sample")
    return "guessed", latest, f"{lacking}, so it is dated by when it was received"


def _check_times(name: str, start: float, end: float) -> None:
    if end > time.time() + limits.MAX_SECONDS_AHEAD:
        raise BadInputError(
            f"{name} ends at {clock_time(end)}, in the future. Times are Unix seconds, and UTC "
            "unless the file or the structure's `timezone` says otherwise"
        )
    if start < _EARLIEST:
        raise BadInputError(f"{name} starts at {start:g} s, too early to be a Unix time")


def _digest(record: Record, terms: str) -> str:
    digest = hashlib.sha256(terms.encode())
    for name, series in sorted(record.channels.items()):
        digest.update(f"\0{name}\0{len(series)}\0".encode())
        digest.update(series.time.tobytes())
        digest.update(series.values.tobytes())
    return digest.hexdigest()[:20]
