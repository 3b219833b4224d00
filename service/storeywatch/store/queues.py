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


def waiting(db: Database, queue: Queue) -> list[PartitionKeys]:
    """The partitions that have a ticket due: the one due longest first."""
    now = time.time()
    heads = db.many(
        [
            ("ZRANGEBYSCORE", keys(queue), "-inf", now, "WITHSCORES", "LIMIT", 0, 1)
            for keys in ALL_PARTITIONS
        ]
    )
    found = sorted((float(head[1]), at) for at, head in enumerate(heads) if head)
    return [ALL_PARTITIONS[number] for _, number in found]


def claim(db: Database, queue: Queue) -> Claim | None:
    """The ticket that has been due longest, in any partition."""
    now = time.time()
    for keys in waiting(db, queue):
        token = uuid.uuid4().hex
        touched = [keys(queue), keys(f"{queue}:claims")]
        if ticket := db.one(*script("claim", touched, now, now + CLAIM_SECONDS, token)):
            return Claim(queue, keys, ticket.decode(), token)
    return None


def lengths(db: Database) -> dict[Queue, int]:
    """Tickets in each queue. First verdicts count as urgent."""
    queues: tuple[Queue, ...] = (*get_args(Lane), "outbox")
    found = {q: sum(db.many([("ZCARD", keys(q)) for keys in ALL_PARTITIONS])) for q in queues}
    found["urgent"] += found.pop("first")
    return found


def add_job(keys: StructureKeys, lane: Lane, job: Job) -> list[Command]:
    """A first verdict goes to the lane `first` instead, where the hardest shaken leads.

    So it waits for no other analysis of its own building.
    """
    lane = "first" if isinstance(job, EventJob) and job.is_first_verdict else lane
    queue, now = keys.partition(lane), time.time()
    ticket: Command = ("ZADD", queue, "NX", now, keys.id)
    hurry = "HURRY", queue, f"{queue}:claims", keys.id
    if isinstance(job, EventJob) and job.is_first_verdict:
        ticket = (*hurry, -job.peak)
    elif isinstance(job, EventJob) and job.peak > 0:
        ticket = (*hurry, now - _HEAD_START * min(job.peak / GRAVITY, 1.0))
    elif isinstance(job, WindowJob) and job.shaking:
        ticket = (*hurry, now - _HEAD_START)
    return [
        ("ZADD", keys(f"jobs:{lane}"), job.since, msgspec.json.encode(job)),
        ticket,
        wake("first" if lane == "first" else "refit", keys.partition),
    ]


def read_jobs(db: Database, keys: StructureKeys, lane: Queue) -> dict[Job, bytes]:
    """A structure's jobs, each with the bytes that it is stored as."""
    return {_decode_job(data): data for data in db.one("ZRANGE", keys(f"jobs:{lane}"), 0, -1)}


@dataclass(frozen=True)
class Backlog:
    """The jobs behind a claimed ticket, each with the bytes that it is stored as."""

    claim: Claim
    jobs: dict[Job, bytes]

    @classmethod
    def read(cls, db: Database, claim: Claim) -> "Backlog":
        return cls(claim, read_jobs(db, structure_keys(claim.ticket), claim.queue))

    def finish(
        self, db: Database, done: Sequence[Job], results: Sequence[Command], pause: float = 0.0
    ) -> bool:
        """Commits `results` with the removal of the jobs; those left are due after `pause` s."""
        key = structure_keys(self.claim.ticket)(f"jobs:{self.claim.queue}")
        removals: list[Command] = [("ZREM", key, self.jobs[job]) for job in done]
        requeue = ("REQUEUE", self.claim.key, key, self.claim.ticket, time.time() + pause)
        return self.claim.commit(db, [*removals, *results, requeue])
