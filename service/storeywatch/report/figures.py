"""An event's figures, arranged for the report: by direction, and mode by mode."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from storeywatch.domain.event import Drift, Event, StoreyDrift
from storeywatch.domain.results import Assessment, MeasuredMode, ModeDirection, StoreyState
from storeywatch.domain.structure import Direction, Structure
from storeywatch.report import charts

_SAME_MODE = 0.05
"""Two healthy frequencies this near are one mode's, measured with the base held and free."""
_MOST_MODES, _MOST_LOOPS = 9, 4


@dataclass(frozen=True)
class DirectionFigures:
    name: Direction
    profile: charts.Chart | None
    storeys: list[tuple[int, StoreyDrift | None, list[StoreyState | None]]]
    """From the roof down, each with its stiffness before, during and after."""
    runs: list[Drift]
    """The measured drifts that are no single storey's row."""
    charts: list[charts.Chart]


@dataclass(frozen=True)
class ModeRow:
    direction: ModeDirection
    healthy: float
    """Hz."""
    measured: list[MeasuredMode | None]
    """In each assessment."""


def direction_figures(
    structure: Structure, event: Event, name: Direction
) -> DirectionFigures | None:
    """None if the event has none in that direction."""
    rows = {row.storey: row for row in event.drifts_by_storey if row.direction == name}
    states = [
        {one.storey: one for one in (phase.by_storey if phase else ()) if one.direction == name}
        for phase in (event.before, event.during, event.after)
    ]
    runs = [run for run in event.drifts if run.direction == name]
    sensed = {c.level or 0 for c in structure.motion_channels if c.direction == name}
    drawn = [row for row in rows.values() if not row.isolator]
    found = DirectionFigures(
        name,
        charts.drift_chart(drawn, sensed, len(structure.storeys)) if drawn else None,
        [
            (n, rows.get(n), [one.get(n) for one in states])
            for n in sorted(set(rows).union(*states), reverse=True)
        ],
        [run for run in runs if run.storeys[1:] or run.storeys[0] not in rows],
        [
            *_motion_charts(structure, event, name, rows, runs),
            *_shaking_charts(structure, event, name),
        ],
    )
    return found if found.storeys or found.runs or found.charts else None


def _motion_charts(
    structure: Structure,
    event: Event,
    name: Direction,
    rows: dict[int, StoreyDrift],
    runs: list[Drift],
) -> Iterator[charts.Chart]:
    """The histories, and the loops of the storeys that yielded or drifted most."""
    for history in event.histories:
        if history.direction == name:
            limit = rows[history.storey].limit if history.kind == "drift" else None
            yield charts.history_chart(history, limit)
    looped: dict[int, Drift | StoreyDrift] = {n: row for n, row in rows.items() if row.loop}
    looped |= {run.storeys[0]: run for run in runs if run.loop}
    ranked = sorted(looped, key=lambda n: (not looped[n].yielded, -looped[n].peak_ratio))
    for storey in sorted(n for at, n in enumerate(ranked) if at < _MOST_LOOPS or looped[n].yielded):
        yield charts.loop_chart(storey, looped[storey], structure.storeys[0].mass is not None)


def _shaking_charts(structure: Structure, event: Event, name: Direction) -> Iterator[charts.Chart]:
    if peaks := [peak for peak in event.peaks if peak.direction == name]:
        yield charts.acceleration_chart(peaks, len(structure.storeys))
    floors = [each for each in event.floor_spectra if each.direction == name]
    for spectrum in (*event.spectra, max(floors, key=lambda each: each.level, default=None)):
        if spectrum and spectrum.direction == name:
            yield charts.spectrum_chart(spectrum, event.frequencies.get(name, []))


def lined_up(assessments: Sequence[Assessment | None]) -> list[ModeRow]:
    """The baseline's lowest modes that any of them found."""
    rows: list[ModeRow] = []
    for column, assessment in enumerate(assessments):
        for mode in assessment.modes if assessment else ():
            if mode.change is None:
                continue
            healthy = mode.frequency / (1 + mode.change)
            free = [row for row in rows if not row.measured[column]]
            row = min(free, key=lambda row: abs(row.healthy - healthy), default=None)
            if not (row and math.isclose(row.healthy, healthy, rel_tol=_SAME_MODE)):
                rows.append(row := ModeRow(mode.direction, healthy, [None] * len(assessments)))
            row.measured[column] = mode
    return sorted(rows, key=lambda row: row.healthy)[:_MOST_MODES]
