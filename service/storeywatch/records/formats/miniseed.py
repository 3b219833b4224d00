"""miniSEED 2 and 3, through pymseed. Records may come in any order, and each keeps its own stamp.

A digitiser whose clock runs 200 ppm slow shows it only in those stamps.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.library import library_errors
from storeywatch.records.formats.seed_codes import coded_trace
from storeywatch.records.trace import BLOCK_SAMPLES, Trace, even_times, joined_blocks
from storeywatch_models.signals.arrays import FloatArray

NAME = "miniSEED 2 and 3"

START = re.compile(rb"[\d \0]{6}[DRQM][ \0]|MS\x03")
_FILLER = re.compile(rb"(?:[\d ]{6} {122})+")
"""SEED's blank "noise" records, which some recorders pad with."""
_READ_BYTES = 2**21
"""Twice the longest record of miniSEED 2."""


@dataclass(frozen=True)
class Packet:
    """The samples of one record."""

    code: str
    """NET.STA.LOC.CHA."""
    time: FloatArray
    values: FloatArray
    counts: bool


def recognises(head: bytes) -> bool:
    filler = _FILLER.match(head)
    return bool(START.match(head, filler.end() if filler else 0))


def read(data: bytes) -> list[Trace]:
    return joined_blocks(blocks(io.BytesIO(data)))


def blocks(stream: IO[bytes]) -> Iterator[list[Trace]]:
    packets: dict[str, list[Packet]] = defaultdict(list)
    samples = 0
    for record in _records(stream):
        if packet := packet_of(record):
            packets[packet.code].append(packet)
            samples += len(packet.values)
        if samples >= BLOCK_SAMPLES:
            yield [trace_of(each) for each in packets.values()]
            packets, samples = defaultdict(list), 0
    yield [trace_of(each) for each in packets.values()]


def decode(data: bytes | memoryview) -> Any:
    """The record with which `data` begins, as pymseed has it."""
    with library_errors("miniSEED", "seismic"):
        from pymseed import MS3Record

        return MS3Record.parse(data, unpack_data=True)


def packet_of(record: Any) -> Packet | None:
    """None for a record with no samples, such as a log channel's."""
    if not record.numsamples or record.samprate <= 0 or record.sampletype == "t":
        return None
    with library_errors("miniSEED", "seismic"):
        from pymseed import sourceid2nslc

        code = ".".join(sourceid2nslc(record.sourceid))
    values = np.array(record.np_datasamples, np.float64)
    time = even_times(record.starttime / 1e9, 1 / record.samprate, len(values))
    return Packet(code, time, values, counts=record.sampletype == "i")


def _records(stream: IO[bytes]) -> Iterator[Any]:
    rest = b""
    while True:
        fresh = stream.read(_READ_BYTES)
        data, position = memoryview(rest + fresh), 0
        # Until the file ends, keep back enough bytes to hold any record whole.
        while position < len(data) - (_READ_BYTES // 2 if fresh else 0):
            if filler := _FILLER.match(data, position):
                position = filler.end()
                continue
            record = decode(data[position:])
            if record.reclen <= 0 or record.numsamples != record.samplecnt:
                raise BadInputError("damaged miniSEED: a record lacks some of its samples")
            position += record.reclen
            yield record
        if not fresh:
            return
        rest = bytes(data[position:])


def trace_of(packets: list[Packet]) -> Trace:
    time = np.concatenate([packet.time for packet in packets])
    values = np.concatenate([packet.values for packet in packets])
    return coded_trace(packets[0].code, time, values, None, "counts" if packets[0].counts else "")
