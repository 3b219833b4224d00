"""The `seedlink` role: the streams that structures' channels name, from the user's servers.

A station's sequence number is stored after its samples. So a crash between the two repeats
packets, which the intake knows for repeats, and never loses one.
"""

import asyncio
import logging
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace
from seedlink_client import SeedLinkPacket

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
from storeywatch.records.formats.miniseed import Packet
from storeywatch.records.streams import series_of
from storeywatch.store import broker, processes, seedlink, stations, structures
from storeywatch.store.database import Database
from storeywatch.store.ingest import Intake
from storeywatch.store.keys import structure_keys
from storeywatch.store.migrations import open_store
from storeywatch.store.refusals import RefusalLog
from storeywatch.store.seedlink import Debt, Position
from storeywatch.workers.loop import start_heartbeat
from storeywatch.workers.seedlink_link import Link, packet_in

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_BATCH = 500
_POLL_SECONDS = 1.0
_FIRST_RETRY, _LAST_RETRY = 0.5, 15.0
_LATE_PACKET, _LATENESS_MARGIN = 1.2, 1.5
"""Times a packet's span. `lateness` must be over the first, which leaves time for its journey, and
is raised to the second, as a quieter building's packets hold more samples."""
_MOST_LATENESS = 600.0
"""s, as for a structure's `lateness`."""


@dataclass(frozen=True)
class _Station:
    channels: frozenset[str]
    """The codes to ask for."""
    setup: str
    """Changes with whatever decides if its packets can be converted."""


Selection = dict[str, _Station]
"""By NET_STA."""


@dataclass(frozen=True)
class _Route:
    """Where a stream goes."""

    structure: str
    channel: Channel
    epochs: Sequence[Epoch]


def _station_of(code: str) -> str:
    return "_".join(code.split(".")[:2])


class Router:
    """Stores packets as the channels that name their streams. One thread at a time may use it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._intake = Intake(db)
        self._refusals = RefusalLog(db)
        self._known: dict[str, tuple[str, list[tuple[str, _Route]]]] = {}
        """Each structure's revision, and its routes with their codes."""
        self._routes: dict[str, list[_Route]] = {}
        self._selection: Selection = {}
        self._lateness: dict[str, float] = {}
        self._complaints: dict[str, str] = {}

    def refresh(self) -> Selection:
        """Follows changes to the structures, and stores the packets that came too early."""
        known = {}
        for id, revision in stations.read_revisions(self._db).items():
            with suppress(NotFoundError):
                same = id in self._known and self._known[id][0] == revision
                known[id] = self._known[id] if same else (revision, self._routes_of(id))
        if known != self._known:
            self._known, self._routes = known, defaultdict(list)
            self._selection = self._select()
        due = broker.read_due(self._db)
        self._send(due)
        broker.drop_early(self._db, due)
        return self._selection

    def _select(self) -> Selection:
        channels, setups = defaultdict(set), defaultdict(list)
        for code, route in (pair for _, routes in self._known.values() for pair in routes):
            self._routes[code].append(route)
            station = _station_of(code)
            channels[station].add(code.rpartition(".")[2])
            setups[station].append((code, route.channel.unit, route.channel.scale, route.epochs))
        return {
            station: _Station(frozenset(codes), f"{zlib.crc32(repr(setups[station]).encode()):x}")
            for station, codes in channels.items()
        }

    def _routes_of(self, id: str) -> list[tuple[str, _Route]]:
        structure = structures.read_config(self._db, id).structure
        if structure.recording != "continuous":
            return []
        self._lateness[id] = structure.monitor.lateness
        epochs = stations.read_epochs(self._db, structure_keys(id))
        return [
            (code, _Route(id, channel, [epoch for epoch in epochs if epoch.code == code]))
            for channel in structure.channels
            if (code := stream_of(channel))
        ]

    def positions(self, server: str, selection: Selection) -> dict[str, Position]:
        """Where to resume. A station goes back for refused packets once its set-up has changed."""
        positions = seedlink.read_positions(self._db, server, list(selection))
        rewound = {
            station: replace(positions[station], time=debt.time, rewound=True)
            for station, debt in seedlink.read_debts(
                self._db, server, list(positions) or [""]
            ).items()
            if debt.setup != selection[station].setup
        }
        seedlink.write_positions(self._db, server, rewound, paid=list(rewound))
        return positions | rewound

    def store(self, server: str, received: Sequence[SeedLinkPacket]) -> None:
        frames, positions = [], {}
        debts: dict[str, Debt] = {}
        for each in received:
            packet = self._decoded(server, each)
            for route in self._routes.get(packet.code, ()) if packet else ():
                assert packet
                try:
                    frames.append((route.structure, self._frame(route, packet)))
                except BadInputError as error:
                    self._refusals.note(route.structure, str(error))
                    self._complain(packet.code, error)
                    station = _station_of(packet.code)
                    debt = Debt(float(packet.time[0]), self._selection[station].setup)
                    debts.setdefault(station, debt)
            if packet and each.seqnum is not None:
                first, last = float(packet.time[0]), float(packet.time[-1])
                positions[each.station_id] = Position(each.seqnum, first, last)
        self._send(frames)
        seedlink.write_positions(self._db, server, positions, debts)

    def _decoded(self, server: str, received: SeedLinkPacket) -> Packet | None:
        try:
            return packet_in(received)
        except BadInputError as error:
            self._complain(f"{server}/{received.station_id}", error)
            return None

    def _frame(self, route: _Route, packet: Packet) -> bytes:
        series = series_of(route.channel, packet, route.epochs)
        if route.channel.is_motion:
            self._wait_for(route.structure, float(packet.time[-1] - packet.time[0]))
        return Frame(series.time, (route.channel.name,), series.values[None]).to_binary()

    def _wait_for(self, id: str, span: float) -> None:
        """A packet is sent when it is full, so its first samples are late by its whole span, s."""
        if self._lateness[id] < min(_LATE_PACKET * span, _MOST_LATENESS):
            lateness = min(math.ceil(_LATENESS_MARGIN * span), _MOST_LATENESS)
            with suppress(NotFoundError):
                stations.raise_lateness(self._db, id, float(lateness))
            self._lateness[id] = lateness
            log.info("raised lateness to suit the packets", extra={"structure": id, "to": lateness})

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
        pause, last_cause, rewinding = _FIRST_RETRY, None, False
        channels = {station: each.channels for station, each in selection.items()}
        while True:
            link = Link(url)
            server = link.server
            inbox: asyncio.Queue[SeedLinkPacket | str] = asyncio.Queue(_BATCH)
            positions = await self._in_store(self._router.positions, server, selection)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(link.receive(channels, positions, inbox, trusting=rewinding))
                count, cause = await self._drain(server, inbox)
            if rewinding := bool(link.doubted):
                rewound = {name: replace(positions[name], rewound=True) for name in link.doubted}
                await self._in_store(seedlink.write_positions, self._db, server, rewound)
                continue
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


def run(settings: Settings) -> None:
    db = open_store(settings)
    start_heartbeat(db, settings.worker_name("seedlink"))
    asyncio.run(SeedLinkWorker(db, settings.seedlink_urls).run())
