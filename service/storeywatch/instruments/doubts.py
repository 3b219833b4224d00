"""Doubts that come from the sensors' filters. Each rules out a quiet verdict in its direction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from storeywatch.domain.record import Record, lowest_restored
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.ingest.motions import ORDERS, vibrations
from storeywatch_models.instruments.filters import unlike_filter

_OCTAVES_BELOW = 2
"""Of the first mode, that must be restored: a storey that yields may halve its frequency, and the
filter that ends the correction takes 6% an octave above its corner."""
_FEIGNED = 0.0005
"""A drift ratio that matters: a tenth of the limit of most buildings."""


@dataclass(frozen=True)
class InstrumentDoubt:
    channels: tuple[str, ...]
    """Drift or stiffness that rests on any of these proves nothing, high or low."""
    sentence: str


def below_corner(
    structure: Structure, record: Record, direction: Direction, first_mode: float
) -> InstrumentDoubt | None:
    """If the first mode, Hz, lies too far below a sensor's corner, in a record from `to_si`."""
    channels = _present(structure, record, direction)
    reach = {c.name: lowest_restored(record.channels[c.name]) * 2**_OCTAVES_BELOW for c in channels}
    if not (short := [name for name, lowest in reach.items() if lowest > first_mode]):
        return None
    return InstrumentDoubt(
        # The others of the direction are cut to match them.
        tuple(c.name for c in channels if c.name in short or not c.relative),
        f"The first mode in {direction}, at {first_mode:.2g} Hz, lies too far below the corner of "
        f"{', '.join(short)}, whose response can be corrected for modes above "
        f"{max(reach.values()):.2g} Hz. Use accelerometers, or sensors with a lower corner.",
    )


def unlike_filters(
    structure: Structure, record: Record, direction: Direction, first_mode: float
) -> InstrumentDoubt | None:
    """If only some channels have a high-pass filter, in the shaking of a record from `to_si`."""
    channels = [c for c in _present(structure, record, direction) if not c.relative]
    corners = dict(_filtered(structure, record, channels, first_mode))
    if not corners:
        return None
    return InstrumentDoubt(
        tuple(channel.name for channel in channels),
        f"The sensors in {direction} have unlike filters, which would read as drift: "
        f"{', '.join(corners)} lose motion below about {np.median([*corners.values()]):.2g} Hz, "
        "as AC-coupled sensors do. Give them their `response`, or their StationXML.",
    )


def _present(structure: Structure, record: Record, direction: Direction) -> list[Channel]:
    channels = structure.motion_channels
    return [c for c in channels if c.direction == direction and c.name in record.channels]


def _filtered(
    structure: Structure, record: Record, channels: list[Channel], first_mode: float
) -> Iterator[tuple[str, float]]:
    """Each channel that has a filter, with its corner in Hz, judged against the lowest."""
    kept, spans = vibrations(sorted(channels, key=lambda channel: channel.level or 0), record)
    if not spans:
        return
    span = max((span for _, span in spans), key=lambda span: span.duration)
    rows = list(span.samples)
    for at, channel in enumerate(kept):
        for _ in range(ORDERS["acceleration"] - ORDERS[channel.quantity]):
            rows[at] = np.gradient(rows[at], 1 / span.rate)
    least = _FEIGNED * min(storey.height for storey in structure.storeys)
    for channel, row in zip(kept[1:], rows[1:], strict=True):
        found = unlike_filter(rows[0], row, span.rate, first_mode)
        if found and found.error > least:
            yield (kept[0] if found.on_reference else channel).name, found.corner
