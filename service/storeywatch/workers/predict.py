"""The `predict` role: holds its share of the partitions and follows their structures."""

import gc
import hashlib
import logging
import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from storeywatch.domain.errors import NotFoundError, UnavailableError
from storeywatch.domain.settings import Settings
from storeywatch.store import partitions, processes
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import PARTITIONS
from storeywatch.store.migrations import open_store
from storeywatch.workers.follower import Follower
from storeywatch.workers.loop import keep_running, start_heartbeat
from storeywatch.workers.salvage import salvage
from storeywatch_models.csnn.bank import load_kernel

log = logging.getLogger(__name__)

_TURN_SECONDS = 0.05
"""The least time between turns. Frames that arrive within it share their reads and an fsync."""
_TICK_SECONDS, _FLEET_TICK_SECONDS = 0.5, 1.0
"""A tick reads every partition, and lets the wall clock act on every structure."""
_FLEET = 50
"""Structures, from which ticks take a noticeable share of a core."""
_COMMIT_SECONDS = 0.06
"""s of work that share a commit. More would delay the first of it. Less would leave most of a turn
to waiting while the disk is slow, as when the store rewrites its log."""
_HUNG_SECONDS = 120.0
"""A turn this long stops the heartbeat, so that another predictor takes over."""
_FAILING_SECONDS = 3.0
"""Turns that fail for this long stop it too: this process alone may have lost the store."""
_YOUNG_OBJECTS = 20_000
"""New objects before a collection. A full one stops a large fleet's predictions for 0.2 s."""


@dataclass
class _Held:
    lease: partitions.Lease
    structures: set[str]
    followers: dict[str, Follower] = field(default_factory=dict)
    resting: dict[str, float] = field(default_factory=dict)
    """Structures that failed, and when the wall clock may next drive them."""


def owner(partition: int, workers: list[str]) -> str:
    """Rendezvous hashing: when a worker comes or goes, only its own partitions move."""
    return max(workers, key=lambda name: hashlib.md5(f"{name}/{partition}".encode()).digest())


