"""Commissioning runs in the background, and how far each is."""

from typing import Literal

from storeywatch.domain.alert import Remark
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.jobs import CommissionJob
from storeywatch.domain.results import Result
from storeywatch.store import queues
from storeywatch.store.database import Command, Database, atomic
from storeywatch.store.keys import StructureKeys


class Commission(Result):
    id: str
    state: Literal["queued", "recording", "running", "done", "failed", "cancelled"] = "queued"
    source: str
    requested: Remark
    stage: str = ""
    progress: float = 0.0
    """How much of the present state is done, from 0 to 1."""
    baseline: str | None = None
    """The version that it made. A person activates it after review."""
    warnings: list[str] = []
    """The warnings of that version."""
    error: str | None = None

    @property
    def is_over(self) -> bool:
        return self.state in ("done", "failed", "cancelled")


def write(keys: StructureKeys, commission: Commission) -> Command:
    return ("HSET", keys("commissions"), commission.id, commission.model_dump_json())


def start(db: Database, keys: StructureKeys, commission: Commission, job: CommissionJob) -> None:
    commands = [write(keys, commission), *queues.add_job(keys, "commission", job)]
    db.one(*atomic(keys("meta"), commands))


def cancel(db: Database, keys: StructureKeys, id: str) -> None:
    """Asks the worker to stop, which it does at its next report of progress."""
    db.one("SADD", keys("commissions:cancelled"), id)


def is_cancelled(db: Database, keys: StructureKeys, id: str) -> bool:
    return bool(db.one("SISMEMBER", keys("commissions:cancelled"), id))


def read(db: Database, keys: StructureKeys, id: str) -> Commission:
    stored = db.one("HGET", keys("commissions"), id)
    if stored is None:
        raise NotFoundError(f"the structure {keys.id!r} has no commission {id!r}")
    return Commission.model_validate_json(stored)


def read_all(db: Database, keys: StructureKeys) -> list[Commission]:
    """Newest first."""
    found = [Commission.model_validate_json(text) for text in db.one("HVALS", keys("commissions"))]
    return sorted(found, key=lambda commission: commission.requested.time, reverse=True)
