"""Gathers what the report shows, and fills in its template."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from storeywatch.domain.event import Drift, Event, drift_percent, name_storeys
from storeywatch.domain.inspection import Inspection
from storeywatch.domain.record import Record, Series, to_si
from storeywatch.domain.results import Assessment, StoreyIndex, storey_label
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.domain.units import GRAVITY
from storeywatch.events.scales import as_analysed
from storeywatch.report import charts

_CALENDAR = (1e8, 1e11)
"""Unix times from 1973 on. A smaller time counts from the start of its record."""
_UNITS = {"acceleration": ("g", GRAVITY), "velocity": ("mm/s", 1e-3), "displacement": ("mm", 1e-3)}


@dataclass(frozen=True)
class _Trace:
    channel: Channel
    peak: str
    outline: str
    trouble: str


def _figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _moment(time: float) -> str:
    if _CALENDAR[0] < time < _CALENDAR[1]:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{time:.1f} s in the record"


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
    lost=lambda share: f"{round(100 * share, 1) + 0.0:.1f}".replace("-", "−"),
)


def render_report(
    structure: Structure, event: Event, record: Record, inspection: Inspection | None = None
) -> str:
    """The page, with no script and nothing to fetch. `record` is as sent, and may be empty."""
    structure = as_analysed(structure, event)
    phases = {"Before": event.before, "During": event.during, "After": event.after}
    floors = [peak for peak in event.peaks if peak.level and peak.direction != "z"]
    believed = [drift for drift in event.drifts if not drift.doubt]
    return _TEMPLATES.get_template("report.html").render(
        structure=structure,
        event=event,
        record_name=record.name,
        floor_peak=max(floors, key=lambda peak: peak.acceleration, default=None),
        greatest_drift=max(believed, key=lambda drift: drift.peak_ratio, default=None),
        drift_charts=list(_drift_charts(structure, event)),
        shaking_charts=list(_shaking_charts(structure, event)),
        area=charts,
        phases=phases,
        indices=_indices(list(phases.values())),
        traces=list(_traces(structure, event, record)),
        time_ticks=charts.time_ticks(max(event.end - event.start, 1e-3)),
    )


def _drift_charts(structure: Structure, event: Event) -> Iterator[tuple[charts.Chart, list[Drift]]]:
    for direction in "xy":
        if drifts := [drift for drift in event.drifts if drift.direction == direction]:
            yield charts.drift_chart(drifts, len(structure.storeys)), drifts


def _shaking_charts(structure: Structure, event: Event) -> Iterator[charts.Chart]:
    for direction in "xy":
        if peaks := [peak for peak in event.peaks if peak.direction == direction]:
            yield charts.acceleration_chart(peaks, len(structure.storeys))
        for spectrum in event.spectra:
            if spectrum.direction == direction:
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


def _traces(structure: Structure, event: Event, record: Record) -> Iterator[_Trace]:
    """From the roof down in each direction. Sound channels of a quantity share one scale."""
    troubles = {gap.channel: f"{gap.seconds:.1f} s missing" for gap in event.dropouts}
    troubles |= {fault.channel: f"faulty: {fault.kind}" for fault in event.sensor_faults}
    faulty = {fault.channel for fault in event.sensor_faults}
    in_si = to_si(structure, record.between(event.start, event.end)).channels
    channels = [channel for channel in structure.motion_channels if channel.name in in_si]
    centred = {name: Series(s.time, s.values - np.median(s.values)) for name, s in in_si.items()}
    peaks = {name: float(np.abs(series.values).max()) for name, series in centred.items()}
    for channel in sorted(channels, key=lambda c: (c.direction, -(c.level or 0))):
        name, (unit, size) = channel.name, _UNITS[channel.quantity]
        alike = [
            c.name for c in channels if c.quantity == channel.quantity and c.name not in faulty
        ]
        scale = max(peaks[other] for other in (name, *alike)) or 1.0
        outline = charts.trace_outline(centred[name], event.start, event.end, scale)
        yield _Trace(
            channel, f"{_figure(peaks[name] / size)} {unit}", outline, troubles.get(name, "")
        )
