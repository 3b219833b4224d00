"""Queues that any number of workers share: refits, commissions and notifications.

A queue is a sorted set of tickets by the time that they are due, which gives backoff and
take-over with one mechanism. A refit ticket stands for all the waiting jobs of one structure, so
that structures take turns and a worker can choose among the windows of each.
"""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import msgspec

from storeywatch.domain.jobs import EventJob, Job, Lane, WindowJob
from storeywatch.domain.units import GRAVITY
from storeywatch.store.database import Command, Database, guarded, script, wake
from storeywatch.store.keys import ALL_PARTITIONS, PartitionKeys, StructureKeys, structure_keys

Queue = Lane | Literal["outbox", "deliveries"]
CLAIM_SECONDS = 10.0
"""After this long without renewal, another worker takes the ticket."""
_HEAD_START = 60.0
"""s by which shaking moves a window ahead, and shaking of 1 g an event's later analyses. The bound
prevents starving."""
FIRST_VERDICTS = 0.0
"""The time by which a first verdict's ticket is due, and no other."""

_decode_job = msgspec.json.Decoder(Job).decode


@dataclass(frozen=True)
class Claim:
    queue: Queue
    partition: PartitionKeys
    ticket: str
    token: str

    @property
    def key(self) -> str:
        return self.partition(self.queue)

    def commit(self, db: Database, commands: Sequence[Command], *, release: bool = True) -> bool:
        """Runs `commands` atomically; False, with no effect, if the claim has passed to another."""
        claims = f"{self.key}:claims"
        steps = [*commands, ("HDEL", claims, self.ticket)] if release else commands
        return bool(db.one(*guarded(claims, self.ticket, self.token, steps)))

    def renew(self, db: Database) -> bool:
        later = ("ZADD", self.key, "XX", time.time() + CLAIM_SECONDS, self.ticket)
        return self.commit(db, [later], release=False)


def waiting(db: Database, queue: Queue, due: float | None = None) -> list[PartitionKeys]:
    """The partitions that have a ticket due by now, or by `due`: the one due longest first."""
    due = time.time() if due is None else due
    heads = db.many(
        [
            ("ZRANGEBYSCORE", keys(queue), "-inf", due, "WITHSCORES", "LIMIT", 0, 1)
            for keys in ALL_PARTITIONS
        ]
    )
    found = sorted((float(head[1]), at) for at, head in enumerate(heads) if head)
    return [ALL_PARTITIONS[number] for _, number in found]


def claim(db: Database, queue: Queue, due: float | None = None) -> Claim | None:
    """The ticket that has been due longest in any partition, if it is due by now, or by `due`."""
    now = time.time()
    due = now if due is None else due
    for keys in waiting(db, queue, due):
        token = uuid.uuid4().hex
        touched = [keys(queue), keys(f"{queue}:claims")]
        if ticket := db.one(*script("claim", touched, due, now + CLAIM_SECONDS, token)):
            return Claim(queue, keys, ticket.decode(), token)
    return None


def lengths(db: Database) -> dict[Queue, int]:
    """Tickets in each queue."""
    queues: tuple[Queue, ...] = (*get_args(Lane), "outbox")
    return {q: sum(db.many([("ZCARD", keys(q)) for keys in ALL_PARTITIONS])) for q in queues}


def add_job(keys: StructureKeys, lane: Lane, job: Job) -> list[Command]:
    """First verdicts come before all else in their lane, and the hardest shaken first."""
    queue, now, woken = keys.partition(lane), time.time(), "refit"
    ticket: Command = ("ZADD", queue, "NX", now, keys.id)
    hurry = "HURRY", queue, f"{queue}:claims", keys.id
    if isinstance(job, EventJob) and job.is_first_verdict:
        ticket, woken = (*hurry, FIRST_VERDICTS - job.peak), "first"
    elif isinstance(job, EventJob) and job.peak > 0:
        ticket = (*hurry, now - _HEAD_START * min(job.peak / GRAVITY, 1.0))
    elif isinstance(job, WindowJob) and job.shaking:
        ticket = (*hurry, now - _HEAD_START)
    return [
        ("ZADD", keys(f"jobs:{lane}"), job.since, msgspec.json.encode(job)),
        ticket,
        wake(woken, keys.partition),
    ]


@dataclass(frozen=True)
class Backlog:
    """The jobs behind a claimed ticket, each with the bytes that it is stored as."""

    claim: Claim
    jobs: dict[Job, bytes]

    @classmethod
    def read(cls, db: Database, claim: Claim) -> "Backlog":
        stored = db.one("ZRANGE", structure_keys(claim.ticket)(f"jobs:{claim.queue}"), 0, -1)
        return cls(claim, {_decode_job(data): data for data in stored})

    def finish(
        self, db: Database, done: Sequence[Job], results: Sequence[Command], pause: float = 0.0
    ) -> bool:
        """Commits `results` with the removal of the jobs; those left are due after `pause` s."""
        key = structure_keys(self.claim.ticket)(f"jobs:{self.claim.queue}")
        removals: list[Command] = [("ZREM", key, self.jobs[job]) for job in done]
        requeue = ("REQUEUE", self.claim.key, key, self.claim.ticket, time.time() + pause)
        return self.claim.commit(db, [*removals, *results, requeue])
