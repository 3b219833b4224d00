"""What StationXML says of each stream: its scale, unit, response and direction, epoch by epoch."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from storeywatch.domain.epoch import Epoch
from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.domain.limits import MAX_STATIONXML_BYTES
from storeywatch.domain.response import Transfer, roots
from storeywatch.domain.units import measure_of
from storeywatch.records.checks import clock_time
from storeywatch.records.formats import HEAD_BYTES
from storeywatch.records.formats.library import library_errors
from storeywatch.records.formats.seed_codes import coded_trace
from storeywatch.records.trace import Calibration, Trace
from storeywatch_models.signals.arrays import ComplexArray, FloatArray

_BUILDINGS = np.geomspace(0.05, 10.0, 30)
"""Hz, in which buildings drift."""
_FLAT = 0.03
"""By which a flat sensor's gain may vary over them: no more than its calibration errs."""
_HANDOVER = 1.0
"""s for which an epoch outlasts its end, which is often written as 23:59:59."""
_TURNED = 10.0
"""Degrees between two azimuths that are not one, measured twice."""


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
    start, end = (
        date.timestamp if date else None for date in (channel.start_date, channel.end_date)
    )
    shape = _response(channel.response) if known else None
    return Epoch(
        code=code,
        start=start,
        end=end,
        response=shape
        and shape.model_copy(update={"start": start, "end": end and end + _HANDOVER}),
        unit=sensitivity.input_units if known else None,
        scale=1 / sensitivity.value if known else None,
        azimuth=channel.azimuth,
        dip=channel.dip,
        description=channel.description or "",
    )


def _response(response: Any) -> Transfer | None:
    """Its stages' poles and zeros, with a gain of one where the overall sensitivity is stated."""
    stages = [pair for stage in response.response_stages for pair in _stage_roots(stage)]
    if not any(len(poles) for _, poles in stages):
        return None
    zeros, poles = (roots(np.concatenate(each)) for each in zip(*stages, strict=True))
    shape = Transfer(zeros=zeros, poles=poles)
    sizes = np.abs(shape.gain(_BUILDINGS))
    stated = shape.gain(np.array([response.instrument_sensitivity.frequency or 0.0]))[0]
    if sizes.max() <= (1 + _FLAT) * sizes.min():
        return None
    # A sensitivity stated at 0 Hz, where such a sensor has none, is that of its passband.
    size = abs(stated) if 0 < abs(stated) < math.inf else np.abs(shape.gain(5 * _BUILDINGS)).max()
    return shape.model_copy(update={"factor": float(1 / size)})


def _stage_roots(stage: Any) -> Iterator[tuple[ComplexArray, ComplexArray]]:
    """Zeros and poles, rad/s. Of a digital stage, only those of its high-pass filter matter."""
    if kind := getattr(stage, "pz_transfer_function_type", None):
        zeros, poles = (np.array(each, complex) for each in (stage.zeros, stage.poles))
    elif len(getattr(stage, "denominator", ())) > 1:
        kind = stage.cf_transfer_function_type
        order = 1 if "DIGITAL" in kind else -1
        zeros, poles = (
            np.roots(np.array(each, float)[::order]) + 0j
            for each in (stage.numerator, stage.denominator)
        )
    else:
        return
    if "DIGITAL" not in kind:
        turn = 2 * np.pi if "HERTZ" in kind else 1.0
        yield turn * zeros, turn * poles
    elif rate := stage.decimation_input_sample_rate:
        zeros, poles = (each[np.abs(each - 1) < 0.5] for each in (zeros, poles))
        if len(poles):
            yield rate * np.log(zeros), rate * np.log(poles)


def described(trace: Trace, epochs: Sequence[Epoch]) -> Trace:
    """The trace with the direction of its epochs, if it has any, and each one's calibration."""
    own = [epoch for epoch in epochs if epoch.code == trace.name]
    if not own or trace.time is None or not len(trace.time):
        return trace
    steps = _in_force(own, float(trace.time.min()), float(trace.time.max()))
    known = [epoch for _, epoch in steps if epoch]
    if not known:
        return trace
    epoch = known[0]
    vertical = trace.vertical if epoch.is_vertical is None else epoch.is_vertical
    azimuth = trace.azimuth if epoch.azimuth is None else epoch.azimuth
    trace = replace(trace, azimuth=None if vertical else azimuth, vertical=vertical)
    if trace.unit is not None or not any(e.scale and measure_of(e.unit or "") for e in known):
        return trace
    scales = []
    for time, each in steps:
        if not (each and each.scale and _is_alike(each, epoch)):
            problem = (
                f"at {clock_time(time)} its StationXML has no sensitivity, or the sensor turns or "
                "changes its kind; complete the StationXML, or split the record where it changes"
            )
            return replace(trace, problem=problem)
        scales.append((time, each.scale))
    (_, scale), *changes = scales
    # A sensitivity of about one says that the stream is sent in its unit.
    presumed = not (_is_counts(trace.values) or 0.5 < abs(scale) < 2)
    return replace(
        trace,
        calibration=Calibration(scale, epoch.unit or "", tuple(changes), presumed),
        transfers=tuple(dict.fromkeys(each.response for each in known if each.response)),
        description=epoch.description,
    )


def _in_force(
    epochs: Sequence[Epoch], first: float, last: float
) -> list[tuple[float, Epoch | None]]:
    """From `first` to `last`, each time at which the epoch changes. The last listed holds."""
    starts = [-math.inf if epoch.start is None else epoch.start for epoch in epochs]
    ends = [math.inf if epoch.end is None else epoch.end for epoch in epochs]
    edges = {*starts, *ends, *(end + _HANDOVER for end in ends)}
    steps: list[tuple[float, Epoch | None]] = []
    for time in sorted({first, *(edge for edge in edges if first < edge <= last)}):
        begun = [
            (time < end, at) for at, end in enumerate(ends) if starts[at] <= time < end + _HANDOVER
        ]
        epoch = epochs[max(begun)[1]] if begun else None
        if not steps or epoch != steps[-1][1]:
            steps.append((time, epoch))
    return steps


def _is_alike(one: Epoch, other: Epoch) -> bool:
    turned = abs(((one.azimuth or 0) - (other.azimuth or 0) + 180) % 360 - 180) > _TURNED
    same = measure_of(one.unit or "") == measure_of(other.unit or "")
    return same and one.is_vertical == other.is_vertical and (bool(one.is_vertical) or not turned)


def _is_counts(values: FloatArray) -> bool:
    """Whether they are whole numbers, or were before their mean or trend was removed."""
    values = values[np.isfinite(values)]
    if not (values % 1).any():
        return True
    bends = np.diff(values, 2)
    rounding = min(4 * np.finfo(np.float32).eps * np.abs(values).max(), 0.25)
    return bool(bends.round().any() and np.abs(bends - bends.round()).max() <= rounding)


def placeholders(epochs: Sequence[Epoch]) -> list[Trace]:
    """A stand-in trace for the newest epoch of each stream, from which to draft a structure."""
    newest = {epoch.code: epoch for epoch in sorted(epochs, key=lambda e: e.start or -math.inf)}
    return [
        described(coded_trace(code, np.array([epoch.start or 0.0]), np.zeros(1)), [epoch])
        for code, epoch in newest.items()
    ]
