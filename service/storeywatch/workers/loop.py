"""What every worker does around its own work: outlast the store, and keep its claims alive."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from storeywatch.domain.errors import UnavailableError
from storeywatch.store import processes, queues
from storeywatch.store.database import Database

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.25
_BEAT_SECONDS = 1.5
_ANNOUNCE_SECONDS = 600.0


def keep_running(turn: Callable[[], object]) -> None:
    """Repeats `turn` for ever, and waits while the store is away."""
    away = False
    while True:
        try:
            turn()
        except UnavailableError as error:
            if not away:
                log.warning("waiting for the store", extra={"cause": str(error)})
            away = True
            time.sleep(_RETRY_SECONDS)
        else:
            if away:
                log.info("the store is back")
            away = False


def start_heartbeat(db: Database, worker: str, is_well: Callable[[], bool] = lambda: True) -> None:
    def beat() -> None:
        announced = -math.inf
        while True:
            try:
                if time.monotonic() > announced + _ANNOUNCE_SECONDS:
                    processes.expect(db, worker.partition("/")[0])
                    announced = time.monotonic()
                if is_well():
                    processes.beat(db, worker)
                    time.sleep(_BEAT_SECONDS - _RETRY_SECONDS)
            except UnavailableError:
                pass
            time.sleep(_RETRY_SECONDS)

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()


@contextmanager
def holding(db: Database, claim: queues.Claim) -> Iterator[None]:
    """Renews the claim while the work takes its time."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(queues.CLAIM_SECONDS / 4):
            with suppress(UnavailableError):
                claim.renew(db)

    threading.Thread(target=renew, name="claim", daemon=True).start()
    try:
        yield
    finally:
        done.set()