class PredictWorker:
    def __init__(self, db: Database, name: str) -> None:
        self._db = db
        self._name = name
        self._wake_signal = db.wake_signal("predict")
        self._held: dict[int, _Held] = {}
        self._behind: set[int] = set()
        self._brief: dict[int, None] = {}
        """Partitions in which only brief frames wait, the longest waiting first."""
        self._tick_seconds = _TICK_SECONDS
        self._peers: list[str] = []
        self._mine: list[int] = []
        self._unserved = 0
        self._full = False
        self._ticked = 0.0
        self._turned = time.monotonic()
        self._failing_since = math.inf

    def is_well(self) -> bool:
        due = min(self._turned + _HUNG_SECONDS, self._failing_since + _FAILING_SECONDS)
        return time.monotonic() < due

    def turn(self) -> None:
        if not self._behind:
            time.sleep(max(0.0, self._turned + _TURN_SECONDS - time.monotonic()))
        self._turned, next_tick = time.monotonic(), self._ticked + self._tick_seconds
        due = self._due(max(0.0, next_tick - self._turned))
        tick = time.monotonic() >= next_tick
        try:
            if tick:
                self._ticked, self._brief = time.monotonic(), {}
                self._rebalance()
            self._advance([number for number in self._held if tick or number in due], tick)
        except UnavailableError:
            self._held = {}  # whether the last commit happened is unknown: ask the checkpoints
            self._failing_since = min(self._failing_since, time.monotonic())
            raise
        if tick:
            self._failing_since = math.inf

    def _due(self, seconds: float) -> set[int]:
        """The partitions to read, within `seconds`.

        Of those with brief frames it takes one a turn. So a few structures are predicted at once,
        and the frames of a fleet are joined, at most until the next tick.
        """
        woken = self._wake_signal.wait(0.0 if self._behind or self._brief else seconds)
        due, self._behind = {number for number in woken if number >= 0} | self._behind, set()
        brief = self._brief | {~number: None for number in woken if number < 0}
        waiting = [number for number in brief if number in self._held and number not in due]
        self._brief = dict.fromkeys(waiting[1:])
        return due.union(waiting[:1])

    def _rebalance(self) -> None:
        peers = sorted(w for w in processes.live_workers(self._db) if w.startswith("predict/"))
        if peers != self._peers:
            self._mine = [n for n in range(PARTITIONS) if peers and owner(n, peers) == self._name]
            self._peers = peers
            log.info("partitions shared out", extra={"held": len(self._mine)})
        self._held = {number: self._held[number] for number in self._mine if number in self._held}
        wanted = [number for number in self._mine if number not in self._held]
        for lease, ids in partitions.acquire(self._db, wanted):
            self._held[lease.keys.number] = _Held(lease, set(ids))
        if (unserved := len(self._mine) - len(self._held)) != self._unserved:
            log.warning("partitions waiting for the store", extra={"count": unserved})
            self._unserved = unserved
        followed = sum(len(held.structures) for held in self._held.values())
        self._tick_seconds = _FLEET_TICK_SECONDS if followed >= _FLEET else _TICK_SECONDS
        with suppress(UnavailableError):  # the node that is away may hold none of ours
            self._full = self._db.is_full()

    def _advance(self, numbers: list[int], tick: bool) -> None:
        """A partition that fails is let go, and resumed from its checkpoints at the next tick."""
        commits: dict[int, Command] = {}
        now = time.time()  # before the read: all that came by then is in it
        batches = partitions.read(self._db, [self._held[number].lease for number in numbers])
        began = time.monotonic()
        for number, batch in zip(numbers, batches, strict=True):
            if batch is None:
                del self._held[number]
                continue
            if partitions.is_full(batch):
                self._behind.add(number)
            held = self._held[number]
            try:
                commands = self._follow(held, batch, now, tick, number not in self._behind)
            except UnavailableError:
                del self._held[number]
                continue
            if batch or commands:
                commits[number] = partitions.commit(held.lease, batch, commands)
            if time.monotonic() > began + _COMMIT_SECONDS:
                self._commit(commits)
                commits, began = {}, time.monotonic()
        self._commit(commits)

    def _commit(self, commits: dict[int, Command]) -> None:
        for number, done in zip(commits, self._db.attempt(list(commits.values())), strict=True):
            if done != 1:
                del self._held[number]

    def _follow(
        self, held: _Held, batch: list[partitions.Entry], now: float, tick: bool, caught_up: bool
    ) -> list[Command]:
        entries = defaultdict(list)
        for entry in batch:
            entries[entry.structure].append(entry)
        held.structures.update(entries)
        idle = [id for id in held.structures if held.resting.get(id, 0.0) <= now] if tick else []
        commands = []
        for id in {*entries, *idle}:
            try:
                if id not in held.followers:
                    held.followers[id] = Follower(self._db, id, now)
                commands += held.followers[id].follow(
                    entries[id], now, caught_up=caught_up and tick, full=self._full
                )
            except UnavailableError:
                raise
            except NotFoundError:  # deleted, with entries still unread
                held.structures.discard(id)
                held.followers.pop(id, None)
            except Exception:
                log.exception("a structure failed", extra={"structure": id})
                held.followers.pop(id, None)
                follower, salvaged = salvage(self._db, id, entries[id], now, full=self._full)
                commands += [*salvaged, processes.count(held.lease.keys, "structure_failures")]
                if follower:
                    held.followers[id] = follower
                else:
                    held.resting[id] = now + 60
        return commands


def run(settings: Settings) -> None:
    load_kernel()
    db = open_store(settings)
    worker = PredictWorker(db, settings.worker_name("predict"))
    start_heartbeat(db, settings.worker_name("predict"), worker.is_well)
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    keep_running(worker.turn)
