"""A SeedLink server on loopback, for versions 3.1 and 4.0 of the protocol.

Version 4 follows the FDSN's specification, and 3.1 the SeisComP server's manual.
It has the commands of a multi-station handshake, and one ring of packets for each station.
"""

import re
import socketserver
import struct
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from storeywatch.records.formats.miniseed import decode

_WRAP = 0x1000000
"""Version 3 writes a sequence number as six hexadecimal digits."""


class SeedLinkServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, version, first_sequence=0):
        super().__init__(("127.0.0.1", 0), _Session)
        self.url = f"seedlink://127.0.0.1:{self.server_address[1]}"
        self.version = version
        self.rings = defaultdict(list)
        """By NET_STA: each packet's sequence number, channel code and record."""
        self.sent = []
        """The station and sequence number of every packet that went out whole."""
        self.streaming = 0
        """How many sessions have ended their handshake."""
        self.drop_after = None
        """Once so many packets have gone out, the connection breaks within the next."""
        self.stalls = False
        """Whether it breaks without a word, and stays open."""
        self.delay = 0.0
        """s before each reply."""
        self.changed = threading.Condition()
        self.closed = False
        self._first = first_sequence

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed = True
        self.shutdown()
        self.server_close()

    def restart(self, first_sequence, packets):
        """Ends the session, and comes back with only these packets, numbered afresh."""
        with self.changed:
            self.streaming += 1
            self._first = first_sequence
            for ring in self.rings.values():
                ring.clear()
            self.add(packets)

    def add(self, packets):
        """Each is a station, a channel code and a miniSEED record of 512 bytes."""
        with self.changed:
            for station, channel, record in packets:
                number = self._first + len(self.rings[station])
                number = number % _WRAP if self.version == 3 else number
                self.rings[station].append((number, channel, record))
            self.changed.notify_all()


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        self.selectors, self.cursors, self.station = defaultdict(list), {}, None
        with suppress(OSError):
            for verb, *words in self.commands():
                if verb == "END":
                    return self.stream()
                time.sleep(self.server.delay)
                self.request.sendall(self.reply(verb, words).encode() + b"\r\n")

    def commands(self):
        pending = b""
        while chunk := self.request.recv(1024):
            *lines, pending = re.split(rb"[\r\n]", pending + chunk)
            yield from (line.decode().split() for line in lines if line)

    def reply(self, verb, words):
        server, modern = self.server, self.server.version == 4
        if verb == "HELLO":
            return f"SeedLink v{'4.0 (test) :: SLPROTO:4.0' if modern else '3.1 (test)'}\r\nTests"
        if verb == "STATION":
            self.station = words[0] if modern else f"{words[1]}_{words[0]}"
            return "OK" if modern or self.station in server.rings else "ERROR"
        if verb == "SELECT":  # LOC_B_S_SS, or [LL]CCC
            channel = "".join(words[0].split("_")[1:]) if modern else words[0][-3:]
            self.selectors[self.station].append(channel)
            return "OK"
        if (verb, modern) == ("TIME", False) or (modern and words[:1] == ["ALL"]):
            form = "%Y-%m-%dT%H:%M:%SZ" if modern else "%Y,%m,%d,%H,%M,%S"
            since = datetime.strptime(words[-1], form).replace(tzinfo=UTC).timestamp()
            ring = server.rings[self.station]
            self.cursors[self.station] = sum(decode(p).endtime / 1e9 < since for *_, p in ring)
            return "OK"
        if verb == "DATA":
            numbers = [number for number, *_ in server.rings[self.station]]
            wanted = int(words[0], 10 if modern else 16) if words else None
            # With no number, or one that the ring lacks, the stream starts at the next packet.
            self.cursors[self.station] = (
                numbers.index(wanted) if wanted in numbers else len(numbers)
            )
            return "OK"
        return "OK" if modern and verb in ("SLPROTO", "USERAGENT") else "ERROR"

    def stream(self):
        server = self.server
        with server.changed:
            server.streaming += 1
            session = server.streaming
            while not server.closed and session == server.streaming:
                for station, at in self.cursors.items():
                    self.cursors[station] = len(server.rings[station])
                    for number, channel, record in server.rings[station][at:]:
                        wanted = any(fnmatchcase(channel, s) for s in self.selectors[station])
                        if wanted and not self.send(station, number, record):
                            return
                server.changed.wait(0.2)

    def send(self, station, number, record):
        server = self.server
        if server.version == 3:
            packet = b"SL%06X" % number + record
        else:
            sizes = struct.pack("<IQB", len(record), number, len(station))
            packet = b"SE2D" + sizes + station.encode() + record
        if len(server.sent) == server.drop_after:
            server.drop_after = None
            self.request.sendall(packet[:100])
            session = server.streaming
            while server.stalls and not server.closed and session == server.streaming:
                server.changed.wait(0.2)
            return False
        self.request.sendall(packet)
        server.sent.append((station, number))
        return True
