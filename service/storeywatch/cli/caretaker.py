"""Watches the disks of one `serve`, and tells every building of trouble on this host."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path

from storeywatch.domain.jobs import HostTrouble
from storeywatch.store import structures
from storeywatch.store.database import Database, atomic
from storeywatch.store.disk import MEBIBYTE, Room
from storeywatch.store.embedded import EmbeddedServer
from storeywatch.store.keys import structure_keys

log = logging.getLogger(__name__)

_REPEAT_SECONDS = 60.0
"""A disk's alert resolves when these reports stop."""
_STAGES = (
    "The service's disk is nearly full, with {} MiB free. Make room soon",
    "The service's disk has {} MiB free, which are kept for the store: no more events can be "
    "archived. Make room now",
    "The service's disk is full, with {} MiB free. Samples are refused, so the building is "
    "unwatched. Make room now",
)


class Caretaker:
    def __init__(self, db: Database, archive: Path | None, server: EmbeddedServer | None) -> None:
        """`archive` is None if no role here writes to it."""
        self._db = db
        self._server = server
        self._folders = [*([archive] if archive else []), *([server.folder] if server else [])]
        self._told = (-1, -math.inf)
        """The last stage that was reported, and when."""

    def turn(self) -> None:
        """Raises UnavailableError while the store is away, and then carries on where it was."""
        if server := self._server:
            server.adapt_to_disk(self._db)
            while server.repairs:
                self._tell(HostTrouble("repair", server.repairs[0]))
                del server.repairs[0]
        if trouble := self._disk_trouble():
            stage, at = self._told
            if trouble.stage > stage or time.monotonic() > at + _REPEAT_SECONDS:
                self._tell(trouble)
                self._told = trouble.stage, time.monotonic()

    def _disk_trouble(self) -> HostTrouble | None:
        rooms = []
        for folder in self._folders:
            with suppress(OSError):  # a folder that cannot be read fails its writers, who report it
                rooms.append(Room.at(folder))
        room = min(rooms, key=lambda each: each.for_archive, default=None)
        full = self._server is not None and self._server.is_out_of_room
        if room is None or not (full or any(each.is_low for each in rooms)):
            return None
        stage = 2 if full else int(room.for_archive <= 0)
        return HostTrouble("disk", _STAGES[stage].format(room.free // MEBIBYTE), stage)

    def _tell(self, trouble: HostTrouble) -> None:
        everyone = map(structure_keys, structures.list_structures(self._db))
        self._db.many([atomic(k("meta"), structures.tell_predictor(k, trouble)) for k in everyone])
        log.warning(trouble.summary)
