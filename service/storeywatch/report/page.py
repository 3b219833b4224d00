"""Gathers what the report shows, and fills in its template."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from storeywatch.domain.earthquake import EventDigest, drift_is_bound, peak_is_bound
from storeywatch.domain.event import Drift, Event, drift_percent, name_storeys
from storeywatch.domain.inspection import DECISIONS, Inspection
from storeywatch.domain.record import Record, Series, to_si
from storeywatch.domain.results import Assessment, Side, StoreyIndex, storey_label
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.domain.units import GRAVITY
from storeywatch.events.scales import as_analysed, rescaled
from storeywatch.report import charts

_CALENDAR = (1e8, 1e11)
"""Unix times from 1973 on. A smaller time counts from the start of its record."""
_UNITS = {"acceleration": ("g", GRAVITY), "velocity": ("mm/s", 1e-3), "displacement": ("mm", 1e-3)}
_ESTIMATORS = {
    "modal": "modal updating",
    "pnode_linear": "the PNODE's linear layers",
    "pnode_neural": "the PNODE's neural layers",
}
_LISTED_STOREYS = 12
"""In a taller building, the engineer's table lists only the storeys of note."""


@dataclass(frozen=True)
class _Trace:
    channel: Channel
    peak: str
    outline: str
    predicted: str
    trouble: str


def _figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return np.format_float_positional(value, 3, fractional=False, trim="-").replace("-", "−")


def _moment(time: float) -> str:
    if _CALENDAR[0] < time < _CALENDAR[1]:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{time:.1f} s in the record"


def _frequencies(assessment: Assessment | None, direction: str) -> list[float]:
    """Results of the first release have frequencies by direction, but no modes."""
    if assessment is None:
        return []
    if assessment.modes:
        return [mode.frequency for mode in assessment.modes if mode.direction == direction]
    return next((found for way, found in assessment.frequencies.items() if way == direction), [])


