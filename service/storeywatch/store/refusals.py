"""The last frame that a structure refused, for the person who is setting up its logger."""

import time
from contextlib import suppress

from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.results import Result
from storeywatch.store.database import Database
from storeywatch.store.keys import StructureKeys, structure_keys

_KEPT_SECONDS = 86_400
_PAUSE_SECONDS = 2.0
"""s between writes for one structure, so that a stream of bad frames cannot slow good ones."""


class Refusal(Result):
    time: float
    """By the wall clock."""
    message: str


class RefusalLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._written: dict[str, float] = {}

    def note(self, id: str, message: str) -> None:
        now = time.time()
        if abs(now - self._written.get(id, 0.0)) >= _PAUSE_SECONDS:
            self._written[id] = now
            text = message.encode(errors="replace").decode()  # it may quote invalid Unicode
            refusal = Refusal(time=now, message=text).model_dump_json()
            with suppress(UnavailableError):
                self._db.one("SET", structure_keys(id)("refusal"), refusal, "EX", _KEPT_SECONDS)


def read_refusal(db: Database, keys: StructureKeys) -> Refusal | None:
    stored = db.one("GET", keys("refusal"))
    return Refusal.model_validate_json(stored) if stored else None
