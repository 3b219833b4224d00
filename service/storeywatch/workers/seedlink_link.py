"""One connection to a SeedLink server: resuming each station, and seeing that it has resumed.

A server that no longer knows a sequence number, as after its restart or an outage longer than its
ring, jumps to live data without a word. So a station is in doubt until a packet continues its last.
"""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from seedlink_client import AsyncSeedLink, Protocol, SeedLinkError, SeedLinkPacket

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.miniseed import Packet, decode, packet_of
from storeywatch.store.seedlink import Position

_PORTS = {"seedlink": 18000, "seedlinks": 18500}
_MINISEED = ("2", "3")
"""SeedLink's codes for the formats of a payload."""
_LAST_SEQUENCE_OF_V3 = 0xFFFFFF
TIMEOUT = 20.0
"""s for the reply to one command, or for the rest of a packet that has begun."""
_KEEPALIVE = 20.0
_IDLE = 120.0
"""s with no packet after which a connection is taken for dead. At 20 Hz one fills in 35 s."""
PATIENCE = 10.0
"""s for a station's first packet. What a server has kept for us comes at once."""
_SEAM = 0.5
"""s between a station's last sample and its next that show packets to be missing."""
_OVERLAP = 60.0
"""s that are asked for again, since a station's other channels may trail its last packet."""


def packet_in(received: SeedLinkPacket) -> Packet | None:
    return packet_of(decode(received.payload)) if received.payload_format in _MINISEED else None


class Link(AsyncSeedLink):
    """The library's client, with what its options lack: a time limit on each step in place of one
    on the whole handshake, and a time to start from for each station in place of one for all.
    """

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        password = unquote(parts.password or "")
        super().__init__(
            parts.hostname or "",
            parts.port or _PORTS[parts.scheme],
            tls=parts.scheme == "seedlinks",
            keepalive=_KEEPALIVE,
            idle_timeout=_IDLE,
            clientname="storeywatch",
            auth=(unquote(parts.username), password) if parts.username else None,
        )
        self.server = f"{self.host}:{self.port}"
        self.doubted: list[str] = []
        """Once it has ended: the stations to ask for by time, if it ended for their sake."""
        self._since: dict[str, datetime] = {}

    async def receive(
        self,
        channels: Mapping[str, Collection[str]],
        positions: Mapping[str, Position],
        inbox: asyncio.Queue[SeedLinkPacket | str],
        *,
        trusting: bool,
    ) -> None:
        """Puts the packets of the stations' `channels` in `inbox`, and then why they ended.

        A link that follows one that had doubts is `trusting`, or a dead station would end all.
        """
        cause = "the server ended the stream"
        ends = {
            station: position.end or position.time
            for station, position in positions.items()
            if position.time and not (trusting or position.rewound)
        }
        try:
            async with asyncio.timeout(TIMEOUT):
                await self.connect()
            for station, codes in channels.items():
                # Servers spell a blank location differently, so all locations are asked for.
                self.add_stream(station, sorted(codes), **self._resumption(station, positions))
            await self.negotiate()
            await self._collect(ends, inbox)
        except (SeedLinkError, OSError, UnicodeError) as error:
            cause = str(error) or type(error).__name__
        finally:
            await self.close()
        await inbox.put(cause)

    async def _collect(
        self, ends: dict[str, float], inbox: asyncio.Queue[SeedLinkPacket | str]
    ) -> None:
        """`ends` has the time of the last sample of each station that is in doubt."""
        patience = asyncio.timeout(PATIENCE if ends else None)
        try:
            async with patience, aclosing(self.collect(reconnect=False)) as packets:
                async for received in packets:
                    if received.station_id in ends:
                        packet = None
                        with suppress(BadInputError):  # the router reports it
                            packet = packet_in(received)
                        if packet and packet.time[0] > ends[received.station_id] + _SEAM:
                            self.doubted = list(ends)
                            return
                        if packet:
                            del ends[received.station_id]
                        if not ends:
                            patience.reschedule(None)
                    await inbox.put(received)
        except TimeoutError:
            if not patience.expired():
                raise
            self.doubted = list(ends)

    def _resumption(self, station: str, positions: Mapping[str, Position]) -> dict[str, Any]:
        if (position := positions.get(station)) is None:
            return {}
        if position.rewound and position.time:
            self._since[station] = datetime.fromtimestamp(position.time - _OVERLAP, UTC)
        # The library asks for the next number, but does not wrap it as version 3 does.
        wraps = self.protocol is Protocol.V3 and position.sequence == _LAST_SEQUENCE_OF_V3
        stamp = position.time and datetime.fromtimestamp(position.time, UTC).isoformat()
        return {"seqnum": -1 if wraps else position.sequence, "timestamp": stamp}

    async def _send_command(self, cmd: Any) -> Any:
        async with asyncio.timeout(TIMEOUT):
            if cmd.role == "data" and (since := self._since.get(cmd.stream_id)):
                text = f"TIME {since:%Y,%m,%d,%H,%M,%S}"
                if self.protocol is Protocol.V4:
                    text = f"DATA ALL {since:%Y-%m-%dT%H:%M:%SZ}"
                # TIME is optional in version 3.
                with suppress(SeedLinkError):
                    if reply := await super()._send_command(replace(cmd, text=text)):
                        return reply
            return await super()._send_command(cmd)

    async def _recv_frame(self) -> Any:
        async with asyncio.timeout(TIMEOUT):
            return await super()._recv_frame()
