"""What StationXML says of each stream: its scale, unit and direction, epoch by epoch."""

import io
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from storeywatch.domain.epoch import Epoch
from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.domain.limits import MAX_STATIONXML_BYTES
from storeywatch.domain.units import measure_of
from storeywatch.records.formats import HEAD_BYTES
from storeywatch.records.formats.library import library_errors
from storeywatch.records.formats.seed_codes import coded_trace
from storeywatch.records.trace import Calibration, Trace


def is_stationxml(head: bytes) -> bool:
    return b"FDSNStationXML" in head and head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<")


def read_stationxml(path: Path, name: str) -> list[Epoch]:
    """`name` stands for the path in messages."""
    if path.stat().st_size > MAX_STATIONXML_BYTES:
        raise TooLargeError(f"{name} is over the {MAX_STATIONXML_BYTES >> 20} MiB of StationXML")
    data = path.read_bytes()
    if not is_stationxml(data[:HEAD_BYTES]):
        raise BadInputError(f"{name} is not FDSN StationXML")
    if not (epochs := read_epochs(data)):
        raise BadInputError(f"{name} describes no channel; ask the service for level=channel")
    return epochs


def read_epochs(data: bytes, kind: str = "STATIONXML") -> list[Epoch]:
    """`kind` is ObsPy's name for the format."""
    name = "StationXML" if kind == "STATIONXML" else kind
    with library_errors(name, "seismic"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import obspy

        return [
            _epoch(f"{network.code}.{station.code}.{channel.location_code}.{channel.code}", channel)
            for network in obspy.read_inventory(io.BytesIO(data), format=kind)
            for station in network
            for channel in station
        ]


def _epoch(code: str, channel: Any) -> Epoch:
    sensitivity = channel.response and channel.response.instrument_sensitivity
    known = sensitivity and sensitivity.value and math.isfinite(sensitivity.value)
    return Epoch(
        code=code,
        start=channel.start_date.timestamp if channel.start_date else None,
        end=channel.end_date.timestamp if channel.end_date else None,
        unit=sensitivity.input_units if known else None,
        scale=1 / sensitivity.value if known else None,
        azimuth=channel.azimuth,
        dip=channel.dip,
        description=channel.description or "",
    )


def epoch_at(epochs: Iterable[Epoch], code: str, time: float) -> Epoch | None:
    """Of those that hold at that time, the last listed."""
    holding = [epoch for epoch in epochs if epoch.code == code and epoch.holds_at(time)]
    return holding[-1] if holding else None


def described(trace: Trace, epochs: Sequence[Epoch]) -> Trace:
    """The trace with the direction and calibration of its epoch, if there is one."""
    if trace.time is None or not len(trace.time):
        return trace
    epoch = epoch_at(epochs, trace.name, float(trace.time[0]))
    if epoch is None:
        return trace
    vertical = trace.vertical if epoch.is_vertical is None else epoch.is_vertical
    azimuth = trace.azimuth if epoch.azimuth is None else epoch.azimuth
    trace = replace(trace, azimuth=None if vertical else azimuth, vertical=vertical)
    # Samples with fractions are no longer counts: somebody has converted them already.
    counts = trace.unit is None and not (trace.values % 1).any()
    if counts and epoch.scale and epoch.unit and measure_of(epoch.unit):
        calibration = Calibration(epoch.scale, epoch.unit)
        return replace(trace, calibration=calibration, description=epoch.description)
    return trace


def placeholders(epochs: Sequence[Epoch]) -> list[Trace]:
    """A stand-in trace for the newest epoch of each stream, from which to draft a structure."""
    newest = {epoch.code: epoch for epoch in sorted(epochs, key=lambda e: e.start or -math.inf)}
    return [
        described(coded_trace(code, np.array([epoch.start or 0.0]), np.zeros(1)), [epoch])
        for code, epoch in newest.items()
    ]
