"""Frames on disk until the service has them, in one SQLite file a structure."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from storeywatch.domain.batching import FRAME_CELLS
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.frames import Frame

_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA fullfsync = ON;
CREATE TABLE IF NOT EXISTS frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT, frame BLOB NOT NULL, refusal TEXT
);
CREATE INDEX IF NOT EXISTS waiting ON frames (id) WHERE refusal IS NULL;
PRAGMA user_version = {_VERSION};
"""

Batch = Sequence[tuple[int, Frame]]
"""Frames beside their numbers in the spool."""


@dataclass(frozen=True)
class Refusal:
    """A frame that the service would not take. It stays in the spool."""

    frame: Frame
    reason: str


class Spool:
    """Safe to use from several threads."""

    def __init__(self, path: Path, max_bytes: int, durable: bool) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise UnavailableError(f"cannot open the spool {path}: {error}") from error
        with self._transaction() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise UnavailableError(f"{path} was written by a newer storeywatch; upgrade")
            database.executescript(_SCHEMA)
            # In WAL mode, NORMAL survives the program's death, and FULL a power cut as well.
            database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise UnavailableError(f"cannot use the spool {self._path}: {error}") from error

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def add(self, frames: Sequence[Frame]) -> None:
        """All of the frames, or none."""
        rows = [(frame.to_binary(),) for frame in frames]
        with self._transaction() as database:
            pages, free, page_size = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
            if (pages - free) * page_size + sum(len(row[0]) for row in rows) > self._max_bytes:
                raise UnavailableError(
                    f"the spool {self._path} is full at {self._max_bytes} bytes, "
                    "so these samples were not taken"
                )
            database.executemany("INSERT INTO frames (frame) VALUES (?)", rows)

    def oldest(self) -> Batch:
        """The oldest waiting frames: as many as surely fit into one."""
        batch: list[tuple[int, Frame]] = []
        names: set[str] = set()
        rows = 0
        query = "SELECT id, frame FROM frames WHERE refusal IS NULL ORDER BY id LIMIT 2000"
        with self._transaction() as database, closing(database.execute(query)) as found:
            for number, data in found:
                frame = Frame.from_binary(data)
                names.update(frame.names)
                rows += len(frame.time)
                if batch and rows * (1 + len(names)) > FRAME_CELLS:
                    break
                batch.append((number, frame))
        return batch

    def waiting(self) -> range:
        """From the number of the first waiting frame to that of the last."""
        query = "SELECT id FROM frames WHERE refusal IS NULL ORDER BY id {} LIMIT 1"
        with self._transaction() as database:
            first, last = (database.execute(query.format(o)).fetchone() for o in ("ASC", "DESC"))
        return range(first[0], last[0] + 1) if first and last else range(0)

    def remove(self, batch: Batch) -> None:
        with self._transaction() as database:
            database.executemany("DELETE FROM frames WHERE id = ?", ((n,) for n, _ in batch))

    def refuse(self, number: int, reason: str) -> None:
        with self._transaction() as database:
            database.execute("UPDATE frames SET refusal = ? WHERE id = ?", (reason, number))

    def refused(self) -> list[Refusal]:
        query = "SELECT frame, refusal FROM frames WHERE refusal IS NOT NULL ORDER BY id"
        with self._transaction() as database:
            return [Refusal(Frame.from_binary(data), why) for data, why in database.execute(query)]

    def retry_refused(self) -> None:
        with self._transaction() as database:
            database.execute("UPDATE frames SET refusal = NULL WHERE refusal IS NOT NULL")

    def discard_refused(self) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM frames WHERE refusal IS NOT NULL")
