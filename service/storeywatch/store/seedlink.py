"""How far the `seedlink` role has stored each station of each server."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

from storeywatch.store.database import Command, Database, atomic
from storeywatch.store.keys import SEEDLINK


class Position(Struct, frozen=True):
    """The last packet that is durable."""

    sequence: int
    time: float | None
    """The time of its first sample. A server that no longer has the number resumes from this."""
    end: float | None = None
    """The time of its last sample."""
    rewound: bool = False
    """The number is not to be trusted: ask for everything from `time` on."""


class Debt(Struct, frozen=True):
    """Packets that were refused, and that another set-up may take."""

    time: float
    """Of the first."""
    setup: str
    """What identifies the set-up that refused them."""


def read_positions(db: Database, server: str, stations: list[str]) -> dict[str, Position]:
    stored = db.one("HMGET", SEEDLINK, *(f"{server}/{station}" for station in stations))
    return {
        station: msgspec.json.decode(text, type=Position)
        for station, text in zip(stations, stored, strict=True)
        if text
    }


def read_debts(db: Database, server: str, stations: list[str]) -> dict[str, Debt]:
    stored = db.one("HMGET", SEEDLINK, *(f"{server}/{station}/owed" for station in stations))
    pairs = zip(stations, stored, strict=True)
    return {station: msgspec.json.decode(text, type=Debt) for station, text in pairs if text}


def write_positions(
    db: Database,
    server: str,
    positions: Mapping[str, Position],
    debts: Mapping[str, Debt] = {},
    paid: Sequence[str] = (),
) -> None:
    """A station's first debt stands, until it is `paid`."""
    commands: list[Command] = [
        ("HSET", SEEDLINK, f"{server}/{station}", msgspec.json.encode(position))
        for station, position in positions.items()
    ]
    for station, debt in debts.items():
        commands.append(("HSETNX", SEEDLINK, f"{server}/{station}/owed", msgspec.json.encode(debt)))
    commands += [("HDEL", SEEDLINK, f"{server}/{station}/owed") for station in paid]
    db.one(*atomic(SEEDLINK, commands))
