"""Receivers, their health, and the log of deliveries."""

import uuid
from typing import Any

from storeywatch.domain.receiver import DeliveryAttempt, Health, Receiver, Route
from storeywatch.domain.settings import ENVIRONMENT_RECEIVER
from storeywatch.store.database import Command, Database, atomic, script
from storeywatch.store.keys import DELIVERIES, RECEIVERS

_HEALTH = f"{RECEIVERS}:health"
_GENERATIONS = f"{RECEIVERS}:generations"
_LOG_ROWS = 10_000


def read_routes(db: Database, environment: Receiver | None) -> dict[str, Route]:
    """`environment` is the receiver that this process was started with."""
    stored, health, generations = db.many(
        [("HGETALL", key) for key in (RECEIVERS, _HEALTH, _GENERATIONS)]
    )
    receivers = {name: Receiver.model_validate_json(text) for name, text in stored.items()}
    if environment:
        receivers[ENVIRONMENT_RECEIVER.encode()] = environment
    return {
        name.decode(): Route.of(
            name.decode(),
            receivers[name],
            generations.get(name, b""),
            Health.model_validate_json(health.get(name, "{}")),
        )
        for name in sorted(receivers)
    }


def put_receiver(db: Database, name: str, receiver: Receiver | None, *, anew: bool) -> None:
    """With `anew` its health is forgotten."""
    commands: list[Command] = []
    if receiver:
        commands.append(("HSET", RECEIVERS, name, receiver.model_dump_json()))
    if anew:
        commands.append(("HSET", _GENERATIONS, name, uuid.uuid4().hex))
    db.one(*atomic(RECEIVERS, commands))


def delete_receiver(db: Database, name: str) -> bool:
    return bool(db.many([("HDEL", key, name) for key in (RECEIVERS, _HEALTH, _GENERATIONS)])[0])


def write_health(db: Database, name: str, health: Health) -> None:
    db.one(*atomic(RECEIVERS, [("HSET", _HEALTH, name, health.model_dump_json())]))


def log_attempt(attempt: DeliveryAttempt) -> Command:
    """Replaces the row of the message's last attempt."""
    message = f"{attempt.receiver}/{attempt.message}{attempt.recipient}"
    more = int(attempt.outcome == "retrying")
    keys = [DELIVERIES, f"{DELIVERIES}:retrying"]
    return script("delivery", keys, message, attempt.model_dump_json(), more, _LOG_ROWS)


def read_log(
    db: Database, cursor: str | None, most: int
) -> tuple[list[DeliveryAttempt], str | None]:
    """A page of the log, newest first, and the cursor of the next."""
    rows: list[Any] = db.one("XREVRANGE", DELIVERIES, cursor or "+", "-", "COUNT", most + 1)
    page = [DeliveryAttempt.model_validate_json(fields[b"line"]) for _, fields in rows[:most]]
    return page, rows[most][0].decode() if len(rows) > most else None
