"""What every worker does around its own work: outlast the store, and keep its claims alive."""

import ctypes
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


class Activity(ctypes.Structure):
    """What a process is doing, in a form that it can share with its parent. Times are monotonic."""

    _fields_ = (("began", ctypes.c_double), ("ended", ctypes.c_double), ("stays", ctypes.c_bool))
    began: float
    """Of the job in hand; infinite if there is none."""
    ended: float
    """Of the last job."""
    stays: bool


activity = Activity()


def keep_running(turn: Callable[[], object], until: Callable[[], bool] = lambda: False) -> None:
    """Repeats `turn`, and waits while the store is away."""
    away = False
    while not until():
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


def heartbeat(db: Database, worker: str) -> Callable[[], None]:
    """A function to call often, which tells the store that the worker lives when that is due."""
    beaten = -math.inf

    def beat() -> None:
        nonlocal beaten
        now = time.monotonic()
        if now > beaten + _BEAT_SECONDS:
            processes.beat(db, worker)
            beaten = now

    return beat


def start_heartbeat(db: Database, worker: str, is_well: Callable[[], bool] = lambda: True) -> None:
    beat = heartbeat(db, worker)

    def keep_beating() -> None:
        while True:
            with suppress(UnavailableError):
                if is_well():
                    beat()
            time.sleep(_RETRY_SECONDS)

    threading.Thread(target=keep_beating, name="heartbeat", daemon=True).start()


@contextmanager
def holding(db: Database, claim: queues.Claim) -> Iterator[None]:
    """Renews the claim while the work takes its time."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(queues.CLAIM_SECONDS / 4):
            with suppress(UnavailableError):
                claim.renew(db)

    threading.Thread(target=renew, name="claim", daemon=True).start()
    activity.began = time.monotonic()
    try:
        yield
    finally:
        activity.began, activity.ended = math.inf, time.monotonic()
        done.set()
