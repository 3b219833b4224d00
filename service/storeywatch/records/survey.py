"""What a record holds, seen without a structure."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Series
from storeywatch.domain.results import Result
from storeywatch.domain.units import TimeUnit, measure_of, standard_spelling
from storeywatch.records import stations
from storeywatch.records.checks import clock_fault, file_spans
from storeywatch.records.files import RecordFiles
from storeywatch.records.formats import HEAD_BYTES
from storeywatch.records.matching import listed
from storeywatch.records.reading import check_rate, shown, uniquely_named
from storeywatch.records.trace import UTC_ASSUMED, Hints, Trace

_GAP_INTERVALS = 1.75
"""Usual intervals that make a gap: more than jitter of ±50%, less than a lost sample."""
_USUAL_SHARE = 0.9
"""The usual interval is the longest among this share of all, as a phone's vary severalfold."""


class Gap(Result):
    start: float
    """Time of the last sample before it."""
    end: float


class TraceSummary(Result):
    name: str
    file: str
    description: str
    azimuth: float | None
    unit: str | None
    samples: int
    peak: float
    """The greatest absolute value, in `unit`, with any offset left in."""
    scale: float | None = None
    """m/s², or the SI unit of its quantity, per count, if it is in counts of a known size."""
    rate: float | None = None
    """Hz, between gaps. Like the times, None for a table with no time column."""
    start: float | None = None
    end: float | None = None
    gaps: tuple[Gap, ...] = ()


class Survey(Result):
    record: str
    channels: list[TraceSummary]
    notes: list[str]


@dataclass(frozen=True)
class Contents:
    traces: dict[str, Trace]
    """Under names that differ."""
    survey: Survey


def survey_record(path: Path, rate: float | None, time_unit: TimeUnit | None) -> Contents:
    check_rate(rate)
    found = [
        shown(trace) for trace in RecordFiles(path, Hints(time_unit=time_unit, rate=rate)).traces()
    ]
    traces = uniquely_named(found)
    if not traces:
        problem = next(
            (f"{trace.label}: {trace.problem}" for trace in found if trace.problem), None
        )
        raise BadInputError(problem or f"{path} has no samples")
    timed = {name: t for name, t in traces.items() if t.time is not None or rate}
    series = {name: trace.series(rate or 1.0) for name, trace in traces.items()}
    notes = []
    if empty := {trace.name: None for trace in found if trace.is_empty}:
        notes.append(f"no numbers in {listed(empty)}")
    if len(timed) < len(traces):
        notes.append("no time column: give --rate, or `rate` in the structure")
    if any(trace.local for trace in found):
        notes.append(UTC_ASSUMED)
    if fault := clock_fault(file_spans((timed[name].file, series[name]) for name in timed)):
        notes.append(fault)
    channels = [
        _summary(name, trace, series[name], name in timed) for name, trace in traces.items()
    ]
    return Contents(traces, Survey(record=str(path), channels=channels, notes=notes))


def stationxml_traces(path: Path) -> dict[str, Trace]:
    """If the file is StationXML, a stand-in for each stream that it describes."""
    if not path.is_file():
        return {}
    with path.open("rb") as stream:
        if not stations.is_stationxml(stream.read(HEAD_BYTES)):
            return {}
    placeholders = stations.placeholders(stations.read_epochs(path.read_bytes()))
    return {trace.name: trace for trace in placeholders}


def _size(unit: str) -> float:
    return (measure_of(unit) or ("", 1.0))[1]


def _summary(name: str, trace: Trace, series: Series, timed: bool) -> TraceSummary:
    unit = trace.unit
    summary = TraceSummary(
        name=name,
        file=trace.file,
        description=trace.description,
        azimuth=trace.azimuth,
        unit=standard_spelling(unit) if unit and measure_of(unit) else unit,
        scale=trace.calibration and trace.calibration.scale * _size(trace.calibration.unit),
        samples=len(series),
        peak=float(np.abs(series.values).max()),
    )
    if not timed:
        return summary
    times: dict[str, object] = {"start": float(series.time[0]), "end": float(series.time[-1])}
    if len(steps := np.diff(series.time)):
        is_gap = steps > _GAP_INTERVALS * np.quantile(steps, _USUAL_SHARE, method="lower")
        # Unix times resolve only 0.2 µs, so a short record's rate has few true digits.
        resolved = steps[~is_gap].sum() / np.spacing(np.abs(series.time).max())
        digits = int(np.clip(np.log10(resolved), 3, 6))
        times["rate"] = float(f"{1 / steps[~is_gap].mean():.{digits}g}")
        edges = zip(series.time[:-1][is_gap], series.time[1:][is_gap], strict=True)
        times["gaps"] = tuple(Gap(start=start, end=end) for start, end in edges)
    return summary.model_copy(update=times)
