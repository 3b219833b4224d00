"""National Instruments' TDMS, through npTDMS, which applies the file's own scaling."""

import io
import struct
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.library import library_errors
from storeywatch.records.pairing import beside, named_after, rises, same_pace, subject_of
from storeywatch.records.tables.times import (
    PER_SECOND,
    stated_time_unit,
    time_heading,
    time_unit_of,
)
from storeywatch.records.trace import Trace, even_times
from storeywatch_models.signals.arrays import FloatArray

NAME = "TDMS"

_LEAD_IN_BYTES = 28
_BIG_ENDIAN_FLAG = 1 << 6


@dataclass(frozen=True)
class _Burst:
    """Evenly spaced samples of a waveform."""

    first: int
    """The number of its first sample in the channel."""
    start: float
    interval: float


def recognises(head: bytes) -> bool:
    return head.startswith(b"TDSm")


def read(data: bytes) -> list[Trace]:
    _check_whole(data)
    with library_errors("TDMS", "tdms"):
        from nptdms import TdmsFile

        groups = TdmsFile.read(io.BytesIO(data)).groups()
        bursts = _bursts(data)
        return [trace for group in groups for trace in _group(group, bursts)]


def _check_whole(data: bytes) -> None:
    """npTDMS reads what there is of a cut file, so follow the segments' lengths to the end."""
    position = 0
    while position + _LEAD_IN_BYTES <= len(data):
        order = ">" if data[position + 4] & _BIG_ENDIAN_FLAG else "<"
        position += _LEAD_IN_BYTES + struct.unpack_from(order + "Q", data, position + 12)[0]
    if position != len(data):
        raise BadInputError("truncated TDMS: its last segment was not written to the end")


def _bursts(data: bytes) -> dict[str, list[_Burst]]:
    """By each waveform's path. Any segment may state a new start, of which npTDMS keeps the last.

    It has no public way to the others, so this listens as its reader takes each segment.
    """
    from nptdms.reader import TdmsReader

    bursts: dict[str, list[_Burst]] = defaultdict(list)
    counts: dict[str, int] = {}
    reader = TdmsReader(io.BytesIO(data))
    take_properties = reader._update_object_properties

    def listen(*arguments: Any) -> None:
        take_properties(*arguments)
        for path, known in reader.object_metadata.items():
            if "wf_increment" in known.properties and known.num_values > counts.get(path, 0):
                bursts[path].append(_burst(counts.get(path, 0), known.properties))
                counts[path] = known.num_values

    reader._update_object_properties = listen
    reader.read_metadata()
    return bursts


def _burst(first: int, properties: dict[str, Any]) -> _Burst:
    per_second = PER_SECOND[time_unit_of(str(properties.get("wf_xunit_string", ""))) or "s"]
    stamp = properties.get("wf_start_time")
    # A relative waveform starts at LabVIEW's epoch, 1904.
    start = 0.0 if stamp is None else max(float(_unix(stamp.as_datetime64())), 0.0)
    start += properties.get("wf_start_offset", 0.0) / per_second
    return _Burst(first, start, properties["wf_increment"] / per_second)


def _waveform_times(stated: list[_Burst], count: int) -> FloatArray:
    """(count,), s. A segment continues the last unless it starts after that one's end."""
    bursts = stated[:1]
    for burst in stated[1:]:
        last = bursts[-1]
        continued = last.start + (burst.first - last.first) * last.interval
        if burst.start > continued + last.interval / 2:
            bursts.append(burst)
        elif burst.interval != last.interval:
            bursts.append(replace(burst, start=continued))
    ends = [*(burst.first for burst in bursts[1:]), count]
    pairs = zip(bursts, ends, strict=True)
    return np.concatenate([even_times(b.start, b.interval, end - b.first) for b, end in pairs])


def _group(group: Any, bursts: dict[str, list[_Burst]]) -> list[Trace]:
    channels = [channel for channel in group.channels() if len(channel)]
    clocks = {at: c for at, c in enumerate(channels) if c.dtype.kind == "M" or _is_time(c)}
    signals = {at: c for at, c in enumerate(channels) if c.dtype.kind in "iuf" and at not in clocks}
    traces = []
    for at, channel in signals.items():
        time, assumed = None, False
        if fitting := [place for place, clock in clocks.items() if len(clock) == len(channel)]:
            own = named_after(channel.name, ((place, clocks[place].name) for place in fitting))
            if own is None:
                own = beside(at, fitting, list(signals))
                # Of two clocks side by side, the second only repeats the first, or nothing tells.
                while own - 1 in fitting:
                    own -= 1
                    _check_alike(clocks[own], clocks[own + 1])
            time, assumed = _clock_times(clocks[own])
        elif bursts[channel.path]:
            time = _waveform_times(bursts[channel.path], len(channel))
        trace = Trace(
            channel.name,
            time,
            np.asarray(channel[:], dtype=np.float64),
            _unit(channel) or None,
            aliases=(f"{group.name}/{channel.name}",),
            description=group.name,
            seconds_assumed=assumed,
        )
        traces.append(trace)
    return traces


def _unit(channel: Any) -> str:
    return str(channel.properties.get("unit_string", ""))


def _is_time(channel: Any) -> bool:
    """A channel named T is time only if its unit says so."""
    if channel.dtype.kind not in "iuf":
        return False
    if time_heading(channel.name) and (channel.name != "T" or time_unit_of(_unit(channel))):
        return True
    named = channel.name != "T" and subject_of(channel.name) is not None
    return bool(named or time_unit_of(_unit(channel))) and rises(np.asarray(channel[:], float))


def _check_alike(one: Any, other: Any) -> None:
    if not same_pace(*(float(np.ptp(_clock_times(clock)[0])) for clock in (one, other))):
        raise BadInputError(
            f"the time channels {one.name!r} and {other.name!r} differ; put each before "
            "its own channels, or name it after them, as in 'time_roof'"
        )


def _clock_times(clock: Any) -> tuple[FloatArray, bool]:
    """(sample,), s; and whether seconds were only assumed."""
    if clock.dtype.kind == "M":
        return _unix(clock[:]), False
    unit = time_unit_of(_unit(clock)) or stated_time_unit(clock.name)
    if unit is None and _unit(clock):
        raise BadInputError(
            f"the time channel is in {_unit(clock)!r}, which is not one of {', '.join(PER_SECOND)}"
        )
    return np.asarray(clock[:], np.float64) / PER_SECOND[unit or "s"], unit is None


def _unix(stamps: Any) -> FloatArray:
    return np.asarray((stamps - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
