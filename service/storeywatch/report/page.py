"""Gathers what the report shows, and fills in its template."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from storeywatch.domain.earthquake import EventDigest
from storeywatch.domain.event import Event, drift_percent, name_storeys
from storeywatch.domain.inspection import DECISIONS, Inspection, Inspections
from storeywatch.domain.record import Record, Series, to_si
from storeywatch.domain.results import Side, storey_label
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.domain.units import GRAVITY
from storeywatch.events.floors import SWAY
from storeywatch.events.scales import as_analysed, rescaled
from storeywatch.events.sentences import headline
from storeywatch.report import charts
from storeywatch.report.figures import direction_figures, lined_up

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
    signed=lambda ratio: f"{round(100 * ratio, 2) + 0.0:.2f}".replace("-", "−"),
    side=lambda found: f"{found.side}-{'y' if found.direction == 'x' else 'x'} side",
    lost=lambda share: f"{round(100 * share, 1) + 0.0:.1f}".replace("-", "−"),
)


def render_report(
    structure: Structure,
    event: Event,
    record: Record,
    inspections: Inspections | None = None,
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
    written: list[Inspection | None] = list(inspections.in_force) if inspections else []
    return _TEMPLATES.get_template("report.html").render(
        structure=structure,
        event=event,
        headline=headline(event),
        digest=EventDigest.of(event),
        changed_scales=changed_scales,
        record_name=record.name,
        floor_peak=max(floors, key=lambda peak: peak.acceleration, default=None),
        floor_peak_is_bound=any(peak.at_least for peak in floors),
        directions=[found for d in SWAY if (found := direction_figures(structure, event, d))],
        plan=charts.plan_drawing(structure, _changed_sides(event)),
        area=charts,
        phases=phases,
        estimators=_ESTIMATORS,
        modes=lined_up(list(phases.values())),
        traces=list(_traces(structure, event, record, predicted or Record({}))),
        time_ticks=charts.time_ticks(max(event.end - event.start, 1e-3)),
        standing=inspections and inspections.standing,
        write_ups=[(one, _findings(structure, event, one)) for one in written or [None]],
        decisions=DECISIONS,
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
    states = event.after.by_storey if event.after else []
    lost = {(one.direction, one.side) for one in states if one.finding == "changed" and one.side}
    return lost | {(r.direction, r.side) for r in event.drifts_by_storey if r.exceeded and r.side}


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