_TEMPLATES = Environment(
    loader=PackageLoader("storeywatch.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    figure=_figure,
    moment=_moment,
    storeys=storey_label,
    named=name_storeys,
    g=lambda acceleration: _figure(acceleration / GRAVITY),
    percent=drift_percent,
    modes=_frequencies,
    signed=lambda ratio: f"{round(100 * ratio, 2) + 0.0:.2f}".replace("-", "−"),
    side=lambda found: f"{found.side}-{'y' if found.direction == 'x' else 'x'} side",
    lost=lambda share: f"{round(100 * share, 1) + 0.0:.1f}".replace("-", "−"),
)


def render_report(
    structure: Structure,
    event: Event,
    record: Record,
    inspection: Inspection | None = None,
    *,
    predicted: Record | None = None,
    controls: bool = False,
) -> str:
    """The page. `record` is as sent, and may be empty; `predicted` is in SI.

    It has no script and nothing to fetch, unless the service adds `controls` to print and save it.
    """
    changed_scales, structure = rescaled(structure, event), as_analysed(structure, event)
    phases = {"Before": event.before, "During": event.during, "After": event.after}
    floors = [peak for peak in event.peaks if peak.level and peak.direction != "z"]
    weighed = structure.storeys[0].mass is not None
    return _TEMPLATES.get_template("report.html").render(
        structure=structure,
        event=event,
        digest=EventDigest.of(event),
        changed_scales=changed_scales,
        record_name=record.name,
        floor_peak=max(floors, key=lambda peak: peak.acceleration, default=None),
        floor_peak_is_bound=any(peak_is_bound(event, peak) for peak in floors),
        is_bound=drift_is_bound,
        drift_charts=list(_drift_charts(structure, event)),
        loop_charts=[charts.loop_chart(drift, weighed) for drift in event.drifts if drift.loop],
        shaking_charts=list(_shaking_charts(structure, event)),
        plan=charts.plan_drawing(structure, _changed_sides(event)),
        area=charts,
        phases=phases,
        estimators=_ESTIMATORS,
        indices=_indices(list(phases.values())),
        traces=list(_traces(structure, event, record, predicted or Record({}))),
        time_ticks=charts.time_ticks(max(event.end - event.start, 1e-3)),
        inspection=inspection,
        decisions=DECISIONS,
        findings=_findings(structure, event, inspection),
        controls=controls,
    )


def _findings(structure: Structure, event: Event, inspection: Inspection | None) -> dict[int, str]:
    """The engineer's text for each storey, from the roof down; empty, to be written in by hand."""
    written: dict[int, str] = {}
    for finding in inspection.findings if inspection else ():
        written[finding.storey] = f"{written.get(finding.storey, '')}\n{finding.text}".strip()
    count = len(structure.storeys)
    listed = range(1, count + 1) if count <= _LISTED_STOREYS else event.storeys
    return {storey: written.get(storey, "") for storey in sorted({*listed, *written}, reverse=True)}


def _changed_sides(event: Event) -> set[tuple[Direction, Side]]:
    indices = event.after.indices if event.after else []
    lost = {(index.direction, index.side) for index in indices if index.damaged and index.side}
    return lost | {(d.direction, d.side) for d in event.drifts if d.exceeded and d.side}


def _drift_charts(structure: Structure, event: Event) -> Iterator[tuple[charts.Chart, list[Drift]]]:
    for direction in "xy":
        if drifts := [
            drift for drift in event.drifts if drift.direction == direction and not drift.isolator
        ]:
            yield charts.drift_chart(drifts, len(structure.storeys)), drifts


def _shaking_charts(structure: Structure, event: Event) -> Iterator[charts.Chart]:
    for direction in "xy":
        if peaks := [peak for peak in event.peaks if peak.direction == direction]:
            bounds = [peak for peak in peaks if peak_is_bound(event, peak)]
            yield charts.acceleration_chart(peaks, bounds, len(structure.storeys))
        floors = [each for each in event.floor_spectra if each.direction == direction]
        highest = max(floors, key=lambda each: each.level, default=None)
        for spectrum in (*event.spectra, highest):
            if spectrum and spectrum.direction == direction:
                yield charts.spectrum_chart(spectrum, event.frequencies.get(spectrum.direction, []))


def _indices(
    assessments: list[Assessment | None],
) -> list[tuple[Direction, list[int], list[StoreyIndex | None]]]:
    """A row for each storey or run, from the roof down, with its index in each assessment."""
    columns = [
        {(index.direction, tuple(index.storeys)): index for index in one.indices} if one else {}
        for one in assessments
    ]
    places = sorted(set().union(*columns), key=lambda place: (place[0], -place[1][0], place[1]))
    return [(place[0], list(place[1]), [one.get(place) for one in columns]) for place in places]


def _traces(
    structure: Structure, event: Event, record: Record, predicted: Record
) -> Iterator[_Trace]:
    """From the roof down in each direction. Sound channels of a quantity share one scale."""
    troubles = {gap.channel: f"{gap.seconds:.1f} s missing" for gap in event.dropouts}
    troubles |= {fault.channel: f"faulty: {fault.kind}" for fault in event.sensor_faults}
    faulty = {fault.channel for fault in event.sensor_faults}
    bounds = {fault.channel for fault in event.sensor_faults if fault.kind == "clipped"}
    bounds |= {gap.channel for gap in event.dropouts}
    bounds |= {peak.channel for peak in event.peaks if peak.at_least}
    in_si = to_si(structure, record.between(event.start, event.end)).channels
    channels = [channel for channel in structure.motion_channels if channel.name in in_si]
    centred = {name: Series(s.time, s.values - np.median(s.values)) for name, s in in_si.items()}
    peaks = {name: float(np.abs(series.values).max()) for name, series in centred.items()}
    expected = {
        name: Series(series.time, series.values - np.median(in_si[name].values))
        for name, series in predicted.between(event.start, event.end).channels.items()
        if name in in_si
    }
    reaches = peaks | {n: max(peaks[n], float(np.abs(s.values).max())) for n, s in expected.items()}
    for channel in sorted(channels, key=lambda c: (c.direction, -(c.level or 0))):
        name, (unit, size) = channel.name, _UNITS[channel.quantity]
        alike = [
            c.name for c in channels if c.quantity == channel.quantity and c.name not in faulty
        ]
        scale = max(reaches[other] for other in (name, *alike)) or 1.0
        outline = charts.trace_outline(centred[name], event.start, event.end, scale)
        beside = ""
        if name in expected:
            beside = charts.trace_outline(expected[name], event.start, event.end, scale)
        peak = f"{'at least ' if name in bounds else ''}{_figure(peaks[name] / size)} {unit}"
        yield _Trace(channel, peak, outline, beside, troubles.get(name, ""))
