"""Raw records that outlive `retention`: immutable files in a directory that all hosts share."""

import os
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.record import Record, Series

_VERSION = 1
_LONGEST_WRITE = 60.0
"""s since an unfinished file last grew, after which no writer is left."""


@dataclass(frozen=True)
class Archive:
    """Each record is NumPy's .npz: `version`, `names`, then `time<i>` and `values<i>`, as sent."""

    root: Path

    def write_event(self, structure: str, event: str, revision: int, record: Record) -> None:
        """Each revision holds all samples of the one before, which it replaces."""
        _write(self.root / structure / "events" / event / f"{revision:06}.npz", record)
        for path in self._revisions(structure, event)[:-2]:  # a reader may have just listed one
            path.unlink(missing_ok=True)

    def read_event(self, structure: str, event: str) -> Record:
        revisions = self._revisions(structure, event)
        if not revisions:
            raise NotFoundError(f"the archive holds no record of the event {event!r}")
        return _read(revisions[-1], f"event {event}")

    def write_predictions(self, structure: str, event: str, predicted: Record) -> None:
        """What the healthy building would have done in an event, in SI."""
        _write(self.root / structure / "predictions" / f"{event}.npz", predicted)

    def read_predictions(self, structure: str, event: str) -> Record:
        """Empty for an event that no baseline predicted."""
        path = self.root / structure / "predictions" / f"{event}.npz"
        return _read(path, "") if path.exists() else Record({})

    def write_span(self, structure: str, commission: str, record: Record) -> None:
        _write(self.root / structure / "commissions" / f"{commission}.npz", record)

    def write_upload(self, structure: str, upload: str, record: Record) -> None:
        _write(self.root / structure / "records" / f"{upload}.npz", record)

    def read_upload(self, structure: str, upload: str) -> Record:
        path = self.root / structure / "records" / f"{upload}.npz"
        if not path.exists():
            raise NotFoundError(f"the archive holds no samples of the record {upload!r}")
        return _read(path, f"record {upload}")

    def set_aside(self, structure: str) -> None:
        """Keeps a deleted structure's records apart from those of a new one with its id."""
        with suppress(FileNotFoundError):
            (self.root / structure).rename(self.root / f"{structure}.deleted-{time.time_ns()}")

    def _revisions(self, structure: str, event: str) -> list[Path]:
        return sorted((self.root / structure / "events" / event).glob("*.npz"))


def _read(path: Path, name: str) -> Record:
    with np.load(path) as file:
        channels = {
            str(channel): Series(file[f"time{at}"], file[f"values{at}"])
            for at, channel in enumerate(file["names"])
        }
    return Record(channels, name)


def _write(path: Path, record: Record) -> None:
    arrays = {"version": np.array(_VERSION), "names": np.array(list(record.channels), dtype=str)}
    for at, series in enumerate(record.channels.values()):
        arrays |= {f"time{at}": series.time, f"values{at}": series.values}
    path.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in path.parent.glob("*.part"):  # by a process that was killed
        with suppress(FileNotFoundError):
            if time.time() - abandoned.stat().st_mtime > _LONGEST_WRITE:
                abandoned.unlink()
    descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
