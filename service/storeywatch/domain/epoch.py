"""A stream's sensor over a span of time, as StationXML describes it."""

import re

from storeywatch.domain.response import DescribedStructure, Transfer
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Channel, Source, Structure

_CODE = re.compile(r"([A-Z0-9]{1,8}\.[A-Z0-9-]{1,8}\.)(?:--|([A-Z0-9-]{0,8}))(\.[A-Z0-9]{3})")
_STEEP = 45.0
"""Degrees of dip from which a sensor counts as vertical."""


class Epoch(Result):
    code: str
    """NET.STA.LOC.CHA."""
    start: float | None = None
    end: float | None = None
    scale: float | None = None
    """`unit` per count."""
    unit: str | None = None
    """As the file spells it."""
    azimuth: float | None = None
    """Degrees clockwise from north."""
    dip: float | None = None
    """Degrees down from horizontal."""
    description: str = ""
    response: Transfer | None = None
    """What its poles and zeros add to `scale`; null if the sensor is flat where buildings move."""

    @property
    def is_vertical(self) -> bool | None:
        return None if self.dip is None else abs(self.dip) > _STEEP


def stream_of(channel: Channel) -> str | None:
    """The whole code in the channel's `source`, or else in its name."""
    source = channel.source
    for name in (source.trace if isinstance(source, Source) else source, channel.name):
        if found := _CODE.fullmatch((name or "").upper()):
            return "".join(found.groups(""))
    return None


class Responses(Result):
    """What the service has been told of a structure's sensors that are not flat."""

    streams: dict[str, tuple[Transfer, ...]] = {}
    """By code, from the structure's StationXML."""
    channels: dict[str, tuple[Transfer, ...]] = {}
    """By name, from the files of uploaded records, each as far as those reach."""

    def describe(self, structure: Structure) -> Structure:
        transfers = {
            c.name: self.channels.get(c.name, ()) + self.streams.get(stream_of(c) or "", ())
            for c in structure.motion_channels
        }
        if not any(transfers.values()):
            return structure
        return DescribedStructure.model_construct(**dict(structure), transfers=transfers)
