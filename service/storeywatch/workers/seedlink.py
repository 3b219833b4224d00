"""The `seedlink` role: the streams that structures' channels name, from the user's servers.

A station's sequence number is stored after its samples. So a crash between the two repeats
packets, which the intake knows for repeats, and never loses one.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from seedlink_client import AsyncSeedLink, Protocol, SeedLinkError, SeedLinkPacket

from storeywatch.domain.epoch import Epoch, stream_of
from storeywatch.domain.errors import (
    BadInputError,
    NotFoundError,
    StoreywatchError,
    UnavailableError,
)
from storeywatch.domain.frames import EarlyFrameError, Frame
from storeywatch.domain.settings import Settings
from storeywatch.domain.structure import Channel
from storeywatch.records.formats.miniseed import Packet, decode, packet_of
from storeywatch.records.streams import series_of
from storeywatch.store import broker, processes, seedlink, stations, structures
from storeywatch.store.database import Database
from storeywatch.store.ingest import Intake
from storeywatch.store.keys import structure_keys
from storeywatch.store.refusals import RefusalLog
from storeywatch.store.seedlink import Position
from storeywatch.workers.loop import start_heartbeat

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_PORTS = {"seedlink": 18000, "seedlinks": 18500}
_MINISEED = ("2", "3")
"""SeedLink's codes for the formats of a payload."""
_LAST_SEQUENCE_OF_V3 = 0xFFFFFF
_BATCH = 500
_POLL_SECONDS = 1.0
_FIRST_RETRY, _LAST_RETRY = 0.5, 15.0
_TIMEOUT = 30.0
_KEEPALIVE = 20.0
_IDLE = 120.0
"""s with no packet after which a connection is taken for dead. At 20 Hz one fills in 35 s."""

Selection = dict[str, set[str]]
"""The channel codes to ask for, by NET_STA."""


@dataclass(frozen=True)
class _Route:
    """Where a stream goes."""

    structure: str
    channel: Channel
    epochs: Sequence[Epoch]


class Router:
    """Stores packets as the channels that name their streams. One thread at a time may use it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._intake = Intake(db)
        self._refusals = RefusalLog(db)
        self._known: dict[str, tuple[str, list[tuple[str, _Route]]]] = {}
        """Each structure's revision, and its routes with their codes."""
        self._routes: dict[str, list[_Route]] = {}
        self._complaints: dict[str, str] = {}

    def refresh(self) -> Selection:
        """Follows changes to the structures, and stores the packets that came too early."""
        known = {}
        for id, revision in stations.read_revisions(self._db).items():
            with suppress(NotFoundError):
                same = id in self._known and self._known[id][0] == revision
                known[id] = self._known[id] if same else (revision, self._routes_of(id))
        self._known, self._routes = known, defaultdict(list)
        selection = defaultdict(set)
        for code, route in (pair for _, routes in known.values() for pair in routes):
            self._routes[code].append(route)
            network, station, _, channel = code.split(".")
            selection[f"{network}_{station}"].add(channel)
        due = broker.read_due(self._db)
        self._send(due)
        broker.drop_early(self._db, due)
        return dict(selection)

    def _routes_of(self, id: str) -> list[tuple[str, _Route]]:
        structure = structures.read_config(self._db, id).structure
        if structure.recording != "continuous":
            return []
        epochs = stations.read_epochs(self._db, structure_keys(id))
        return [
            (code, _Route(id, channel, [epoch for epoch in epochs if epoch.code == code]))
            for channel in structure.channels
            if (code := stream_of(channel))
        ]

    def store(self, server: str, received: Sequence[SeedLinkPacket]) -> None:
        frames, positions = [], {}
        for each in received:
            packet = self._decoded(server, each)
            if packet:
                frames += self._frames(packet)
            if each.seqnum is not None:
                start = float(packet.time[0]) if packet else None
                positions[each.station_id] = Position(each.seqnum, start)
        self._send(frames)
        seedlink.write_positions(self._db, server, positions)

    def _decoded(self, server: str, received: SeedLinkPacket) -> Packet | None:
        if received.payload_format not in _MINISEED:
            return None
        try:
            return packet_of(decode(received.payload))
        except BadInputError as error:
            self._complain(f"{server}/{received.station_id}", error)
            return None

    def _frames(self, packet: Packet) -> list[tuple[str, bytes]]:
        frames = []
        for route in self._routes.get(packet.code, ()):
            try:
                series = series_of(route.channel, packet, route.epochs)
            except BadInputError as error:
                self._refusals.note(route.structure, str(error))
                self._complain(packet.code, error)
                continue
            frame = Frame(series.time, (route.channel.name,), series.values[None])
            frames.append((route.structure, frame.to_binary()))
        return frames

    def _send(self, frames: Sequence[tuple[str, bytes]]) -> None:
        for (id, data), outcome in zip(frames, self._intake.store(frames), strict=True):
            if isinstance(outcome, UnavailableError):
                raise outcome
            if isinstance(outcome, EarlyFrameError):
                broker.keep_early(self._db, id, data, outcome.due)
            if isinstance(outcome, StoreywatchError):
                self._complain(id, outcome)

    def _complain(self, source: str, error: StoreywatchError) -> None:
        """A fault of the set-up refuses every packet, so each kind is logged once."""
        processes.count_now(self._db, "seedlink_refusals")
        kind = "".join(letter for letter in str(error) if not letter.isdigit())
        if self._complaints.get(source) != kind:
            self._complaints[source] = kind
            log.warning("refused a packet", extra={"source": source, "cause": str(error)})


