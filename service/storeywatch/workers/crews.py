"""Processes for one kind of job, which grow in number so that no job waits behind a long one.

A job cannot be interrupted, but the system shares the cores out between processes, by priority.
They are forked from a process that has loaded the analysis, and so start within milliseconds.
"""

import logging
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess

from storeywatch.workers import loop

log = logging.getLogger(__name__)

_SPARE_SECONDS = 30.0
"""s without a job after which a process that is not standing ends, and returns its memory."""
_FORK = multiprocessing.get_context("fork")


@dataclass
class Crew:
    name: str
    turns: Callable[[], Callable[[], object]]
    """In a new process, makes the function that runs one job, or waits briefly for one."""
    is_wanted: Callable[[], bool]
    """Whether a job waits."""
    niceness: int
    patience: float
    """s for which a job may keep the next one waiting."""
    most: int
    standing: int = 0
    """Processes that stay while there is no work, so that their caches are warm."""
    hung: float = math.inf
    """s after which a job's process is killed. Its claim then lapses."""
    _members: dict[BaseProcess, loop.Activity] = field(default_factory=dict)
    _looked: float = -math.inf

    def tend(self) -> int:
        """Starts a process if one is needed. Returns how many have died since the last call."""
        now, died = time.monotonic(), 0
        for process, activity in list(self._members.items()):
            if now - activity.began > self.hung:
                process.kill()
            if (status := process.exitcode) is not None:
                del self._members[process]
                if status:
                    log.error("a process died", extra={"child": self.name, "status": status})
                    died += 1
        standing = sum(activity.stays for activity in self._members.values())
        stuck = all(now - activity.began > self.patience for activity in self._members.values())
        if standing < self.standing:
            self._start(stays=True)
        elif stuck and len(self._members) < self.most and self._looks(now) and self.is_wanted():
            self._start(stays=False)
        return died

    def _looks(self, now: float) -> bool:
        """Asking the store costs CPU, so a patient crew asks only once a second."""
        if now < self._looked + min(self.patience / 2, 1.0):
            return False
        self._looked = now
        return True

    def _start(self, *, stays: bool) -> None:
        activity = _FORK.RawValue(loop.Activity, math.inf, time.monotonic(), stays)
        process = _FORK.Process(target=self._work, args=[activity], name=self.name, daemon=True)
        process.start()
        self._members[process] = activity

    def _work(self, activity: loop.Activity) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.nice(self.niceness)
        threading.Thread(target=_end_with_the_parent, daemon=True).start()
        loop.activity = activity
        loop.keep_running(
            self.turns(),
            until=lambda: not activity.stays and time.monotonic() > activity.ended + _SPARE_SECONDS,
        )


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)
