"""Keeps the archive small: harmless events age out, and samples that no record has are freed."""

import logging
import math
import time

from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.results import QUIET
from storeywatch.domain.settings import Settings
from storeywatch.store import alerts, earthquakes, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database
from storeywatch.store.inspections import read_inspections
from storeywatch.store.keys import structure_keys
from storeywatch.workers.crews import Crew

log = logging.getLogger(__name__)

_ROUND_SECONDS = 6 * 3600.0


def crew(db: Database, archive: Archive, settings: Settings) -> Crew:
    """One process, which yields to all others."""
    keeper = Housekeeper(db, archive, settings.keep_harmless_days)
    return Crew(
        "housekeeping",
        lambda: keeper.turn,
        lambda: False,
        niceness=19,
        patience=math.inf,
        most=1,
        standing=1,
    )


class Housekeeper:
    def __init__(self, db: Database, archive: Archive, keep_harmless_days: float | None) -> None:
        self._db = db
        self._archive = archive
        self._days = keep_harmless_days

    def turn(self) -> None:
        for id in structures.list_structures(self._db):
            try:
                self.tidy(id)
            except UnavailableError:
                raise
            except Exception as error:  # one bad file must not keep the others' room
                log.warning("cannot tidy the archive", extra={"structure": id, "cause": str(error)})
        time.sleep(_ROUND_SECONDS)

    def tidy(self, id: str) -> None:
        if self._days is not None:
            old = self._archive.events_before(id, time.time() - self._days * 86_400)
            for event in self._harmless(id, old):
                self._archive.remove_event(id, event)
        self._archive.sweep(id)
        self._archive.convert(id)

    def _harmless(self, id: str, events: list[str]) -> list[str]:
        """Those known to have a quiet verdict, no alert and no inspection."""
        db, keys = self._db, structure_keys(id)
        if not events:
            return []
        noted = {each.event for each in read_inspections(db, [keys])[0]}
        noted |= alerts.events_with_alerts(db, keys)
        digests = earthquakes.read_digests(db, {id: events})[id].values()
        return [x.id for x in digests if x.verdict in QUIET and not any(map(x.includes, noted))]