class SeedLinkWorker:
    """Keeps one connection to each server, and asks every server for every stream."""

    def __init__(self, db: Database, urls: Sequence[str]) -> None:
        self._db = db
        self._urls = urls
        self._router = Router(db)
        self._thread = ThreadPoolExecutor(1)

    async def run(self) -> None:
        selection: Selection = {}
        links: list[asyncio.Task[None]] = []
        with self._thread:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    if (wanted := await self._in_store(self._router.refresh)) != selection:
                        for link in links:
                            link.cancel()
                        await asyncio.gather(*links, return_exceptions=True)
                        selection, urls = wanted, self._urls if wanted else ()
                        links = [tasks.create_task(self._follow(url, wanted)) for url in urls]
                    await asyncio.sleep(_POLL_SECONDS)

    async def _in_store(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """Waits while the store is away. Meanwhile packets wait in the server's buffer."""
        while True:
            with suppress(UnavailableError):
                return await asyncio.wrap_future(self._thread.submit(work, *arguments))
            await asyncio.sleep(_POLL_SECONDS)

    async def _follow(self, url: str, selection: Selection) -> None:
        pause, last_cause = _FIRST_RETRY, None
        while True:
            client = _client(url)
            server = f"{client.host}:{client.port}"
            inbox: asyncio.Queue[SeedLinkPacket | str] = asyncio.Queue(_BATCH)
            names = list(selection)
            positions = await self._in_store(seedlink.read_positions, self._db, server, names)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_receive(client, selection, positions, inbox))
                count, cause = await self._drain(server, inbox)
            if count or cause != last_cause:
                fields = {"server": server, "cause": cause}
                log.warning("no connection to a SeedLink server; trying again", extra=fields)
            pause, last_cause = _FIRST_RETRY if count else min(2 * pause, _LAST_RETRY), cause
            await asyncio.sleep(pause)

    async def _drain(
        self, server: str, inbox: asyncio.Queue[SeedLinkPacket | str]
    ) -> tuple[int, str]:
        """Stores packets until the connection ends. Returns their number, and why it ended."""
        count = 0
        while True:
            items = [await inbox.get(), *(inbox.get_nowait() for _ in range(inbox.qsize()))]
            if packets := [item for item in items if not isinstance(item, str)]:
                await self._in_store(self._router.store, server, packets)
                count += len(packets)
            if isinstance(items[-1], str):
                return count, items[-1]


def _client(url: str) -> AsyncSeedLink:
    parts = urlsplit(url)
    return AsyncSeedLink(
        parts.hostname or "",
        parts.port or _PORTS[parts.scheme],
        timeout=_TIMEOUT,
        tls=parts.scheme == "seedlinks",
        keepalive=_KEEPALIVE,
        idle_timeout=_IDLE,
        clientname="storeywatch",
        auth=(unquote(parts.username), unquote(parts.password or "")) if parts.username else None,
    )


async def _receive(
    client: AsyncSeedLink,
    selection: Selection,
    positions: dict[str, Position],
    inbox: asyncio.Queue[SeedLinkPacket | str],
) -> None:
    """Puts the packets of one connection in `inbox`, and then why it ended."""
    cause = "the server ended the stream"
    try:
        async with client:
            for station, channels in selection.items():
                # Servers spell a blank location differently, so all locations are asked for.
                resumption = _resumption(positions.get(station), client.protocol)
                client.add_stream(station, sorted(channels), **resumption)
            async for packet in client.collect(reconnect=False):
                await inbox.put(packet)
    except (SeedLinkError, OSError, UnicodeError) as error:
        cause = str(error) or type(error).__name__
    await inbox.put(cause)


def _resumption(position: Position | None, protocol: Protocol | None) -> dict[str, Any]:
    if position is None:
        return {}
    # The library asks for the next number, but does not wrap it as version 3 does.
    wraps = protocol is Protocol.V3 and position.sequence == _LAST_SEQUENCE_OF_V3
    stamp = position.time and datetime.fromtimestamp(position.time, UTC).isoformat()
    return {"seqnum": -1 if wraps else position.sequence, "timestamp": stamp}


def run(settings: Settings) -> None:
    db = Database(settings.redis_url)
    start_heartbeat(db, settings.worker_name("seedlink"))
    asyncio.run(SeedLinkWorker(db, settings.seedlink_urls).run())
