"""The one door for files, from the API and from the watched folder.

Files are read in other processes. That takes seconds, which ingestion must not wait for, and a
library that crashes on a damaged file then costs only that file.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio
from anyio import to_process, to_thread

from storeywatch.domain.errors import BadInputError, UnavailableError
from storeywatch.domain.limits import MAX_CHANNELS
from storeywatch.domain.structure import Structure
from storeywatch.domain.upload import Upload
from storeywatch.records.stations import read_stationxml
from storeywatch.store import stations, uploads
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.uploads.reading import IncomingFile, read_incoming

_Result = TypeVar("_Result")
_READERS = 2
"""Processes at once. Each may need 2 GB for a record at the limit."""
_LONGEST_READ = 600.0
"""Wall s: twenty times what the largest table takes."""
_MOST_EPOCHS = 20 * MAX_CHANNELS
_NICENESS = 10


class Reception:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive
        self._readers = anyio.CapacityLimiter(_READERS)

    async def take_record(self, structure: Structure, incoming: IncomingFile) -> Upload:
        """Returns once the record is durable. A bad one raises, and changes nothing."""
        keys = structure_keys(structure.id)
        epochs = await to_thread.run_sync(stations.read_epochs, self._db, keys)
        arguments = incoming, structure, epochs, self._archive
        upload, transfers = await self._apart(incoming.name, read_incoming, *arguments)
        if transfers and upload.purpose != "test":
            await to_thread.run_sync(
                stations.note_recorded, self._db, keys, transfers, upload.end or 0.0
            )
        return await to_thread.run_sync(uploads.add, self._db, keys, upload)

    async def take_stationxml(self, structure: Structure, path: Path, name: str) -> None:
        epochs = await self._apart(name, read_stationxml, path, name)
        if len(epochs) > _MOST_EPOCHS:
            raise BadInputError(
                f"{name} has over {_MOST_EPOCHS:,} epochs of channels; "
                "ask for the building's stations alone"
            )
        keys = structure_keys(structure.id)
        await to_thread.run_sync(stations.write_epochs, self._db, keys, epochs)

    async def _apart(self, name: str, read: Callable[..., _Result], *arguments: Any) -> _Result:
        async with self._readers:
            with anyio.move_on_after(_LONGEST_READ):
                try:
                    return await to_process.run_sync(_politely, read, *arguments, cancellable=True)
                except (anyio.BrokenWorkerProcess, MemoryError) as error:
                    raise BadInputError(
                        f"{name}: the reader stopped. The file is damaged, or memory ran out"
                    ) from error
                except OSError as error:
                    raise UnavailableError(f"cannot keep {name}: {error.strerror}") from error
        raise BadInputError(f"{name} could not be read within {_LONGEST_READ:.0f} s")


def _politely(read: Callable[..., _Result], *arguments: Any) -> _Result:
    os.nice(max(_NICENESS - os.nice(0), 0))  # ingestion and prediction come first
    return read(*arguments)
