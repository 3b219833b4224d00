"""Raw records that outlive `retention`: immutable files in a directory that all hosts share.

The records of one structure overlap: events share their contexts, and an upload becomes an event.
So samples lie in compressed pieces, each sample once, and a record is a list of pieces.
"""

import errno
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.frames import whole_frames
from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.store.disk import Room
from storeywatch.store.migrations import old_archive
from storeywatch.store.packing import pack_samples, unpack

_DAY = 86_400
_LONGEST_WRITE = 3600.0
"""s after which a file that no record lists has no writer left."""
_MOST_COMPARED = 100
"""Pieces searched for a record's samples. Only undated files, which all begin at 0, come near."""


class _Listing(msgspec.Struct):
    """A record, as JSON."""

    spans: dict[str, tuple[float, float]]
    """Each channel's first and last time."""
    pieces: dict[str, list[str]]
    """For each path under `samples`, the channels that it gives within their spans."""
    version: int = 2


@dataclass(frozen=True)
class Archive:
    """A piece is a MessagePack list of blocks, named by its first and last second."""

    root: Path

    def write_event(self, structure: str, event: str, revision: int, record: Record) -> None:
        """Each revision holds all samples of the one before, which it replaces."""
        self._write(structure, f"events/{event}/{revision:06}", record)
        for path in self._files(structure, f"events/{event}/*")[:-1]:
            path.unlink(missing_ok=True)

    def read_event(self, structure: str, event: str) -> Record:
        if (record := self._read(structure, f"events/{event}/*", f"event {event}")) is None:
            raise NotFoundError(
                f"the archive holds no samples of the event {event!r}; those of a harmless one go "
                "after --keep-harmless-days"
            )
        return record

    def write_predictions(self, structure: str, event: str, predicted: Record) -> None:
        """What the healthy building would have done in an event, in SI."""
        self._write(structure, f"predictions/{event}", predicted)

    def read_predictions(self, structure: str, event: str) -> Record:
        """Empty for an event that no baseline predicted."""
        return self._read(structure, f"predictions/{event}", "") or Record({})

    def write_span(self, structure: str, commission: str, record: Record) -> None:
        self._write(structure, f"commissions/{commission}", record)

    def write_upload(self, structure: str, upload: str, record: Record) -> None:
        self._write(structure, f"records/{upload}", record)

    def read_upload(self, structure: str, upload: str) -> Record:
        if (record := self._read(structure, f"records/{upload}", f"record {upload}")) is None:
            raise NotFoundError(f"the archive holds no samples of the record {upload!r}")
        return record

    def set_aside(self, structure: str) -> None:
        """Keeps a deleted structure's records apart from those of a new one with its id."""
        with suppress(FileNotFoundError):
            (self.root / structure).rename(self.root / f"{structure}.deleted-{time.time_ns()}")

    def events_before(self, structure: str, wall: float) -> list[str]:
        """The events whose samples were last written before this time."""
        files = self._files(structure, "events/*/*")
        return [path.parent.name for path in files if path.stat().st_mtime < wall]

    def remove_event(self, structure: str, event: str) -> None:
        """`sweep` frees those of its samples that no other record has."""
        for name in (f"predictions/{event}", f"events/{event}/*"):
            for path in self._files(structure, name):
                path.unlink(missing_ok=True)
        with suppress(OSError):  # a revision is being written
            (self.root / structure / "events" / event).rmdir()

    def sweep(self, structure: str) -> None:
        """Deletes the pieces that no record lists, and the files of writers that were killed."""
        folder, stale = self.root / structure, time.time() - _LONGEST_WRITE
        listed: set[str] = set()
        for path in folder.rglob("*.json"):
            with suppress(FileNotFoundError):  # its successor has touched the pieces that it keeps
                listed.update(_listing(path).pieces)
        for path in [*folder.glob("samples/*/*.swp"), *folder.rglob("*.part")]:
            with suppress(FileNotFoundError):
                if f"{path.parent.name}/{path.name}" not in listed and path.stat().st_mtime < stale:
                    # A writer touches what it takes up again. From here on it can do so no more.
                    doomed = path.rename(path.with_suffix(".part"))
                    doomed.unlink() if doomed.stat().st_mtime < stale else doomed.rename(path)

    def convert(self, structure: str) -> None:
        """Rewrites the records that have the old format, and keeps their ages."""
        folder = self.root / structure
        for path in sorted(folder.rglob(f"*{old_archive.SUFFIX}")):
            with suppress(FileNotFoundError):  # a later revision has replaced it
                name, age = path.relative_to(folder).with_suffix(""), path.stat().st_mtime
                kin = f"{name.parent}/*" if name.parts[0] == "events" else str(name)
                if self._files(structure, kin)[-1:] == [path]:
                    self._write(structure, str(name), old_archive.read(path))
                    os.utime(path.with_suffix(".json"), (age, age))
                path.unlink()

    def _files(self, structure: str, pattern: str) -> list[Path]:
        """Oldest first. The pattern has no suffix."""
        folder, suffixes = self.root / structure, (old_archive.SUFFIX, ".json")
        found = [path for suffix in suffixes for path in folder.glob(pattern + suffix)]
        return sorted(found, key=lambda path: path.stem)

    def _read(self, structure: str, pattern: str, name: str) -> Record | None:
        files = self._files(structure, pattern)
        while files:
            try:
                if files[-1].suffix == old_archive.SUFFIX:
                    return Record(old_archive.read(files[-1]).channels, name)
                return Record(self._joined(structure, _listing(files[-1])), name)
            except FileNotFoundError:
                listed, files = files, self._files(structure, pattern)
                if files == listed:  # it was not just replaced, so a piece is lost
                    break
        return None

    def _joined(self, structure: str, listing: _Listing) -> dict[str, Series]:
        parts: dict[str, list[Series]] = {name: [NO_SAMPLES] for name in listing.spans}
        for piece, names in listing.pieces.items():
            for name, series in _piece(self.root / structure / "samples" / piece):
                if name in names:
                    parts[name].append(_within(series, *listing.spans[name]))
        channels = {}
        for name, found in parts.items():
            times = np.concatenate([part.time for part in found])
            order = np.argsort(times, kind="stable")
            values = np.concatenate([part.values for part in found])
            channels[name] = Series(times[order], values[order])
        return channels

    def _write(self, structure: str, name: str, record: Record) -> None:
        folder, channels = self.root / structure, record.channels
        channels = {channel: series for channel, series in channels.items() if len(series)}
        spans = {c: (float(s.time[0]), float(s.time[-1])) for c, s in channels.items()}
        unstored = {channel: np.ones(len(series), bool) for channel, series in channels.items()}
        pieces: dict[str, list[str]] = {}
        for path in _overlapping(folder / "samples", spans):
            with suppress(FileNotFoundError):  # swept meanwhile
                shared = {
                    channel: rows
                    for channel, series in _piece(path)
                    if channel in channels
                    and len(rows := _rows(_within(series, *spans[channel]), channels[channel]))
                    and unstored[channel][rows].all()
                }
                if shared:
                    os.utime(path)
                    pieces[f"{path.parent.name}/{path.name}"] = list(shared)
                for channel, rows in shared.items():
                    unstored[channel][rows] = False
        new = {
            channel: Series(channels[channel].time[rows], channels[channel].values[rows])
            for channel, rows in unstored.items()
            if rows.any()
        }
        if new:
            first, last = int(Record(new).start // 1), int(Record(new).end // 1)
            piece = f"{first // _DAY}/{first}_{last}_{uuid.uuid4().hex[:12]}.swp"
            blocks = [pack_samples(frame) for frame in whole_frames(new.items())]
            self._put(folder / "samples" / piece, msgspec.msgpack.encode(blocks))
            pieces[piece] = list(new)
        self._put(folder / f"{name}.json", msgspec.json.encode(_Listing(spans, pieces)))

    def _put(self, path: Path, data: bytes) -> None:
        """Whole or not at all, and safe from a power cut."""
        if len(data) > Room.at(self.root).for_archive:
            raise OSError(errno.ENOSPC, "What is left of the archive's disk is kept for the store")
        created = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
        for entry in (path, *created):
            folder = os.open(entry.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def _listing(path: Path) -> _Listing:
    return msgspec.json.decode(path.read_bytes(), type=_Listing)


def _piece(path: Path) -> Iterator[tuple[str, Series]]:
    for block in msgspec.msgpack.decode(path.read_bytes(), type=list[bytes]):
        yield from unpack(block).series()


def _within(series: Series, first: float, last: float) -> Series:
    return series.between(first, np.nextafter(last, np.inf))


def _rows(part: Series, whole: Series) -> NDArray[np.intp]:
    """Where `whole` has each of the samples of `part`; empty unless it has them all."""
    rows = whole.time.searchsorted(part.time)
    same = np.array_equal(whole.time[rows], part.time)
    return rows if same and np.array_equal(whole.values[rows], part.values) else rows[:0]


def _overlapping(samples: Path, spans: dict[str, tuple[float, float]]) -> list[Path]:
    """The pieces that may share samples with these spans, the longest first."""
    if not spans or not samples.is_dir():
        return []
    first, last = min(a for a, _ in spans.values()), max(b for _, b in spans.values())
    days = [
        day for day in samples.glob("*[0-9]") if first / _DAY - 2 < int(day.name) <= last / _DAY
    ]
    found = []
    for path in (path for day in days for path in day.glob("*.swp")):
        start, end = map(int, path.name.split("_")[:2])
        if start <= last and first < end + 1:
            found.append((start - end, path))
    return [path for _, path in sorted(found)[:_MOST_COMPARED]]
