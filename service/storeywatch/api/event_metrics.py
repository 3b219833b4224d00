"""The gauges of each structure's newest event."""

from collections.abc import Iterable, Iterator
from typing import get_args

from storeywatch.api.gauges import STOREY, Gauges, Reading, escaped, gauge_text
from storeywatch.domain.earthquake import level_rank
from storeywatch.domain.event import Drift, Event, Level, LineDrift, Verdict
from storeywatch.domain.results import storey_label

_RANKS = "0 none, 1 slight, 2 moderate, 3 extensive, 4 complete."
_GAUGES: Gauges = {
    "event_timestamp_seconds": ((), "The sample time at which the newest event began."),
    "event_verdict": (("verdict",), "1 for the verdict that it has, and 0 for the others."),
    "event_level": ((), f"The worst storey's state by drift: {_RANKS}"),
    "event_acceleration_level": ((), f"The worst floor's state by acceleration: {_RANKS}"),
    "event_storey_level": (STOREY, f"The storey's state by drift: {_RANKS}"),
    "event_drift_ratio": ((*STOREY, "figure"), "The greatest drift across the plan, over height."),
    "event_storey_drift_ratio": (
        (*STOREY, "end"),
        "Each storey's peak drift, and its 95% interval.",
    ),
    "event_drift_limit_ratio": (STOREY, "The drift above which the storey is to be inspected."),
    "event_line_drift_ratio": ((*STOREY, "line", "figure"), "Peak drift along one vertical line."),
    "event_yielded": (STOREY, "1 if the storey left its elastic range."),
    "event_residual_drift_ratio": ((*STOREY, "end"), "Permanent drift, and its 95% interval."),
    "event_isolator_travel_ratio": (("storey", "figure"), "Peak travel over the clearance."),
}


def event_metrics(events: Iterable[tuple[str, Event]]) -> str:
    """`events` are each with the id of its structure."""
    return gauge_text(_GAUGES, ((id, _readings(event)) for id, event in events))


def _readings(event: Event) -> Iterator[Reading]:
    yield "event_timestamp_seconds", (), event.start
    for verdict in get_args(Verdict):
        yield "event_verdict", (verdict,), verdict == event.verdict
    yield "event_level", (), _rank(event.level)
    yield "event_acceleration_level", (), _rank(event.acceleration_level)
    for travel in event.isolators:
        labels = str(travel.storey), "at_least" if travel.at_least else "measured"
        yield "event_isolator_travel_ratio", labels, travel.peak / travel.clearance
    for row in event.drifts_by_storey:
        peak = None if row.high is None else row.peak_ratio
        for end, ratio in {"estimate": peak, "low": row.low, "high": row.high}.items():
            yield "event_storey_drift_ratio", (row.direction, str(row.storey), end), ratio
    for drift in event.drifts:
        if not drift.isolator:
            yield from _drift(drift)


def _drift(drift: Drift) -> Iterator[Reading]:
    place, figure = (drift.direction, storey_label(drift.storeys)), _figure(drift)
    yield "event_storey_level", place, _rank(drift.level)
    yield "event_drift_ratio", (*place, figure), drift.peak_ratio
    yield "event_drift_limit_ratio", place, drift.limit
    yield "event_yielded", place, drift.yielded
    # Prometheus refuses a series that comes twice, so of lines with one name the greatest stands.
    lines = sorted(drift.lines, key=lambda line: line.peak_ratio)
    for name, line in {_name(line): line for line in lines}.items():
        yield "event_line_drift_ratio", (*place, name, figure), line.peak_ratio
    if residual := drift.residual:
        ends = {"estimate": residual.ratio, "low": residual.low, "high": residual.high}
        for end, ratio in ends.items():
            yield "event_residual_drift_ratio", (*place, end), ratio


def _rank(level: Level | None) -> int | None:
    return level_rank(level) if level else None


def _figure(drift: Drift) -> str:
    """How far the drift can be relied on."""
    if drift.doubt:
        return "doubtful"
    if drift.at_least:
        return "at_least"
    return "estimated" if drift.estimated else "measured"


def _name(line: LineDrift) -> str:
    if line.edge:
        return f"{line.edge} edge"
    return escaped(", ".join(line.channels)) if line.position is None else f"{line.position:g} m"
