"""What a structure's predictor publishes about its stream, for alert rules and the API."""

import logging

import msgspec
from msgspec import Struct

from storeywatch.domain.coverage import Coverage
from storeywatch.ingest.clocks import Clocks
from storeywatch.ingest.timeline import Timeline

log = logging.getLogger(__name__)


class Reading(Struct, array_like=True):
    """A channel's running residual at its last predicted sample."""

    level: float
    threshold: float
    status: int


class Misscaled(Struct, array_like=True):
    """A channel whose values cannot be accelerations in its stated unit."""

    time: float
    """The last sample time that showed it."""
    cause: str


class Live(Struct):
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    clocks: Clocks = msgspec.field(default_factory=Clocks)
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    baseline: str | None = None
    """The id of the one in use."""
    readings: dict[str, Reading] = {}
    faults: dict[str, str] = {}
    """The kind of fault of each channel that assessments blame."""
    misscaled: dict[str, Misscaled] = {}

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes | None) -> "Live":
        """Damaged data count as none: the next samples replace them."""
        try:
            return msgspec.msgpack.decode(data, type=Live) if data else Live()
        except msgspec.DecodeError:
            log.exception("a structure's live state is damaged")
            return Live()

    def fault(self, channel: str) -> str | None:
        return "scale" if channel in self.misscaled else self.faults.get(channel)
