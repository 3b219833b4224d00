"""The records that sites have handed in, and the files seen in their watched folders."""

import math
from collections.abc import Sequence

from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.jobs import RecordArrived, RecordJob, RecordRefused
from storeywatch.domain.upload import Upload
from storeywatch.store import queues
from storeywatch.store.database import Command, Database, atomic, guarded, wake
from storeywatch.store.keys import StructureKeys
from storeywatch.store.structures import tell_predictor


def write(keys: StructureKeys, upload: Upload) -> list[Command]:
    commands: list[Command] = [
        ("HSET", keys("records"), upload.id, upload.model_dump_json()),
        ("ZADD", keys("records:order"), upload.received.time, upload.id),
    ]
    if upload.withdrawn:
        commands.append(("ZREM", keys("records:ends"), upload.id))
    elif upload.purpose == "event" and upload.end is not None:
        commands.append(("ZADD", keys("records:ends"), upload.end, upload.id))
    return commands


def add(db: Database, keys: StructureKeys, upload: Upload) -> Upload:
    """Stores it and queues its event. A repeat changes nothing, unless it had been withdrawn."""
    stored = db.one("HGET", keys("records"), upload.id)
    earlier = Upload.model_validate_json(stored) if stored else None
    if earlier is None or earlier.withdrawn:
        commands = [
            *write(keys, upload),
            ("HSET", keys("meta"), "last_record", repr(upload.received.time)),
            *tell_predictor(keys, RecordArrived(upload.received.time)),
        ]
        if upload.state == "waiting":
            job = RecordJob(upload.start or 0.0, upload.end or 0.0, upload.id)
            commands += [*queues.add_job(keys, "records", job), wake("records", keys.partition)]
        if db.one(*guarded(keys("records"), upload.id, stored or "", commands)):
            return upload
    return read(db, keys, upload.id).model_copy(update={"repeat": True})


def read(db: Database, keys: StructureKeys, id: str) -> Upload:
    if found := read_many(db, keys, [id]):
        return found[0]
    raise NotFoundError(f"the structure {keys.id!r} has no record {id!r}")


def read_many(db: Database, keys: StructureKeys, ids: Sequence[str | bytes]) -> list[Upload]:
    """Unknown ids are left out."""
    stored = db.one("HMGET", keys("records"), *ids) if ids else []
    return [Upload.model_validate_json(text) for text in stored if text]


def list_uploads(db: Database, keys: StructureKeys, skip: int, most: int) -> list[Upload]:
    """The last to be received first."""
    ids = db.one("ZRANGE", keys("records:order"), skip, skip + most - 1, "REV")
    return read_many(db, keys, ids)


def read_all(db: Database, keys: StructureKeys) -> list[Upload]:
    return [Upload.model_validate_json(text) for text in db.one("HVALS", keys("records"))]


def ending_after(db: Database, keys: StructureKeys, time: float) -> list[Upload]:
    """The records of events whose last sample is at or after `time`."""
    return read_many(db, keys, db.one("ZRANGEBYSCORE", keys("records:ends"), time, math.inf))


def read_seen(db: Database, keys: StructureKeys) -> dict[str, str]:
    """The state in which each file of the watched folder was last read, by its key."""
    words = db.one("HGETALL", keys("records:files"))
    return {key.decode(): state.decode() for key, state in words.items()}


def write_seen(
    db: Database,
    keys: StructureKeys,
    key: str,
    state: str,
    refusal: Upload | None = None,
    alert: bool = False,
) -> None:
    """A file's refusal has the file's key as its id, and goes once the file has been read."""
    commands: list[Command] = [("HSET", keys("records:files"), key, state)]
    if refusal is None:
        commands += [("HDEL", keys("records"), key), ("ZREM", keys("records:order"), key)]
    else:
        commands += write(keys, refusal)
        if alert:
            commands += tell_predictor(keys, RecordRefused(refusal.name, refusal.error or ""))
    db.one(*atomic(keys("meta"), commands))


def forget_seen(db: Database, keys: StructureKeys, gone: Sequence[str]) -> None:
    db.many([("HDEL", keys("records:files"), key) for key in gone])
