"""Whether the refit workers have time to give every waiting window its whole look-back."""

import time

from storeywatch.store import processes, queues
from storeywatch.store.database import Database

_SHARE = 2 / 3
"""Of `every`, within which a round of windows should end. The rest allows for a wrong guess."""
_WEIGHT = 0.2
"""Of the newest assessment in the running mean."""


class Pace:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._seconds: float | None = None
        """The wall time of an assessment with its look-back."""

    def note(self, seconds: float) -> None:
        usual = seconds if self._seconds is None else self._seconds
        self._seconds = usual + _WEIGHT * (seconds - usual)

    def is_behind(self, queued: float, every: float) -> bool:
        """`queued` is the wall time at which the window in hand came due."""
        waiting = queues.count_due(self._db, "routine")
        if not waiting or self._seconds is None:
            return False
        workers = sum(name.startswith("refit/") for name in processes.live_workers(self._db))
        return time.time() + waiting * self._seconds / max(workers, 1) > queued + _SHARE * every
