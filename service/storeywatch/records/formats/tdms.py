"""National Instruments' TDMS, through npTDMS, which applies the file's own scaling."""

import io
import struct
from typing import Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.library import library_errors
from storeywatch.records.trace import Trace, even_times
from storeywatch_models.signals.arrays import FloatArray

_LEAD_IN_BYTES = 28
_BIG_ENDIAN_FLAG = 1 << 6


def recognises(data: bytes) -> bool:
    return data.startswith(b"TDSm")


def read(data: bytes) -> list[Trace]:
    _check_whole(data)
    with library_errors("TDMS", "tdms"):
        from nptdms import TdmsFile

        groups = TdmsFile.read(io.BytesIO(data)).groups()
        return [trace for group in groups for trace in _group(group)]


def _check_whole(data: bytes) -> None:
    """npTDMS reads what there is of a cut file, so follow the segments' lengths to the end."""
    position = 0
    while position + _LEAD_IN_BYTES <= len(data):
        order = ">" if data[position + 4] & _BIG_ENDIAN_FLAG else "<"
        position += _LEAD_IN_BYTES + struct.unpack_from(order + "Q", data, position + 12)[0]
    if position != len(data):
        raise BadInputError("truncated TDMS: its last segment was not written to the end")


def _group(group: Any) -> list[Trace]:
    channels = [channel for channel in group.channels() if len(channel)]
    clocks = [c for c in channels if c.dtype.kind == "M" or c.name.casefold() == "time"]
    return [
        Trace(
            channel.name,
            _times(channel, clocks),
            np.asarray(channel[:], dtype=np.float64),
            str(channel.properties.get("unit_string", "")) or None,
            aliases=(f"{group.name}/{channel.name}",),
            description=group.name,
        )
        for channel in channels
        if channel.dtype.kind in "iuf" and all(channel is not clock for clock in clocks)
    ]


def _times(channel: Any, clocks: list[Any]) -> FloatArray | None:
    """(sample,), s: from the group's time channel, or else the waveform's properties."""
    for clock in clocks:
        if len(clock) == len(channel):
            return _unix(clock[:]) if clock.dtype.kind == "M" else np.asarray(clock[:], np.float64)
    properties = channel.properties
    if "wf_increment" not in properties:
        return None
    stamp = properties.get("wf_start_time")
    # A relative waveform starts at LabVIEW's epoch, 1904.
    start = max(float(_unix(stamp)), 0.0) if isinstance(stamp, np.datetime64) else 0.0
    start += properties.get("wf_start_offset", 0.0)
    return even_times(start, properties["wf_increment"], len(channel))


def _unix(stamps: Any) -> FloatArray:
    return np.asarray((stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
