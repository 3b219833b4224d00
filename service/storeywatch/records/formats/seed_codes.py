"""Traces named NET.STA.LOC.CHA, as seismic networks name their streams."""

from storeywatch.records.trace import Trace
from storeywatch_models.signals.arrays import FloatArray

_AZIMUTHS = {"N": 0.0, "E": 90.0}


def coded_trace(
    code: str, time: FloatArray, values: FloatArray, unit: str | None = None, description: str = ""
) -> Trace:
    """The code's shorter forms are its aliases. The channel's third letter is its direction."""
    _, station, location, channel = code.rsplit(".", 3)
    aliases = (f"{station}.{location}.{channel}", f"{location}.{channel}", channel, station)
    return Trace(
        code,
        time,
        values,
        unit,
        aliases=tuple(alias for alias in aliases if alias.strip(".")),
        description=description,
        azimuth=_AZIMUTHS.get(channel[2:3]),
        vertical=channel[2:3] == "Z",
    )
