"""A stream's sensor over a span of time, as StationXML describes it."""

from storeywatch.domain.results import Result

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

    @property
    def is_vertical(self) -> bool | None:
        return None if self.dip is None else abs(self.dip) > _STEEP

    def holds_at(self, time: float) -> bool:
        return (self.start is None or self.start <= time) and (self.end is None or time < self.end)
