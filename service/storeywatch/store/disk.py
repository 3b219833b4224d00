"""Room on the data directory's disk, and who may use it."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MEBIBYTE = 2**20
_RESERVE = 256 * MEBIBYTE
"""Kept from the archive on any disk: the store's log grows by 64 MiB before it is first rewritten,
and goes on growing while it is."""
_NOTICE = 2048 * MEBIBYTE
"""Room left to the archive at which a warning fires: an earthquake under some 400 buildings."""
_SMALL_DISK = 0.1
"""Neither of the two takes more than this share of a disk."""


@dataclass(frozen=True)
class Room:
    """Bytes."""

    free: int
    total: int
    store: int
    """The embedded store's files, if they lie on this disk."""

    @classmethod
    def at(cls, folder: Path) -> "Room":
        """Of `archive` or `store` in the data directory, which need not exist yet."""
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        usage, store = shutil.disk_usage(existing), 0
        for file in (folder.parent / "store" / "appendonlydir").glob("*"):
            with suppress(FileNotFoundError):  # the log has just been rewritten
                found = file.stat()
                store += found.st_size * (found.st_dev == existing.stat().st_dev)
        return cls(usage.free, usage.total, store)

    @property
    def for_archive(self) -> float:
        """The store's log doubles before it is rewritten, and the new one is written beside it."""
        return self.free - 2 * self.store - min(_RESERVE, _SMALL_DISK * self.total)

    @property
    def is_low(self) -> bool:
        return self.for_archive < min(_NOTICE, _SMALL_DISK * self.total)
