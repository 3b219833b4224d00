"""Channels that are a seismic network's streams, named NET.STA.LOC.CHA."""

import math
from collections.abc import Iterator, Sequence

from storeywatch.domain.epoch import Epoch, stream_of
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Series
from storeywatch.domain.structure import Channel, Source, Structure
from storeywatch.records import stations
from storeywatch.records.checks import as_counts_or_converted, check_counts, count_size, for_channel
from storeywatch.records.formats.miniseed import Packet, trace_of
from storeywatch.records.trace import Calibration

_ASTRAY = 10.0
"""Degrees: twice the error of a sensor that was aligned with a hand compass."""


def series_of(channel: Channel, packet: Packet, epochs: Sequence[Epoch]) -> Series:
    """The channel's samples in a packet, as they would be read from a file."""
    trace = stations.described(trace_of([packet]), epochs)
    trace = as_counts_or_converted(trace, channel, whole=False)
    if trace.problem:
        raise BadInputError(f"{trace.name}: {trace.problem}")
    check_counts(channel, trace)
    offset = channel.source.offset if isinstance(channel.source, Source) else 0.0
    return Series(packet.time + offset, for_channel(channel, trace).values)


def disagreements(structure: Structure, epochs: Sequence[Epoch]) -> list[str]:
    """Where the newest epoch of each channel's stream contradicts the structure."""
    newest = {epoch.code: epoch for epoch in sorted(epochs, key=lambda e: e.start or -math.inf)}
    notes, pairs = [], []
    for channel in structure.channels:
        code = stream_of(channel)
        if code in newest:
            pairs.append((channel, newest[code]))
            notes += _quantity(channel, newest[code])
        elif code and epochs:
            notes.append(f"nothing describes {code}, the stream of channel {channel.name!r}")
    return [*notes, *_directions(pairs)]


def _quantity(channel: Channel, epoch: Epoch) -> list[str]:
    try:
        if epoch.scale and epoch.unit:
            count_size(channel, Calibration(epoch.scale, epoch.unit), epoch.code)
    except BadInputError as error:
        return [str(error)]
    return []


def _directions(pairs: Sequence[tuple[Channel, Epoch]]) -> Iterator[str]:
    """Each horizontal channel implies an azimuth for the building's x axis. They should agree."""
    implied: dict[str, float] = {}
    for channel, epoch in pairs:
        if not channel.is_motion:
            continue
        if epoch.is_vertical is not None and epoch.is_vertical != (channel.direction == "z"):
            lies = "vertical" if epoch.is_vertical else "horizontal"
            placed = f"channel {channel.name!r} is along {channel.direction}"
            yield f"{epoch.code} is {lies}, but {placed}"
        elif channel.direction != "z" and epoch.azimuth is not None:
            along_x, along_y = (part * math.copysign(1, channel.scale) for part in channel.axis)
            implied[channel.name] = epoch.azimuth + math.degrees(math.atan2(along_y, along_x))

    def apart(one: float, other: float) -> float:
        return abs((one - other + 180) % 360 - 180)

    usual = min(
        implied.values(), key=lambda a: sum(apart(a, b) for b in implied.values()), default=0
    )
    for name, azimuth in implied.items():
        if (angle := apart(azimuth, usual)) > _ASTRAY:
            yield (
                f"channel {name!r} points {angle:.0f}° from where the structure has it, if x is "
                f"azimuth {usual % 360:g}°; check its direction, angle and the sign of its scale"
            )
